"""An injectable time source."""

import time


class Clock:
    """The system's clocks, under the names of the `time` module. Tests substitute a subclass."""

    def monotonic(self) -> float:
        """Return seconds on a clock that never jumps. Use it for timeouts, intervals and ages."""
        return time.monotonic()

    def time(self) -> float:
        """Return Unix seconds. The value jumps when the system time is set."""
        return time.time()


SYSTEM_CLOCK = Clock()
