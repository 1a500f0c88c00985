"""The paper's pipeline as a skilled Ultralytics user would write it: two YOLO11n on OpenVINO, one frame at a time.

The stock networks are untrained. They take as long as trained ones but detect nothing, so NMS and fusion cost nothing.
"""

import time
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
import ultralytics
from ultralytics import YOLO

from edge.benchmark.footage import ANALYSIS_RATE_HZ
from edge.benchmark.peer_export import STOCK_INPUT_HW
from edge.benchmark.process import read_peak_memory_mb
from edge.benchmark.trial import DECISION_STAGE, DECODE_STAGE, PREPROCESSING_STAGE, SPATIAL_STAGE, TEMPORAL_STAGE, Trial
from edge.config.pipeline import PipelineConfig
from edge.core.detections import Detections
from edge.core.events import DEFAULT_DEGREES
from edge.core.types import Float32Array, UInt8Array
from edge.decision.activation import ActivationMapper
from edge.decision.engine import DecisionEngine
from edge.detection.fusion import fuse_detections
from edge.models.manifest import Manifest
from edge.preprocessing.encodings import compute_silhouette, render_color_wheel, smooth_image
from edge.preprocessing.motion_history import MotionHistory, convert_to_gray

FLOW_SIZE_WH = (416, 234)


class _PaperPreprocessor:
    """The paper's inputs: the frame, and the action silhouette of DIS flow."""

    input_hw = STOCK_INPUT_HW

    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._previous_gray: UInt8Array | None = None

    def build_inputs(self, image_bgr: UInt8Array) -> tuple[UInt8Array, UInt8Array] | None:
        resized = cast(UInt8Array, cv2.resize(image_bgr, FLOW_SIZE_WH))
        earlier = self._previous_gray
        later = self._previous_gray = smooth_image(convert_to_gray(resized))
        if earlier is None:
            return None
        flow = self._dis.calc(earlier, later, None)  # type: ignore[call-overload]
        velocity = cast(Float32Array, flow * (ANALYSIS_RATE_HZ / FLOW_SIZE_WH[1]))
        return resized, compute_silhouette(render_color_wheel(velocity), earlier, later)


class _BundlePreprocessor:
    """The inputs that a bundle's networks were trained on, with none of the `savings`."""

    def __init__(self, manifest: Manifest) -> None:
        self._size_wh = manifest.temporal.input_wh
        self.input_hw = (self._size_wh[1], self._size_wh[0])
        self._frame_count = 0
        self._history = MotionHistory(manifest.motion.encoding, manifest.motion.steps, self._size_wh[1])

    def build_inputs(self, image_bgr: UInt8Array) -> tuple[UInt8Array, UInt8Array] | None:
        resized = cast(UInt8Array, cv2.resize(image_bgr, self._size_wh))
        self._frame_count += 1
        if not self._history.add_image(convert_to_gray(resized), self._frame_count / ANALYSIS_RATE_HZ, self._size_wh):
            return None
        return resized, np.concatenate(self._history.get_planes()).transpose(1, 2, 0)


def run_peer_trial(model_directories: list[Path], manifest: Manifest | None, video_path: Path, trial: Trial) -> Trial:
    """Fill in `trial` from one pass over `video_path`.

    `model_directories` holds the spatial and the temporal detector. `manifest` is None for the stock networks.
    """
    trial.backend = f"Ultralytics {ultralytics.__version__} on OpenVINO"
    spatial_yolo, temporal_yolo = (YOLO(directory, task="detect") for directory in model_directories)
    preprocessor = _BundlePreprocessor(manifest) if manifest else _PaperPreprocessor()
    class_degrees = manifest.class_degrees if manifest else DEFAULT_DEGREES
    config = PipelineConfig()
    activation_mapper = ActivationMapper(class_degrees, config.decision)
    decision_engine = DecisionEngine(config, "")
    capture = cv2.VideoCapture(str(video_path))
    while True:
        with trial.time_stage(DECODE_STAGE):
            has_frame, image_bgr = capture.read()
        if not has_frame:
            break
        decoded_s = time.perf_counter()
        with trial.time_stage(PREPROCESSING_STAGE):
            inputs = preprocessor.build_inputs(cast(UInt8Array, image_bgr))
        if inputs is None:
            continue
        with trial.time_stage(SPATIAL_STAGE):
            spatial = _run_detector(spatial_yolo, inputs[0], preprocessor.input_hw, len(class_degrees))
        with trial.time_stage(TEMPORAL_STAGE):
            temporal = _run_detector(temporal_yolo, inputs[1], preprocessor.input_hw, len(class_degrees))
        with trial.time_stage(DECISION_STAGE):
            time_s = len(trial.result_times_unix_s) / ANALYSIS_RATE_HZ
            detections = fuse_detections(spatial, temporal, config.fusion)
            decision_engine.update(activation_mapper.build_observation(time_s, detections))
        trial.latencies_s.append(time.perf_counter() - decoded_s)
        trial.result_times_unix_s.append(time.time())
    trial.peak_memory_mb = read_peak_memory_mb()
    return trial


def _run_detector(yolo: Any, image: UInt8Array, input_hw: tuple[int, int], class_count: int) -> Detections:
    rows = yolo.predict(image, imgsz=input_hw, device="cpu", verbose=False)[0].boxes.data.numpy()
    return Detections(rows[:, :4], rows[:, 4:5] * (rows[:, 5:] == range(class_count)), rows[:, 4])
