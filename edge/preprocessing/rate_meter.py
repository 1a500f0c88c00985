"""Measures how much of a stream has too few distinct frames to be analysed."""

from collections import deque
from itertools import pairwise

from edge.config.pipeline import MIN_DISTINCT_RATE_HZ
from edge.preprocessing.duplicates import DISTINCT_FRAME, FrameStatus

WINDOW_FRAME_COUNT = 9
TOLERANCE_FACTOR = 1.06
"""Keeps a source at exactly `MIN_DISTINCT_RATE_HZ`, with jitter, from counting as slow."""
MAX_SAMPLING_PERIOD_COUNT = 1.5
"""A shorter interval is due to a low `rate_hz`, not to the source."""


class RateMeter:
    """Accumulates the time with fewer than `MIN_DISTINCT_RATE_HZ` frames per second. A single gap does not count."""

    def __init__(self, rate_hz: float = 0.0) -> None:
        """`rate_hz` is the sampling rate, or 0 if every frame is sampled."""
        sampling_interval_s = MAX_SAMPLING_PERIOD_COUNT / rate_hz if rate_hz else 0.0
        self._max_interval_s = max(TOLERANCE_FACTOR / MIN_DISTINCT_RATE_HZ, sampling_interval_s)
        self._sampled_times_s: deque[float] = deque(maxlen=WINDOW_FRAME_COUNT)
        self._changed_times_s: deque[float] = deque(maxlen=WINDOW_FRAME_COUNT)
        self._low_rate_s = 0.0

    def add_frame(self, time_s: float, status: FrameStatus = DISTINCT_FRAME) -> None:
        """Account for the sampled frame at `time_s`, which has `status`."""
        self._sampled_times_s.append(time_s)
        if status.is_changed:
            self._changed_times_s.append(time_s)
        # In a still scene few frames change, so their rate counts only while the source has duplicates.
        times_s = self._changed_times_s if status.is_changed and status.has_duplicates else self._sampled_times_s
        if len(times_s) < 2 or time_s - times_s[-2] <= self._max_interval_s:
            return
        intervals_s = [later_s - earlier_s for earlier_s, later_s in pairwise(times_s)]
        long_interval_count = sum(interval_s > self._max_interval_s for interval_s in intervals_s)
        if long_interval_count > 1 and sum(intervals_s) > self._max_interval_s * len(intervals_s):
            self._low_rate_s += intervals_s[-1]

    def pop_low_rate_duration(self) -> float:
        """Return the seconds accumulated since the last call."""
        low_rate_s, self._low_rate_s = self._low_rate_s, 0.0
        return low_rate_s
