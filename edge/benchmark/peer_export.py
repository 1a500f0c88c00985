"""Exports the peer's networks as the OpenVINO model directories that Ultralytics loads."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import openvino
import ultralytics
import yaml
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

from edge.core.events import ACTION_CLASSES
from edge.models.bundle import Bundle
from edge.models.manifest import DETECTOR_ROLES
from edge.models.spec import InputShape, ModelSpec
from edge.utils.cache import DiskCache
from edge.utils.filesystem import create_directory_atomically

PEER_CACHE = DiskCache("peer", version=1)
STOCK_INPUT_HW = (256, 416)


def export_stock_detector() -> Path:
    """Return the model directory of an untrained YOLO11n with the paper's 11 classes."""
    shape = (3, *STOCK_INPUT_HW)
    directory = _get_model_directory("yolo11n", ultralytics.__version__, shape, ACTION_CLASSES)
    if not directory.exists():
        with TemporaryDirectory(dir=directory.parent) as temporary_directory:
            yolo: Any = YOLO("yolo11n.yaml")
            network: Any = DetectionModel("yolo11n.yaml", nc=len(ACTION_CLASSES), verbose=False)
            network.args = yolo.model.args
            network.task = "detect"
            network.pt_path = f"{temporary_directory}/yolo11n.pt"  # The export is written next to this path.
            yolo.model = network
            # Ultralytics' own OpenVINO export needs torch.jit.trace, which torch 2.16 no longer has.
            onnx_path = yolo.export(format="onnx", imgsz=STOCK_INPUT_HW, device="cpu", simplify=False)
            _save_model(openvino.Core().read_model(onnx_path), shape, ACTION_CLASSES, directory)
    return directory


def export_bundle_detectors(bundle: Bundle) -> list[Path]:
    """Return the model directories of the detectors of `bundle`, or an empty list if the peer cannot run them.

    The peer needs DIS flow, one input size for both detectors, and outputs that are the bundle's own classes.
    """
    manifest = bundle.manifest
    has_class_mapping = any(
        network.classes and list(network.classes.values()) != list(manifest.classes)
        for network in manifest.networks.values()
    )
    if manifest.flow or manifest.spatial.input_wh != manifest.temporal.input_wh or has_class_mapping:
        return []
    return [_export_detector(bundle.get_spec(role), manifest.classes) for role in DETECTOR_ROLES]


def _export_detector(spec: ModelSpec, classes: Sequence[str]) -> Path:
    directory = _get_model_directory(spec.compute_fingerprint(), classes)
    if not directory.exists():
        # Ultralytics passes floats from 0 to 1, and the network takes uint8.
        processor = openvino.preprocess.PrePostProcessor(openvino.Core().read_model(spec.path))
        processor.input().tensor().set_element_type(openvino.Type.f32)
        processor.input().preprocess().scale(1 / 255).convert_element_type()
        _save_model(processor.build(), spec.shape, classes, directory)
    return directory


def _get_model_directory(*key: object) -> Path:
    # Ultralytics recognizes the format by this suffix.
    return PEER_CACHE.get_path(openvino.__version__, *key, suffix="_openvino_model")


def _save_model(model: openvino.Model, shape: InputShape, classes: Sequence[str], directory: Path) -> None:
    metadata = {
        "task": "detect",
        "stride": 32,
        "batch": 1,
        "channels": shape[0],
        "imgsz": list(shape[1:]),
        "names": dict(enumerate(classes)),
    }
    with create_directory_atomically(directory) as temporary_directory:
        openvino.save_model(model, temporary_directory / "model.xml", compress_to_fp16=False)
        (temporary_directory / "metadata.yaml").write_text(yaml.safe_dump(metadata))
