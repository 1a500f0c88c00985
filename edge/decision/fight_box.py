"""The box of a fight in one frame, and over a whole event."""

from collections.abc import Sequence

import numpy as np

from edge.core.events import Action
from edge.core.geometry import compute_medoid_support
from edge.core.types import Box

MAX_TRACK_LENGTH = 256
OUTLIER_PERCENT = 10
"""On each side, the event's box leaves out this share of the frames' edges."""


class FightTrack:
    """The fight's box in the frames of one event. A long event is subsampled, so that memory is bounded."""

    def __init__(self) -> None:
        self._boxes: list[Box] = []

    def add_box(self, box: Box) -> None:
        if len(self._boxes) == MAX_TRACK_LENGTH:
            del self._boxes[1::2]
        self._boxes.append(box)

    def compute_box(self) -> Box:
        """Return the extent of the boxes that overlap the one that most frames agree on. There must be a box."""
        xyxy = np.array(self._boxes, np.float32)
        support = compute_medoid_support(xyxy, np.ones(len(xyxy), np.float32))
        low, high = np.percentile(
            xyxy[(support > 0) | ~support.any()], [OUTLIER_PERCENT, 100 - OUTLIER_PERCENT], axis=0
        )
        return round(low[0]), round(low[1]), round(high[2]), round(high[3])


def locate_fight(violent_actions: Sequence[Action]) -> tuple[Box, list[str]]:
    """Return the bounding box of the most violent action and those adjacent to it, and the names of them all."""
    left, top, right, bottom = violent_actions[0].box
    margin_px = (bottom - top) / 4
    adjacent_actions = [
        action
        for action in violent_actions
        if action.box[0] <= right + margin_px
        and action.box[2] >= left - margin_px
        and action.box[1] <= bottom
        and action.box[3] >= top
    ]
    lefts, tops, rights, bottoms = zip(*(action.box for action in adjacent_actions), strict=True)
    return (min(lefts), min(tops), max(rights), max(bottoms)), [action.name for action in adjacent_actions]
