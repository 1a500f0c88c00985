"""Export of networks to ONNX, and strict loading of their weights."""

import shutil
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
import yaml

torch = pytest.importorskip("torch", reason="needs the train extra")

from ultralytics import YOLO

from edge import Recognizer, UsageError
from edge.inference.backends.tensorrt.builder import build_plan
from edge.inference.factory import get_runner_class, list_cpu_backends
from edge.inference.onnx_transforms import transform_model
from edge.inference.scale_table import load_scale_table
from edge.models.bundle import MANIFEST_FILENAME, SHIPPED_DIRECTORY, Bundle, list_shipped_models
from edge.models.spec import ModelSpec
from edge.training.detector.export import export_detector, load_ultralytics_checkpoint, restore_detector
from edge.training.detector.network import Architecture, YoloNetwork
from edge.training.flow.export import restore_flow_network
from edge.training.onnx_io import load_weights
from edge.utils.filesystem import compute_sha256
from edge.utils.progress import create_null_progress

RESTORE_FUNCTIONS = {"spatial": restore_detector, "temporal": restore_detector, "flow": restore_flow_network}
RGB_ARCHITECTURE = Architecture("convnext_atto", channels=3, classes=11, rest=114)


def list_distinct_shipped_networks():
    by_checksum = {
        network.sha256: (name, role)
        for name in list_shipped_models()
        for role, network in Bundle.open(name).manifest.networks.items()
    }
    return list(by_checksum.values())


def run_onnx(spec, inputs):
    with get_runner_class("onnxruntime")(spec, 1) as runner:
        return runner.infer([[inputs]])[0].copy()


@pytest.mark.parametrize(("model", "role"), list_distinct_shipped_networks())
def test_restored_shipped_network_matches_its_onnx_output(model, role):
    spec = Bundle.open(model).get_spec(role, "fp32")
    inputs = np.random.default_rng(0).integers(100, 156, spec.shape, np.uint8)
    if role == "flow":
        inputs[1] = np.roll(inputs[0], 1, axis=1)
    with torch.no_grad():
        actual = RESTORE_FUNCTIONS[role](spec.path).eval()(torch.from_numpy(inputs[None]))[0]
    np.testing.assert_allclose(actual, run_onnx(spec, inputs), atol=5e-3, rtol=1e-3)


@pytest.fixture(scope="module")
def reexported_spec(tmp_path_factory):
    """The rt temporal detector, restored and exported again, next to the shipped INT8 scale table."""
    shipped = Bundle.open("rt").get_spec("temporal")
    spec = ModelSpec(tmp_path_factory.mktemp("export") / "temporal.onnx", shipped.shape, "int8")
    export_detector(restore_detector(shipped.path), (320, 192), spec.path)
    table = shipped.scales_path.read_text()
    spec.scales_path.write_text(table.replace(compute_sha256(shipped.path), compute_sha256(spec.path)))
    return spec


def test_exported_detector_keeps_shipped_weight_names(reexported_spec):
    actual, expected = (
        {tensor.name for tensor in onnx.load(path).graph.initializer}
        for path in (reexported_spec.path, SHIPPED_DIRECTORY / "rt/temporal.onnx")
    )
    assert actual == expected


def test_exported_detector_quantizes_every_layer_of_shipped_scale_table(reexported_spec):
    nodes = transform_model(reexported_spec).graph.node
    dequantized = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    quantized_layers = {node.name for node in nodes if node.op_type == "Conv" and node.input[0] in dequantized}
    assert quantized_layers >= load_scale_table(reexported_spec).scales.keys()


def test_exported_detector_runs_with_free_batch_axis(reexported_spec):

    model = transform_model(ModelSpec(reexported_spec.path, reexported_spec.shape, "fp32"))
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    inputs = np.random.default_rng(0).integers(100, 156, (2, *reexported_spec.shape), np.uint8)
    batch_output = session.run(None, {"images": inputs})[0]
    single_output = session.run(None, {"images": inputs[1:]})[0]
    np.testing.assert_allclose(batch_output[1:], single_output, atol=1e-4, rtol=1e-4)


def test_exported_detector_builds_int8_tensorrt_engine(reexported_spec):
    trt = pytest.importorskip("tensorrt_rtx", reason="needs tensorrt-rtx, which builds engines without a GPU")
    assert build_plan(trt, reexported_spec, create_null_progress(""), threading.Event())


def test_restore_detector_accepts_backbone_with_unused_layers(tmp_path):
    network = YoloNetwork(RGB_ARCHITECTURE)
    export_detector(network, (96, 96), tmp_path / "detector.onnx")
    restored = restore_detector(tmp_path / "detector.onnx")
    torch.testing.assert_close(restored.state_dict(), network.state_dict(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("role", "weight_name"), [("spatial", "body.fine.bn.running_mean"), ("flow", "features.0.1.running_mean")]
)
class TestOnnxWeightMismatch:
    @pytest.fixture
    def model(self, role):
        return onnx.load(Bundle.open("accurate").get_spec(role).path)

    def test_restore_names_missing_weight(self, model, role, weight_name, tmp_path):
        initializers = model.graph.initializer
        initializers.remove(next(tensor for tensor in initializers if tensor.name == weight_name))
        onnx.save(model, tmp_path / "edited.onnx")
        with pytest.raises(UsageError, match=f"edited.onnx: .*missing: {weight_name}$"):
            RESTORE_FUNCTIONS[role](tmp_path / "edited.onnx")

    def test_restore_names_unexpected_weight(self, model, role, weight_name, tmp_path):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(1, np.float32), f"old.{weight_name}"))
        onnx.save(model, tmp_path / "edited.onnx")
        with pytest.raises(UsageError, match=f"edited.onnx: .*; unexpected: old.{weight_name}$"):
            RESTORE_FUNCTIONS[role](tmp_path / "edited.onnx")


def test_load_weights_names_weight_with_wrong_shape(tmp_path):
    weights = {"weight": torch.zeros(3, 2), "bias": torch.zeros(4)}
    with pytest.raises(UsageError, match=r"wrong shape: bias \(expected \(3,\), got \(4,\)\)"):
        load_weights(torch.nn.Linear(2, 3), weights, tmp_path)


@pytest.mark.parametrize(
    ("adds_bias", "keeps_batch_norm", "message"),
    [(True, True, "unexpected: model.1.conv.bias$"), (False, False, "missing: model.1.bn.bias, .*model.1.bn.weight$")],
)
def test_load_ultralytics_checkpoint_names_mismatched_weights(adds_bias, keeps_batch_norm, message, tmp_path):
    checkpoint = YOLO("yolo11n.yaml")
    layer = checkpoint.model.model[1]
    if adds_bias:
        layer.conv.bias = torch.nn.Parameter(torch.zeros(layer.conv.out_channels))
    if not keeps_batch_norm:
        layer.bn = torch.nn.Identity()
    checkpoint.save(tmp_path / "edited.pt")
    with pytest.raises(UsageError, match=message):
        load_ultralytics_checkpoint(tmp_path / "edited.pt", RGB_ARCHITECTURE)


@pytest.mark.parametrize("definition", ["yolo11n.yaml", "yolov10n.yaml"])
def test_stock_ultralytics_export_runs_in_a_bundle(definition, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    directory = shutil.copytree(SHIPPED_DIRECTORY / "rt", tmp_path / "model")
    stock_model = YOLO(definition)
    head = stock_model.model.model[-1]
    for branch in (*head.cv3, *getattr(head, "one2one_cv3", ())):
        branch[-1].bias.data[0] = 3.0  # Every anchor then detects class 0, with a score of sigmoid(3).
    path = shutil.copy(stock_model.export(format="onnx", imgsz=(256, 416), simplify=False), directory / "stock.onnx")
    manifest = yaml.safe_load((directory / MANIFEST_FILENAME).read_text())
    manifest["spatial"] = {
        "file": "stock.onnx",
        "sha256": compute_sha256(path),
        "input_wh": [416, 256],
        "classes": {0: "idle"},
    }
    (directory / MANIFEST_FILENAME).write_text(yaml.safe_dump(manifest))
    image = np.zeros((512, 832, 3), np.uint8)
    for backend in list_cpu_backends():
        with Recognizer(directory, backend=backend) as recognizer:
            camera = recognizer.camera()
            camera.feed(image, 0)
            detections = camera.feed(image, 0.1)[0].detector_outputs.spatial
        assert len(detections)
        assert detections.scores[:, 0] == pytest.approx(0.9526, abs=0.02)
        assert not detections.scores[:, 1:].any()
        assert detections.xyxy.min() >= 0
        assert (detections.xyxy[:, 2:] <= (832, 512)).all()
