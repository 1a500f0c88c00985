"""Substitutes for a detector on the frames where it is skipped, by moving its last boxes along the optical flow."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.detections import Detections, DetectorOutputs
from edge.core.types import Size
from edge.preprocessing.motion_history import MotionStep
from edge.video.frame import Frame

SCORE_DECAY = 0.7
"""Per sampling period."""
_CENTER_REGION_TRANSFORM = np.array([[3, 0, 1, 0], [0, 3, 0, 1], [1, 0, 3, 0], [0, 1, 0, 3]]) / 4
"""Maps an xyxy box to the concentric box of half its width and height."""


class FlowTracker:
    """Holds the latest boxes of both detectors for one stream."""

    def __init__(self, violent_class_mask: Sequence[bool]) -> None:
        self._violent_class_mask = violent_class_mask
        self._empty = Detections.empty(len(violent_class_mask))
        self._spatial = self._empty
        self._temporal = self._empty

    def update_boxes(
        self, frame: Frame, step: MotionStep | None, spatial: Detections | None, temporal: Detections | None
    ) -> DetectorOutputs:
        """Return the boxes of both detectors for `frame`.

        `spatial` or `temporal` is None if that detector was skipped; its previous boxes are then moved by `step`.
        `step` is None in a still scene, where spatial boxes do not move and there are no temporal boxes.
        """
        if spatial is None:
            spatial = propagate_boxes(self._spatial, step, frame.size_wh) if step else self._spatial
            spatial = decay_scores(spatial, self._violent_class_mask, step.period_count if step else 1)
        if temporal is None:
            temporal = propagate_boxes(self._temporal, step, frame.size_wh) if step else self._empty
        self._spatial = spatial
        self._temporal = temporal
        return DetectorOutputs(frame.time_s, spatial, temporal)


def decay_scores(detections: Detections, violent_class_mask: Sequence[bool], period_count: int = 1) -> Detections:
    """Scale the scores of the classes in `violent_class_mask` by `SCORE_DECAY` for each of `period_count` periods.

    Without the decay, one misclassified pose would be repeated at full strength until the detector's next run.
    """
    scores = np.where(violent_class_mask, SCORE_DECAY**period_count * detections.scores, detections.scores)
    return Detections(detections.xyxy, scores, detections.presence)


def propagate_boxes(detections: Detections, step: MotionStep, source_wh: Size) -> Detections:
    """Move each of `detections` by the mean flow of `step` in its center region, and clip it to `source_wh`."""
    if not len(detections):
        return detections
    # A tuple times 2 repeats an (x, y) pair for both corners of an xyxy box. The flow has half the resolution.
    source_scale = np.divide(source_wh * 2, step.content_wh * 2)
    regions = ((detections.xyxy / source_scale / 2) @ _CENTER_REGION_TRANSFORM + (0, 0, 1, 1)).astype(int).tolist()
    velocities = [cv2.mean(step.velocity[top:bottom, left:right])[:2] * 2 for left, top, right, bottom in regions]
    xyxy = detections.xyxy + np.multiply(velocities, step.velocity_to_px * source_scale)
    xyxy = np.minimum(np.maximum(xyxy, 0), source_wh * 2)
    return Detections(xyxy.astype(np.float32), detections.scores, detections.presence)
