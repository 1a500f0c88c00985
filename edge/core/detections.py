"""Boxes with a score for every class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.core.types import Float32Array


@dataclass(frozen=True)
class Detections:
    """N boxes. Indexing with a mask, an index array or a slice selects rows."""

    xyxy: Float32Array
    """N x 4."""
    scores: Float32Array
    """N x classes."""
    presence: Float32Array
    """N probabilities that the box contains a person, whatever their action."""

    def __post_init__(self) -> None:
        count = len(self.presence)
        if self.xyxy.shape != (count, 4) or self.scores.shape[:-1] != (count,) or self.presence.ndim != 1:
            raise ValueError(
                f"xyxy, scores and presence have shapes {self.xyxy.shape}, {self.scores.shape} and "
                f"{self.presence.shape}; expected (N, 4), (N, classes) and (N,)"
            )

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Detections":
        return Detections(self.xyxy[rows], self.scores[rows], self.presence[rows])

    @classmethod
    def empty(cls, class_count: int) -> "Detections":
        """Return zero boxes with `class_count` score columns."""
        return cls(np.zeros((0, 4), np.float32), np.zeros((0, class_count), np.float32), np.zeros(0, np.float32))

    @classmethod
    def merge(cls, parts: Sequence["Detections"]) -> "Detections":
        """Concatenate the rows of `parts`, which must not be empty."""
        return cls(
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.presence for part in parts]),
        )


@dataclass(frozen=True)
class DetectorOutputs:
    """The two detectors' boxes for one frame, in source pixels, before fusion."""

    time_s: float
    spatial: Detections
    temporal: Detections
