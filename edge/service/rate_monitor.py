"""Measures a camera's frame rates, and decides whether it is analysed too rarely to be trusted."""

import math
from collections.abc import Callable
from typing import NamedTuple

from edge.config.pipeline import MIN_CAMERA_RATE_HZ, MIN_DISTINCT_RATE_HZ
from edge.video.source import Source, SourceStats

RATE_WINDOW_S = 2.0
MIN_ANALYSED_RATIO = 0.8
"""Of the expected rate. A rate window below this in which frames were discarded counts as overloaded."""
RATE_TOLERANCE_RATIO = 0.05
"""Absorbs arrival jitter, so that a camera that is set to exactly `MIN_DISTINCT_RATE_HZ` is not slow."""
MAX_LOW_RATE_RATIO = 0.5
"""Of a rate window. With more footage than this below `MIN_DISTINCT_RATE_HZ`, the source is slow."""
FAULT_WINDOW_COUNT = 2
"""Consecutive rate windows after which overload or a low frame rate is reported."""
RECOVERY_WINDOW_COUNT = 3
"""Consecutive rate windows without a fault after which a camera is no longer degraded."""


class RateStatus(NamedTuple):
    """The result of the latest complete rate window."""

    analysed_rate_hz: float = 0.0
    is_overloaded: bool = False
    is_source_slow: bool = False
    degraded_reason: str = ""
    """Empty unless the camera is degraded."""


class _RateWindow(NamedTuple):
    start_s: float
    stats: SourceStats


class RateMonitor:
    """The rates of one source, over consecutive windows of `RATE_WINDOW_S`. One thread owns it."""

    def __init__(self, source: Source, model_rate_hz: float, on_warning: Callable[[str, str], None]) -> None:
        """A `model_rate_hz` of 0 means every frame. `on_warning` receives a kind and a message while a fault lasts."""
        self.status = RateStatus()
        self._source = source
        self._model_rate_hz = model_rate_hz or math.inf
        self._on_warning = on_warning
        self._window: _RateWindow | None = None
        self._analysed_count = 0
        self._low_rate_s = 0.0
        self._was_throttled = False
        self._overloaded_window_count = 0
        self._slow_window_count = 0
        self._low_rate_window_count = 0
        self._healthy_window_count = 0

    def add_frame(self, now_s: float, is_analysed: bool, is_throttled: bool, low_rate_s: float) -> None:
        """Account for a result at the monotonic time `now_s`.

        With `is_throttled`, frames are skipped for another camera. `low_rate_s` is that of the result's observation.
        """
        self._low_rate_s += low_rate_s
        self._analysed_count += is_analysed
        self._was_throttled |= is_throttled
        window = self._window
        if window and now_s - window.start_s < RATE_WINDOW_S:
            return
        stats = self._source.get_stats()
        if window and stats.disconnect_count == window.stats.disconnect_count:
            elapsed_s = now_s - window.start_s
            self.status = self.status._replace(analysed_rate_hz=self._analysed_count / elapsed_s)
            if self._source.is_live:
                has_lost_frames = self._was_throttled or stats.dropped_count > window.stats.dropped_count
                source_rate_hz = (stats.frame_count - window.stats.frame_count) / elapsed_s
                if not has_lost_frames and self._low_rate_s > MAX_LOW_RATE_RATIO * elapsed_s:
                    # The source may repeat each frame. Only the distinct ones are analysed.
                    source_rate_hz = min(source_rate_hz, self.status.analysed_rate_hz)
                self._check_rates(source_rate_hz, has_lost_frames)
        self._window = _RateWindow(now_s, stats)
        self._analysed_count = 0
        self._low_rate_s = 0.0
        self._was_throttled = is_throttled

    def _check_rates(self, source_rate_hz: float, has_lost_frames: bool) -> None:
        analysed_rate_hz = self.status.analysed_rate_hz
        expected_rate_hz = min(source_rate_hz, self._model_rate_hz)
        is_behind = has_lost_frames and analysed_rate_hz < MIN_ANALYSED_RATIO * expected_rate_hz
        is_slow = source_rate_hz < (1 - RATE_TOLERANCE_RATIO) * MIN_DISTINCT_RATE_HZ
        self._overloaded_window_count = self._overloaded_window_count + 1 if is_behind else 0
        self._slow_window_count = self._slow_window_count + 1 if is_slow else 0
        self._low_rate_window_count = self._low_rate_window_count + 1 if source_rate_hz < MIN_CAMERA_RATE_HZ else 0
        self._healthy_window_count = 0 if is_behind or is_slow else self._healthy_window_count + 1

        is_overloaded = self._overloaded_window_count >= FAULT_WINDOW_COUNT
        is_source_slow = self._slow_window_count >= FAULT_WINDOW_COUNT
        reason = self.status.degraded_reason if self._healthy_window_count < RECOVERY_WINDOW_COUNT else ""
        if self._low_rate_window_count >= FAULT_WINDOW_COUNT:
            message = (
                f"sends only {source_rate_hz:.1f} frames per second, so fights may be missed; set it to 10 or more"
            )
            self._on_warning("low_rate", message)
            if is_source_slow:
                reason = message
        if is_overloaded:
            reason = f"overloaded: analysing {analysed_rate_hz:.1f} of {expected_rate_hz:.0f} frames per second"
            self._on_warning("overloaded", reason)
        self.status = RateStatus(analysed_rate_hz, is_overloaded, is_source_slow, reason)
