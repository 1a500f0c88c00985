"""Snippets: up to two seconds of frames with their boxes. Each is one file, so no dataset has to fit in memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.types import Float32Array, UInt8Array
from edge.utils.cache import DiskCache
from edge.utils.filesystem import write_atomically

SNIPPET_CACHE = DiskCache("snippets", version=2)
"""Increase the version when the labelling or the fields of `Snippet` or `BoxLabels` change."""
MAX_STORED_WH = (480, 288)
JPEG_QUALITY = 93


@dataclass(frozen=True)
class BoxLabels:
    """The labels of the person boxes in an image. Each array has one row per box."""

    xyxy: Float32Array
    allowed_classes: NDArray[np.bool_]
    """Boxes x classes. The box shows one of these actions; in a positive bag, only if the loss selects the box."""
    is_confident: NDArray[np.bool_]
    """The box loss treats the other boxes as neither person nor background."""
    in_positive_bag: NDArray[np.bool_]
    """For multiple-instance learning: in a fight, at least one of these boxes is violent."""
    motion_ratio: Float32Array
    """The ratio of the box's pixels that changed in the last step."""

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, row_mask: NDArray[np.bool_]) -> "BoxLabels":
        return BoxLabels(*(getattr(self, field.name)[row_mask] for field in fields(self)))

    @classmethod
    def from_ground_truth(
        cls, xyxy: Float32Array, class_indices: list[int], class_count: int, motion_ratio: Float32Array
    ) -> "BoxLabels":
        """Build confident labels for boxes whose classes are known."""
        is_confident = np.ones(len(xyxy), np.bool_)
        return cls(xyxy, np.eye(class_count, dtype=np.bool_)[class_indices], is_confident, ~is_confident, motion_ratio)

    @classmethod
    def merge(cls, parts: Sequence["BoxLabels"]) -> "BoxLabels":
        """Concatenate the rows of `parts`."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class FrameLabels:
    """The boxes of one frame, its sampling weight, and the center of its action in pixels."""

    boxes: BoxLabels
    weight: float
    center_xy: Float32Array


@dataclass(frozen=True)
class Snippet:
    """Consecutive JPEG-encoded frames and their labels."""

    times_s: Float32Array
    jpeg_bytes: UInt8Array
    jpeg_end_offsets: NDArray[np.int64]
    weights: Float32Array
    """The sampling weight of each frame. An unlabelled frame has weight 0, and serves only to compute motion."""
    centers_xy: Float32Array
    """The center of the action in each frame."""
    boxes: BoxLabels
    box_frame_indices: NDArray[np.int64]

    @classmethod
    def from_images(
        cls, times_s: list[float], images_bgr: list[UInt8Array], labels: Mapping[int, FrameLabels]
    ) -> "Snippet":
        """Encode `images_bgr`. `labels` maps the index of each labelled frame to its labels."""
        jpegs = [
            cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].ravel() for image in images_bgr
        ]
        weights = np.zeros(len(jpegs), np.float32)
        centers_xy = np.zeros((len(jpegs), 2), np.float32)
        for index, frame_labels in labels.items():
            weights[index] = frame_labels.weight
            centers_xy[index] = frame_labels.center_xy
        frame_boxes = [frame_labels.boxes for frame_labels in labels.values()]
        return cls(
            times_s=np.array(times_s, np.float32),
            jpeg_bytes=np.concatenate(jpegs),
            jpeg_end_offsets=np.cumsum([len(jpeg) for jpeg in jpegs]),
            weights=weights,
            centers_xy=centers_xy,
            boxes=BoxLabels.merge(frame_boxes),
            box_frame_indices=np.repeat(list(labels), [len(boxes) for boxes in frame_boxes]),
        )

    def decode_image(self, index: int, flags: int = cv2.IMREAD_COLOR) -> UInt8Array:
        """Decode the frame at `index` with the `cv2.imdecode` `flags`."""
        start = self.jpeg_end_offsets[index - 1] if index else 0
        return cast(UInt8Array, cv2.imdecode(self.jpeg_bytes[start : self.jpeg_end_offsets[index]], flags))

    def sample_frame_index(self, rng: np.random.Generator) -> int:
        """Draw the index of a labelled frame, in proportion to `weights`."""
        return int(rng.choice(len(self.weights), p=self.weights / self.weights.sum()))

    def save(self, path: Path) -> None:
        """Write the snippet to the `.npz` file `path`."""
        arrays: dict[str, Any] = vars(self) | vars(self.boxes)
        del arrays["boxes"]
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Snippet":
        """Read the snippet that `save` wrote to `path`."""
        with np.load(path) as file:
            arrays = dict(file)
        boxes = BoxLabels(*(arrays.pop(field.name) for field in fields(BoxLabels)))
        return cls(boxes=boxes, **arrays)


@dataclass(frozen=True)
class SnippetRef:
    """The path of a stored snippet, and what is needed to sample it."""

    path: Path
    dataset: str
    is_fight: bool
    weight: float
    has_motion: bool = True
    """Whether the snippet has several frames, which the temporal detector needs."""
    soft_label: float = math.nan
    """The teacher's probability that the snippet's clip is a fight; NaN if there is none."""


class SnippetSampler:
    """Draws from `snippets` in proportion to `weights`."""

    def __init__(self, snippets: Sequence[SnippetRef], weights: Sequence[float]) -> None:
        self._snippets = snippets
        self._cumulative_weights = np.cumsum(weights)

    def sample_snippet(self, rng: np.random.Generator) -> SnippetRef:
        """Draw one snippet with `rng`."""
        position = rng.random() * self._cumulative_weights[-1]
        return self._snippets[int(np.searchsorted(self._cumulative_weights, position))]
