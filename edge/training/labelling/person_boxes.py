"""Model-labelled person boxes on a few key frames of each clip."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edge.core.types import Float32Array, Size
from edge.errors import EdgeError
from edge.utils.cache import get_cache_directory
from edge.utils.filesystem import compute_sha256
from edge.video.file import FileSource
from edge.video.frame import Frame, FrameScaler

MODEL_NAME = "facebook/detr-resnet-50"
MAX_INPUT_WH = (800, 600)
MAX_UPSCALE = 1.6
MEAN_RGB = (0.485, 0.456, 0.406)
STD_RGB = (0.229, 0.224, 0.225)
MIN_SCORE = 0.3
MAX_KEY_FRAME_COUNT = 64
FORMAT_VERSION = 1


@dataclass(frozen=True)
class KeyFrame:
    """The person boxes of one frame."""

    time_s: float
    xyxy: Float32Array
    """Normalized to the image size."""
    scores: Float32Array


def compute_key_frame_times(duration_s: float) -> list[float]:
    """Return evenly spaced times. Their count grows as the square root of `duration_s`: long clips are redundant."""
    key_frame_count = min(math.ceil(1.3 * math.sqrt(duration_s)), MAX_KEY_FRAME_COUNT)
    return [duration_s * (index + 0.7) / (key_frame_count + 0.2) for index in range(key_frame_count)]


def fit_frame_size(frame: Frame, limit_wh: Size, max_upscale: float) -> Size:
    """Return the size of `frame` fitted into `limit_wh`, enlarged by a factor of at most `max_upscale`."""
    return frame.fit_size((limit_wh[0], min(limit_wh[1], round(frame.size_wh[1] * max_upscale))))


class PersonLabeller:
    """Runs a person detector once per clip, and caches the boxes as JSON lines keyed by the clip's SHA-256.

    `precomputed_path` is a copy of such a file. Its records take precedence over the cache.
    """

    def __init__(self, device: torch.device, precomputed_path: Path | None = None) -> None:
        self._device = device
        self._cache_path = get_cache_directory("people") / f"boxes-{FORMAT_VERSION}.jsonl"
        self._records: dict[str, Any] = {}
        for path in (self._cache_path, precomputed_path):
            if path and path.exists():
                # A killed run may have left a truncated line.
                complete_lines = (line for line in path.read_text().splitlines() if line.endswith("]}"))
                self._records |= {record["sha256"]: record for record in map(json.loads, complete_lines)}

    def get_key_frames(self, clip_path: Path) -> list[KeyFrame]:
        """Return the key frames of the clip at `clip_path`, running the detector if they are not cached."""
        checksum = compute_sha256(clip_path)
        if checksum not in self._records:
            record = {"format": FORMAT_VERSION, "sha256": checksum, "keys": self._label_clip(clip_path)}
            self._records[checksum] = record
            with self._cache_path.open("a") as file:
                file.write("\n" + json.dumps(record, separators=(",", ":")))
        key_frames = []
        for time_s, rows in self._records[checksum]["keys"]:
            table = np.array(rows, np.float32).reshape(-1, 5) / np.float32(1000)
            key_frames.append(KeyFrame(time_s, table[:, :4], table[:, 4]))
        return key_frames

    @cached_property
    def _model(self) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model: Any = transformers.DetrForObjectDetection.from_pretrained(MODEL_NAME)
        except OSError:
            raise EdgeError(f"cannot download {MODEL_NAME} from huggingface.co; check the network") from None
        return model.eval().to(self._device, memory_format=torch.channels_last)

    def _label_clip(self, clip_path: Path) -> list[tuple[float, list[list[int]]]]:
        with FileSource(clip_path) as source:
            pending_times_s = compute_key_frame_times(max(frame.time_s for frame in source))
        key_frames = []
        with FileSource(clip_path) as source:
            for frame in source:
                if pending_times_s and frame.time_s >= pending_times_s[0]:
                    pending_times_s.pop(0)
                    key_frames.append((round(frame.time_s, 4), self._detect_people(frame)))
        return key_frames

    @torch.inference_mode()
    def _detect_people(self, frame: Frame) -> list[list[int]]:
        """Return rows of normalized xyxy and score, in thousandths."""
        image_rgb = FrameScaler().to_bgr(frame, fit_frame_size(frame, MAX_INPUT_WH, MAX_UPSCALE))[..., ::-1] / 255
        pixels = torch.from_numpy((image_rgb - MEAN_RGB) / STD_RGB).float()
        output = self._model(pixels[None].permute(0, 3, 1, 2).to(self._device))
        scores = output.logits[0].softmax(-1)[:, self._model.config.label2id["person"], None]
        centers, sizes = output.pred_boxes[0].split(2, dim=1)
        table = torch.cat([centers - sizes / 2, centers + sizes / 2, scores], dim=1).clamp(0, 1)
        rows: list[list[int]] = (table[table[:, 4] >= MIN_SCORE] * 1000).round().int().tolist()
        return rows
