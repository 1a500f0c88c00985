"""Detection of a source that duplicates its frames up to a higher rate.

An unchanged frame alone proves nothing, because the scene may be still. The evidence is a hold: a run of unchanged
frames between two large changes. Real motion does not stop and start within one frame twice in succession.
"""

import math
from typing import NamedTuple

from edge.core.types import UInt8Array
from edge.preprocessing.motion_history import MIN_CHANGED_PIXEL_COUNT, count_changed_pixels

PIXEL_CHANGE_THRESHOLD = 20
"""In gray levels. It exceeds the noise that an encoder adds to a duplicate."""
LARGE_CHANGE_RATIO = 0.005
"""The fraction of the pixels that a large change affects. The digits of a clock overlay cover less."""
RESIDUAL_RATIO = 0.05
"""An encoder keeps refining a duplicated frame, which affects up to this fraction of the last change's pixel count."""
MIN_SEQUENCE_S = 0.75
"""How long two or more successive holds must last. Ordinary video has brief runs of duplicates."""
MAX_HOLD_S = 5.5
"""A longer run of unchanged frames is a still scene."""
MAX_HOLD_SPACING_S = 1.0
"""The longest time between the end of one hold and the start of the next, for both to count."""
MAX_CONSECUTIVE_CHANGE_COUNT = 1
"""If more frames between two holds directly follow a changed frame, the source is fast enough as it is."""
HOLD_TOLERANCE_FACTOR = 1.5
"""An unchanged frame is a duplicate for this multiple of the last hold's duration. After that, the scene is still."""
MAX_DUPLICATE_AGE_S = 2.0
"""Below `MAX_GAP_S`, so that skipping duplicates causes no discontinuity."""


class FrameStatus(NamedTuple):
    is_changed: bool
    """Whether the frame differs from the last changed frame."""
    has_duplicates: bool
    """Whether the source is duplicating frames at this time."""

    @property
    def is_duplicate(self) -> bool:
        """Whether the frame is a copy of an earlier one, as opposed to a new frame of a still scene."""
        return self.has_duplicates and not self.is_changed


DISTINCT_FRAME = FrameStatus(is_changed=True, has_duplicates=False)


class DuplicateDetector:
    """Classifies the sampled frames of one stream."""

    def __init__(self) -> None:
        self._reference: UInt8Array | None = None
        self._previous_reference: UInt8Array | None = None
        self._reference_s = -math.inf
        self._min_changed_count: float = MIN_CHANGED_PIXEL_COUNT
        self._is_after_large_change = False
        self._has_unchanged_frame = False
        self._consecutive_change_count = 0
        self._sequence_start_s = -math.inf
        self._hold_end_s = -math.inf
        self._confirmed_hold_s = 0.0

    def add_image(self, gray: UInt8Array, time_s: float) -> FrameStatus:
        """Return the status of the frame at `time_s`, whose image is `gray`."""
        if self._reference is None or self._reference.shape != gray.shape:
            self._reference = None
            self._set_reference(gray, time_s, is_large_change=True)
            return DISTINCT_FRAME

        changed_count = count_changed_pixels(self._reference, gray, PIXEL_CHANGE_THRESHOLD)
        age_s = time_s - self._reference_s
        if changed_count < self._min_changed_count:
            self._has_unchanged_frame = True
            return FrameStatus(is_changed=False, has_duplicates=self._has_duplicates(age_s))

        large_count = LARGE_CHANGE_RATIO * gray.size
        is_large_change = changed_count >= large_count
        is_hold_end = is_large_change and self._is_hold_end(gray, age_s)
        if is_hold_end:
            self._add_hold(time_s)
        elif not self._has_unchanged_frame:
            self._consecutive_change_count += 1
            if self._consecutive_change_count > MAX_CONSECUTIVE_CHANGE_COUNT:
                self._hold_end_s = -math.inf
        self._min_changed_count = max(MIN_CHANGED_PIXEL_COUNT, min(RESIDUAL_RATIO * changed_count, large_count))
        self._set_reference(gray, time_s, is_large_change)
        return FrameStatus(is_changed=True, has_duplicates=is_hold_end and self._confirmed_hold_s > 0)

    def _add_hold(self, end_s: float) -> None:
        start_s = self._reference_s
        is_successive = start_s - self._hold_end_s <= MAX_HOLD_SPACING_S
        if not is_successive:
            self._sequence_start_s = start_s
        is_confirmed = is_successive and end_s - self._sequence_start_s >= MIN_SEQUENCE_S
        self._confirmed_hold_s = end_s - start_s if is_confirmed else 0.0
        self._hold_end_s = end_s
        self._consecutive_change_count = 0

    def _has_duplicates(self, age_s: float) -> bool:
        max_age_s = min(HOLD_TOLERANCE_FACTOR * self._confirmed_hold_s, MAX_DUPLICATE_AGE_S)
        return age_s < max_age_s and self._reference_s - self._hold_end_s <= MAX_HOLD_SPACING_S

    def _is_hold_end(self, gray: UInt8Array, age_s: float) -> bool:
        if not (self._is_after_large_change and self._has_unchanged_frame and age_s <= MAX_HOLD_S):
            return False
        # A flashing light in a still scene returns to the image before the reference.
        return (
            self._previous_reference is None
            or count_changed_pixels(self._previous_reference, gray, PIXEL_CHANGE_THRESHOLD) >= self._min_changed_count
        )

    def _set_reference(self, gray: UInt8Array, time_s: float, is_large_change: bool) -> None:
        self._previous_reference = self._reference
        self._reference = gray.copy()
        self._reference_s = time_s
        self._is_after_large_change = is_large_change
        self._has_unchanged_frame = False
