"""A clock that tests control."""

from edge.utils.clock import Clock


class FakeClock(Clock):
    """Time passes only when `advance` is called."""

    def __init__(self, unix_s=1_800_000_000.0):
        self._monotonic_s = 1000.0
        self._unix_s = unix_s

    def monotonic(self):
        return self._monotonic_s

    def time(self):
        return self._unix_s

    def advance(self, duration_s):
        """Advance both clocks by `duration_s`."""
        self._monotonic_s += duration_s
        self._unix_s += duration_s

    def set_time(self, unix_s):
        """Set the system time to `unix_s`; the monotonic clock is unaffected."""
        self._unix_s = unix_s
