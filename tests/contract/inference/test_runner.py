"""The contract of every backend. The expected values come from ONNX Runtime in float32."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from edge import BundleError, Recognizer
from edge.config.root import Config
from edge.inference.factory import get_runner_class, list_cpu_backends
from edge.inference.reference import ReferenceOutputs
from edge.models.bundle import Bundle, list_shipped_models
from edge.models.manifest import DETECTOR_ROLES
from edge.models.resolution import apply_config
from edge.models.spec import ModelSpec
from edge.preprocessing.preprocessor import CpuPreprocessor
from edge.video.file import FileSource
from tests.support.factories import analyse_source
from tests.support.onnx_models import write_convolution, write_int8_classifier

# As docs/models.md states them. They allow for OpenVINO's bfloat16.
CLASS_SCORE_TOLERANCE = 0.06
BOX_TOLERANCE_PX = 2.0
PEAK_SCORE_TOLERANCE = 0.03


@pytest.fixture(params=[*list_cpu_backends(), "fake_cuda", pytest.param("real_gpu", marks=pytest.mark.gpu)])
def backend(request):
    if request.param in list_cpu_backends():
        return request.param
    request.getfixturevalue(request.param)
    return "tensorrt"


@cache
def compute_fp32_outputs(model, clip_path):
    """Return each detector's spec, a sample of its inputs from `clip_path`, and their outputs side by side."""
    bundle = Bundle.open(model)
    with (
        FileSource(clip_path) as source,
        Recognizer(apply_config(Bundle.open(model), Config(verifier="none", backend="onnxruntime"))) as recognizer,
    ):
        preprocessor = CpuPreprocessor(bundle.manifest, recognizer.flow)
        input_pairs = list(filter(None, map(preprocessor.build_inputs, source)))[::9]
    cases = []
    for index, role in enumerate(DETECTOR_ROLES):
        spec = replace(bundle.get_spec(role), prefers_int8=False)
        inputs = [pair[index].planes for pair in input_pairs]
        with get_runner_class("onnxruntime")(spec, 1) as runner:
            cases.append((spec, inputs, np.hstack([runner.infer([planes])[0] for planes in inputs])))
    return cases


@pytest.fixture(scope="module")
def fp32_peak_score(fight_clip):
    with Recognizer(backend="onnxruntime", precision="fp32") as recognizer:
        summary, _ = analyse_source(recognizer, fight_clip)
    return summary.score


@pytest.mark.parametrize("model", list_shipped_models())
def test_every_anchor_matches_fp32_at_each_batch_size(backend, fight_clip, model):
    for spec, inputs, expected in compute_fp32_outputs(model, fight_clip):
        with get_runner_class(backend)(spec, 1) as runner:
            size = min(runner.max_batch_size, 3)
            batches = [inputs[:1], *(inputs[start : start + size] for start in range(1, len(inputs), size))]
            errors = np.abs(np.hstack([np.hstack(runner.infer(batch)) for batch in batches]) - expected)
        has_person = expected[4:].sum(axis=0) > 0.25
        assert has_person.any()
        assert errors[4:].max() < CLASS_SCORE_TOLERANCE
        assert errors[:4, has_person].max() < BOX_TOLERANCE_PX


@pytest.mark.parametrize("precision", ["auto", "fp32", "fp16", "int8"])
def test_peak_score_matches_fp32_at_every_precision(backend, precision, fp32_peak_score, fight_clip):
    with Recognizer(backend=backend, precision=precision) as recognizer:
        assert recognizer.backend.lower().replace(" ", "").startswith(backend)
        assert precision == "auto" or recognizer.backend.endswith(f"({precision})")
        summary, _ = analyse_source(recognizer, fight_clip)
    assert summary.score == pytest.approx(fp32_peak_score, abs=PEAK_SCORE_TOLERANCE)
    assert summary.events == 1


def test_int8_convolution_does_not_saturate(backend, tmp_path):
    spec = replace(write_convolution(tmp_path / "conv.onnx"), precision="int8")
    with get_runner_class(backend)(spec, 1) as runner:
        output = runner.infer([[np.full(spec.shape, 254, np.uint8)]])
        np.testing.assert_allclose(output, 254 * 32 * 32, rtol=0.01)


def test_runner_returns_vector_output_of_network_with_int8_weights(backend, tmp_path):
    spec, matrix = write_int8_classifier(tmp_path / "classifier.onnx")
    spec = replace(spec, precision="fp32")
    planes = np.random.default_rng(1).integers(0, 256, spec.shape, np.uint8)
    with get_runner_class(backend)(spec, 1) as runner:
        np.testing.assert_allclose(runner.infer([[planes]]), planes.reshape(1, -1) @ matrix, atol=0.1)
        assert ReferenceOutputs.compute(spec, [planes]).measure_error(runner) < 0.01


def test_runner_rejects_invalid_onnx_file(backend, tmp_path):
    (tmp_path / "invalid.onnx").write_bytes(b"text" * 99)
    with pytest.raises(BundleError, match="not an ONNX model"):
        get_runner_class(backend)(ModelSpec(tmp_path / "invalid.onnx", (3, 192, 320)), 1)


def test_runner_rejects_wrong_input_shape(backend):
    with pytest.raises(BundleError, match="takes input of shape"):
        get_runner_class(backend)(replace(Bundle.open("rt").get_spec("spatial"), shape=(3, 96, 96)), 1)
