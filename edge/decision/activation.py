"""Maps boxes to violence degrees, to activations (equation 6) and to the actions that are reported."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.config.pipeline import DecisionConfig
from edge.core.detections import Detections
from edge.core.events import Action, get_violent_classes
from edge.core.geometry import compute_areas, compute_intersections
from edge.core.types import Float32Array
from edge.core.verification import Verification

MIN_ACTIVATION = -1.0
MIN_REPORTED_PRESENCE = 0.35
"""A non-violent box with a lower presence is not reported as an action."""
DUPLICATE_OVERLAP_RATIO = 0.6
"""Two boxes show one person if more than this fraction of the smaller one lies inside the larger one."""
NEIGHBOR_DISTANCE_RATIO = 0.3
"""The largest horizontal distance to a neighbor, in box heights."""
NEIGHBOR_MAX_OVERLAP_RATIO = 0.7
"""A box that overlaps by this fraction of the smaller area is part of the same person, not a neighbor."""
NEIGHBOR_FULL_PRESENCE = 0.3
"""A neighbor counts in full from this presence, and in proportion below it."""


@dataclass(frozen=True, slots=True)
class Observation:
    """All that `DecisionEngine` knows about one analysed frame. Replaying stored observations repeats its decisions."""

    time_s: float
    activation: float
    """That of the frame's most violent box, from -1 to 1."""
    violent_actions: tuple[Action, ...] = ()
    """The most violent first. They set an event's box and action names, and affect neither scores nor timing."""
    unix_s: float | None = None
    """The arrival time of a live frame. Events report it in place of `time_s`."""
    verification: Verification | None = None
    """Of an earlier frame; it finished by this one."""
    low_rate_s: float = 0.0
    """The time since the previous observation that had too few distinct frames. It affects only the summary."""


class ActivationMapper:
    """Converts fused detections to activations and actions. It has no mutable state."""

    def __init__(self, class_degrees: Mapping[str, float], config: DecisionConfig) -> None:
        """`class_degrees` maps each class to its violence degree, in the order of the detections' scores."""
        self._config = config
        self._class_names = list(class_degrees)
        degrees = np.array(list(class_degrees.values()))
        self._normalized_degrees = (degrees - degrees.min()) / (degrees.max() - degrees.min())
        self._violent_class_mask = np.isin(self._class_names, get_violent_classes(class_degrees))

    def compute_activations(self, detections: Detections) -> Float32Array:
        """Return the degree of each of `detections`, scaled so that the lowest is -1 and the highest is 1."""
        scores = detections.scores
        config = self._config
        if config.degree == "highest":
            degrees = self._normalized_degrees[scores.argmax(axis=1)] * (scores.max(axis=1) >= config.cutoff)
        else:
            degrees = scores @ self._normalized_degrees / np.maximum(scores.sum(axis=1), config.cutoff)
        if config.lone_weight < 1:
            degrees *= config.lone_weight + (1 - config.lone_weight) * _compute_neighbor_confidence(detections)
        activations: Float32Array = 2 * degrees - 1
        return activations

    def compute_frame_activation(self, detections: Detections) -> float:
        """Return the highest activation of `detections`, or `MIN_ACTIVATION` if there are none."""
        return float(self.compute_activations(detections).max(initial=MIN_ACTIVATION))

    def build_observation(self, time_s: float, detections: Detections, unix_s: float | None = None) -> Observation:
        """Reduce the `detections` of the frame at `time_s`, which arrived at `unix_s`, to an `Observation`."""
        if not len(detections):
            return Observation(time_s, MIN_ACTIVATION, (), unix_s)
        activations = self.compute_activations(detections)
        max_activation = float(activations.max())
        is_violent = max_activation > self._config.offset
        actions = self._build_actions(detections, activations, violent_only=True) if is_violent else []
        return Observation(time_s, max_activation, tuple(actions), unix_s)

    def list_actions(self, detections: Detections) -> list[Action]:
        """Return one action for each person in `detections`, the most violent first."""
        return self._build_actions(detections, self.compute_activations(detections), violent_only=False)

    def _build_actions(self, detections: Detections, activations: Float32Array, violent_only: bool) -> list[Action]:
        is_violent = activations > self._config.offset
        is_reported = is_violent if violent_only else is_violent | (detections.presence >= MIN_REPORTED_PRESENCE)
        rows = np.flatnonzero(is_reported)
        # Violent boxes come first, by activation; the others follow, by presence.
        priorities = np.where(is_violent, 2 + activations, detections.presence)
        rows = rows[np.argsort(-priorities[rows], kind="stable")]
        # A violent box's scores are spread over several classes, so its top class may be a non-violent one.
        # The bonus restricts the name to the classes that agree with `is_violent`.
        bonus = 2 * (self._violent_class_mask == is_violent[:, None]) * (detections.scores > 0)
        class_indices = (detections.scores + bonus).argmax(axis=1)
        boxes = detections.xyxy.round().astype(int).tolist()
        return [
            Action(
                self._class_names[class_indices[row]], tuple(boxes[row]), float(activations[row]), bool(is_violent[row])
            )
            for row in rows[select_distinct_boxes(detections.xyxy[rows])]
        ]


def _compute_neighbor_confidence(detections: Detections) -> Float32Array:
    """Return for each box the confidence, from 0 to 1, that another person is within striking distance."""
    xyxy = detections.xyxy
    areas = compute_areas(xyxy)
    heights = xyxy[:, 3:] - xyxy[:, 1:2]
    widened = xyxy + heights * np.array([-NEIGHBOR_DISTANCE_RATIO, 0, NEIGHBOR_DISTANCE_RATIO, 0], np.float32)
    is_other_person = compute_intersections(xyxy, xyxy) < NEIGHBOR_MAX_OVERLAP_RATIO * np.minimum(areas[:, None], areas)
    is_neighbor = is_other_person & (compute_intersections(widened, xyxy) > 0)
    weights = np.minimum(detections.presence / NEIGHBOR_FULL_PRESENCE, 1)
    confidence: Float32Array = (weights * is_neighbor).max(axis=1, initial=0)
    return confidence


def select_distinct_boxes(xyxy: Float32Array) -> NDArray[np.intp]:
    """Return the indices of the rows of `xyxy` that duplicate no earlier row. Both detectors often box one person."""
    areas = compute_areas(xyxy)
    reference_areas = np.maximum(np.minimum(areas[:, None], areas), areas / 2)
    is_duplicate = compute_intersections(xyxy, xyxy) > DUPLICATE_OVERLAP_RATIO * reference_areas
    kept_rows: list[int] = []
    for row in range(len(xyxy)):
        if not is_duplicate[row, kept_rows].any():
            kept_rows.append(row)
    return np.array(kept_rows, np.intp)
