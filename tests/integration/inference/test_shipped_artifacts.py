"""The reference outputs and INT8 scale tables of the shipped models."""

import pytest

from edge.inference.factory import get_runner_class, list_cpu_backends
from edge.inference.reference import TOLERANCES, ReferenceOutputs
from edge.models.bundle import Bundle, list_shipped_models
from edge.models.manifest import DETECTOR_ROLES
from tests.support.paths import PROJECT_ROOT

pytestmark = [pytest.mark.parametrize("model", list_shipped_models()), pytest.mark.parametrize("role", DETECTOR_ROLES)]


@pytest.mark.parametrize(
    ("backend", "precision"),
    [("onnxruntime", "fp32"), ("onnxruntime", "fp16"), *((backend, "int8") for backend in list_cpu_backends())],
)
def test_shipped_network_matches_reference_outputs(model, role, backend, precision):
    spec = Bundle.open(model).get_spec(role, precision)
    with get_runner_class(backend)(spec, 1) as runner:
        assert ReferenceOutputs.load(spec).measure_error(runner) < TOLERANCES[precision] / 2


def test_calibration_directory_links_to_shipped_scale_table(model, role):
    scales_path = Bundle.open(model).get_spec(role).scales_path
    assert (PROJECT_ROOT / "calibration" / f"{model}-{scales_path.name}").samefile(scales_path)
