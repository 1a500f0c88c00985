"""Exponential backoff for retry loops."""


class Backoff:
    """A delay in seconds that starts at `initial_s` and doubles up to `max_s`. Not thread-safe."""

    def __init__(self, initial_s: float, max_s: float) -> None:
        self._initial_s = initial_s
        self._max_s = max_s
        self.delay_s = initial_s

    def increase(self) -> None:
        """Double `delay_s`, up to `max_s`."""
        self.delay_s = min(2 * self.delay_s, self._max_s)

    def reset(self) -> None:
        """Set `delay_s` back to `initial_s`."""
        self.delay_s = self._initial_s

    def next_delay(self) -> float:
        """Return `delay_s`, and increase it for the next attempt."""
        delay_s = self.delay_s
        self.increase()
        return delay_s
