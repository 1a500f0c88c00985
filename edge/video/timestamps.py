"""Repair of stream timestamps: outliers, clock jumps, bursts, duplicates and missing values.

Plausible timestamps pass through unchanged and without delay. Only a sample that follows a gap or a step back is held,
until the next ones show what happened.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Generic, TypeVar

from edge.video.frame_interval import (
    MAX_BURST_S,
    MAX_BURST_STEP_S,
    MAX_JITTER_S,
    MAX_OUTLIER_COUNT,
    compute_steps,
    estimate_frame_interval,
    is_reversal,
)

MAX_FRAME_INTERVAL_S = 1.0
MIN_GAP_S = 0.1
GAP_RATIO = 1.5
"""A step is a gap if it exceeds `MIN_GAP_S`, and the previous step by this factor."""
MAX_DRIFT_S = 1.5
MIN_CLOCK_JUMP_S = 1.0
MAX_DROPOUT_S = 60.0
"""After a longer pause, a recorder resumes with a keyframe."""
MAX_PAUSE_S = 30 * 86_400.0
TIME_ZONE_STEP_S = 1800.0
TIME_ZONE_TOLERANCE_S = 1.5
"""Some recorders store whole seconds."""
LIVE_LOOKAHEAD_COUNT = 1
CONTEXT_COUNT = 3
"""The number of samples on each side of a gap that are searched for a burst or for motion."""
HISTORY_COUNT = 256
"""The number of timestamps from which the frame interval is estimated."""
CATCH_UP_RATIO = 0.25
"""The fraction by which intervals change while the repaired times converge on the timestamps."""

Item = TypeVar("Item")


@dataclass(slots=True)
class TimestampSample(Generic[Item]):
    """A frame or a packet, with its stream timestamp."""

    item: Item
    timestamp_s: float | None
    is_keyframe: bool = True
    arrival_s: float | None = None
    """Monotonic arrival time, if the stream arrives in real time."""


class TimestampNormalizer(Generic[Item]):
    """Maps stream timestamps to times that start at 0, strictly increase and follow the times of capture."""

    def __init__(
        self,
        frame_interval_s: float,
        read_first_timestamps: Callable[[], Iterable[float]] = tuple,
        is_motion_continuous: Callable[[Sequence[Item], Sequence[Item]], bool] | None = None,
    ) -> None:
        """Create the normalizer of one stream session.

        Args:
            frame_interval_s: The nominal interval, used until the timestamps give the actual one.
            read_first_timestamps: Reads ahead in a file. It is called at most once, and only to repair a burst.
            is_motion_continuous: Returns whether the items before and after a gap show uninterrupted motion.
        """
        self.frame_interval_s = frame_interval_s
        self.origin_s: float | None = None
        """The stream timestamp that currently maps to time 0."""
        self._nominal_interval_s = frame_interval_s
        self._read_first_timestamps: Callable[[], Iterable[float]] | None = read_first_timestamps
        self._is_motion_continuous = is_motion_continuous
        self._held: deque[TimestampSample[Item]] = deque()
        self._recent_items: deque[Item] = deque(maxlen=CONTEXT_COUNT if is_motion_continuous else 0)
        self._previous_origin_s = math.inf
        self._previous_arrival_s: float | None = None
        self._time_s: float | None = None
        self._timestamp_s = 0.0
        """The latest valid timestamp, relative to `origin_s`."""
        self._interval_s = frame_interval_s
        self._steps_s: deque[float] = deque(maxlen=HISTORY_COUNT)
        self._first_steps_s: list[float] = []
        self._mean_interval_s: float | None = None
        self._step_count = 0
        self._last_jump_index = -math.inf

    @property
    def duration_s(self) -> float:
        """The time at which the latest sample ends."""
        return 0.0 if self._time_s is None else self._time_s + self.frame_interval_s

    def add_sample(self, sample: TimestampSample[Item]) -> list[tuple[Item, float]]:
        """Add the next `sample`, and return the items whose times are now known, with those times."""
        self._held.append(sample)
        return self._release_samples(MAX_OUTLIER_COUNT if sample.arrival_s is None else LIVE_LOOKAHEAD_COUNT)

    def flush_samples(self) -> list[tuple[Item, float]]:
        """Return the items that are still held at the end of the stream, with their times."""
        return self._release_samples(0)

    def restart(self) -> None:
        """Discard the held samples and accept the next timestamp as it is, relative to `origin_s`, as after a seek."""
        self._held.clear()
        self._recent_items.clear()
        self._time_s = None

    def _release_samples(self, lookahead_count: int) -> list[tuple[Item, float]]:
        released = []
        while self._held and (len(self._held) > lookahead_count or not self._is_suspect(self._held[0])):
            sample = self._held.popleft()
            time_s = self._compute_time(sample)
            if self._time_s is not None:
                self._interval_s = time_s - self._time_s
                self.frame_interval_s = min(self._interval_s, MAX_FRAME_INTERVAL_S)
            self._time_s = time_s
            self._previous_arrival_s = sample.arrival_s
            self._recent_items.append(sample.item)
            released.append((sample.item, time_s))
        return released

    def _is_suspect(self, sample: TimestampSample[Item]) -> bool:
        """Return whether `sample` follows a gap or a step back."""
        if sample.timestamp_s is None or self.origin_s is None or self._time_s is None:
            return False
        step_s = sample.timestamp_s - self.origin_s - self._timestamp_s
        return step_s < -MAX_JITTER_S or (step_s > MIN_GAP_S and step_s > GAP_RATIO * self._interval_s)

    def _compute_time(self, sample: TimestampSample[Item]) -> float:
        timestamp_s = sample.timestamp_s
        if timestamp_s is None:
            return self.duration_s
        if self.origin_s is None:
            self.origin_s = timestamp_s - self.duration_s
            self._timestamp_s = self.duration_s
            return self._timestamp_s
        if self._time_s is None:
            self._timestamp_s = timestamp_s - self.origin_s
            return self._timestamp_s

        if not self._is_suspect(sample):
            return self._follow_timestamp(timestamp_s, starts_burst=False)

        step_s = timestamp_s - self.origin_s - self._timestamp_s
        timestamps_s = [timestamp_s, *(held.timestamp_s for held in self._held if held.timestamp_s is not None)]
        next_steps_s = [later - earlier for earlier, later in pairwise(timestamps_s)]
        if any(is_reversal(step_s, next_step_s) for next_step_s in next_steps_s):  # An outlier.
            self._timestamp_s += self._repeat_step()
            return self._time_s + self._get_mean_interval()

        del next_steps_s[CONTEXT_COUNT:]
        is_in_burst = len(self._steps_s) > 1 and self._is_burst_step(max(self._steps_s[-2], self._steps_s[-1]))
        is_burst_gap = is_in_burst and 0 < step_s < MAX_BURST_S
        undoes_jump = abs(step_s + self.origin_s - self._previous_origin_s) < min(abs(step_s) / 4, MAX_BURST_S)
        if undoes_jump and not is_in_burst:
            self.origin_s, self._previous_origin_s = self._previous_origin_s, math.inf
        elif undoes_jump or (not is_burst_gap and self._is_clock_jump(sample, step_s, next_steps_s)):
            self._previous_origin_s = self.origin_s
            self._last_jump_index = self._step_count
            self._repeat_step()
            return self._move_origin(timestamp_s, self._time_s + self._get_mean_interval())
        starts_burst = any(map(self._is_burst_step, next_steps_s)) or (is_burst_gap and not next_steps_s)
        return self._follow_timestamp(timestamp_s, starts_burst)

    def _follow_timestamp(self, timestamp_s: float, starts_burst: bool) -> float:
        """Return the time of a sample that is neither an outlier nor after a clock jump."""
        assert self.origin_s is not None and self._time_s is not None
        step_s = timestamp_s - self.origin_s - self._timestamp_s
        self._timestamp_s = timestamp_s - self.origin_s
        self._record_step(step_s)
        lag_s = self._timestamp_s - self._time_s
        if (starts_burst or self._is_burst_step(step_s)) and lag_s < 2 * MAX_BURST_S:
            return self._time_s + self._compute_burst_interval(lag_s)
        # A burst may hold more video than its timestamps leave room for, as at the start of a connection.
        # It may also seem to hold less, if the clock jumped within it.
        has_jumped = self._step_count - self._last_jump_index < HISTORY_COUNT
        if lag_s < -MAX_JITTER_S or (has_jumped and lag_s > step_s + MAX_JITTER_S and step_s < MAX_JITTER_S):
            return self._move_origin(timestamp_s, self._time_s + self._get_mean_interval())
        if lag_s > 0 and lag_s >= (1 - CATCH_UP_RATIO) * min(step_s, self.frame_interval_s):
            return self._timestamp_s
        return self._time_s + (1 - CATCH_UP_RATIO) * min(step_s, self._get_mean_interval())

    def _move_origin(self, timestamp_s: float, time_s: float) -> float:
        self.origin_s = timestamp_s - time_s
        self._timestamp_s = time_s
        return time_s

    def _compute_burst_interval(self, lag_s: float) -> float:
        """Within a burst, a timestamp may be off by the burst's length. Well beyond that, the estimate has drifted."""
        has_drifted = abs(lag_s) > MAX_DRIFT_S and abs(lag_s) - MAX_DRIFT_S > max(self._get_known_steps()) > MIN_GAP_S
        return self._get_mean_interval() * (1 + math.copysign(CATCH_UP_RATIO, lag_s) * has_drifted)

    def _is_clock_jump(self, sample: TimestampSample[Item], gap_s: float, next_steps_s: Sequence[float]) -> bool:
        """Return whether the clock was changed by `gap_s`, as opposed to that much video being absent."""
        if gap_s < MIN_CLOCK_JUMP_S:
            return gap_s < 0
        if sample.arrival_s is not None and self._previous_arrival_s is not None:
            return gap_s > 2 * (sample.arrival_s - self._previous_arrival_s)
        if self._step_count - self._last_jump_index <= CONTEXT_COUNT:
            return True  # The clock has not settled.
        if next_steps_s and gap_s < MAX_BURST_S and self._is_burst_step(median(next_steps_s)):
            return False
        if len(next_steps_s) > 1 and min(next_steps_s[:2]) > gap_s / 4:
            return False  # Time-lapse footage.
        if gap_s > MAX_DROPOUT_S:
            is_at_either_end = self._step_count == 0 or not next_steps_s
            is_time_zone_change = abs(math.remainder(gap_s, TIME_ZONE_STEP_S)) < TIME_ZONE_TOLERANCE_S
            if is_at_either_end or is_time_zone_change or not sample.is_keyframe or gap_s > MAX_PAUSE_S:
                return True
        if self._is_motion_continuous is None or self._interval_s > MAX_JITTER_S:
            return False
        next_items = [sample.item, *(held.item for held in self._held)][:CONTEXT_COUNT]
        return self._is_motion_continuous(list(self._recent_items), next_items)

    def _is_burst_step(self, step_s: float) -> bool:
        return step_s < MAX_BURST_STEP_S and step_s < self._get_mean_interval() / 2

    def _record_step(self, step_s: float) -> None:
        self._step_count += 1
        if step_s < MAX_BURST_S:
            self._steps_s.append(step_s)
        if step_s >= MAX_BURST_STEP_S or self._step_count % (HISTORY_COUNT // 4) == 0:
            self._mean_interval_s = None

    def _repeat_step(self) -> float:
        """Record and return the likeliest step for a sample whose timestamp is wrong."""
        step_s = max(0.0, min(self._steps_s[-1] if self._steps_s else math.inf, self._get_mean_interval()))
        self._record_step(step_s)
        return step_s

    def _get_known_steps(self) -> list[float]:
        """Return the latest steps, or those at the start of the file while they are more."""
        if self._read_first_timestamps:
            self._first_steps_s = compute_steps(self._read_first_timestamps())
            self._read_first_timestamps = None
        return max(self._first_steps_s, list(self._steps_s), [0.0], key=len)

    def _get_mean_interval(self) -> float:
        if self._mean_interval_s is None:
            self._mean_interval_s = estimate_frame_interval(self._get_known_steps()) or self._nominal_interval_s
        return self._mean_interval_s
