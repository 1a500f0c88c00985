"""Under overload, throttles the calm live cameras so that those with a candidate keep the model's rate."""

import math
import threading

from edge.pipeline.results import Result
from edge.utils.clock import Clock

CANDIDATE_SCORE = 0.4
CANDIDATE_HOLD_S = 2.0
"""A camera keeps its priority for this long after its last score above `CANDIDATE_SCORE`."""
LATE_FRAME_COUNT = 2
"""Consecutive late frames of one candidate after which throttling starts."""
LATE_AGE_RATIO = 1.25
"""A frame is late if its result takes more than this many sampling periods."""
DEFAULT_RATE_HZ = 25.0
"""The rate that is expected of a model that analyses every frame."""
INITIAL_INTERVAL_S = 0.5
MAX_INTERVAL_S = 1.0
"""Well below `MAX_GAP_S`, so that a throttled camera keeps its state and can become a candidate."""
INTERVAL_INCREASE_RATIO = 1.5
INTERVAL_DECAY_RATIO = 0.98


class LoadShedder:
    """Adapts the minimum interval between the frames of calm cameras. It is thread-safe, and never blocks a camera.

    The interval grows while a candidate's frames are late and decays while they are on time, so the calm cameras
    share the remaining capacity.
    """

    def __init__(self, model_rate_hz: float, clock: Clock) -> None:
        """A `model_rate_hz` of 0 means every frame."""
        self._period_s = 1 / (model_rate_hz or DEFAULT_RATE_HZ)
        self._clock = clock
        self._lock = threading.Lock()
        self._interval_s = 0.0
        self._candidate_until_s: dict[str, float] = {}
        self._late_counts: dict[str, int] = {}
        self._interval_until_s = -math.inf

    def add_result(self, camera: str, result: Result, latency_s: float) -> float:
        """Account for an analysed `result` of `camera`, which came `latency_s` after its frame was due.

        Return the seconds of video that `camera` must skip after this frame, or 0 if it is not throttled.
        """
        now_s = self._clock.monotonic()
        with self._lock:
            if now_s > self._interval_until_s:
                self._interval_s = 0.0
                self._candidate_until_s.clear()
                self._late_counts.clear()
            if result.alarm or result.is_verifier_candidate or (result.score or 0.0) > CANDIDATE_SCORE:
                self._candidate_until_s[camera] = self._interval_until_s = now_s + CANDIDATE_HOLD_S
            if now_s > self._candidate_until_s.get(camera, -math.inf):
                return self._interval_s
            self._adapt_interval(camera, is_late=latency_s > LATE_AGE_RATIO * self._period_s)
            return 0.0

    def _adapt_interval(self, camera: str, is_late: bool) -> None:
        self._late_counts[camera] = self._late_counts.get(camera, 0) + 1 if is_late else 0
        if self._late_counts[camera] >= LATE_FRAME_COUNT:
            self._interval_s = min(MAX_INTERVAL_S, max(INITIAL_INTERVAL_S, INTERVAL_INCREASE_RATIO * self._interval_s))
        elif not is_late:
            self._interval_s = INTERVAL_DECAY_RATIO * self._interval_s if self._interval_s > self._period_s else 0.0
