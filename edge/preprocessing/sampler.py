"""Frame selection by timestamp, and detection of stream discontinuities."""

import math

from edge.config.pipeline import MAX_GAP_S
from edge.core.types import Size

MIN_INTERVAL_S = 1 / 250
"""Frames closer than this have faulty timestamps, which would turn any displacement into a huge velocity."""
JITTER_RATIO = 0.15
"""The fraction of a sampling period by which a frame may arrive early."""
PERIOD_TOLERANCE_RATIO = 0.001
"""Absorbs the rounding errors of timestamps, so that 0.2 s is two periods of 0.1 s."""


class FrameSampler:
    """Selects frames by timestamp, so that every camera is analysed at about the same rate."""

    def __init__(self, rate_hz: float, start_s: float = -math.inf) -> None:
        """Sample at `rate_hz`, or every frame if it is 0.

        Frames before `start_s` are rejected, and later ones are selected in phase with a sampler that started at 0.
        """
        self._period_s = 1 / rate_hz if rate_hz else 0.0
        self._due_s = math.floor(start_s * rate_hz) / rate_hz if rate_hz and start_s > 0 else start_s
        self._last_accepted_s = -math.inf

    @property
    def next_sample_s(self) -> float:
        """The earliest timestamp that `accept_frame` would accept."""
        min_interval_s = max(self._period_s / 3, MIN_INTERVAL_S)
        return max(self._due_s - JITTER_RATIO * self._period_s, self._last_accepted_s + min_interval_s)

    def accept_frame(self, time_s: float) -> bool:
        """Return whether the frame at `time_s` is to be analysed, and if so advance the schedule."""
        if time_s < self.next_sample_s:
            return False
        is_on_schedule = time_s < self._due_s + self._period_s
        self._due_s = (self._due_s if is_on_schedule else time_s) + self._period_s
        self._last_accepted_s = time_s
        return True


def count_periods(interval_s: float, rate_hz: float) -> int:
    """Return the number of whole periods of `rate_hz` in `interval_s`, and at least 1."""
    return max(1, math.floor(interval_s * rate_hz + PERIOD_TOLERANCE_RATIO))


def is_discontinuity(
    previous_s: float, time_s: float, previous_wh: Size | None = None, size_wh: Size | None = None
) -> bool:
    """Return whether state from the frame at `previous_s` must be discarded before the frame at `time_s`.

    That is so after a gap of more than `MAX_GAP_S`. Callers that compare pixels also pass both frame sizes, so that
    a change of resolution counts.
    """
    return time_s - previous_s > MAX_GAP_S or size_wh != previous_wh
