"""Pooling over a sliding window of activations (equation 7), and the sigmoid (equation 8)."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Iterable

from edge.config.pipeline import MIN_DISTINCT_RATE_HZ, DecisionConfig, Pooling
from edge.decision.activation import MIN_ACTIVATION
from edge.preprocessing.sampler import count_periods

VIOLENCE_THRESHOLD = 0.5
"""A score above this is violent."""
MAX_FRAME_SPAN_S = 1 / MIN_DISTINCT_RATE_HZ
"""The longest time that one frame represents."""
_POOLING_FUNCTIONS: dict[Pooling, Callable[[Iterable[float]], float]] = {
    "median": statistics.median,
    "max": max,
    "mean": statistics.fmean,
}


class ActivationWindow:
    """The last `cache_size` activations: the paper's activation cache."""

    def __init__(self, config: DecisionConfig, rate_hz: float = 0.0) -> None:
        """`add_frame` appends `rate_hz` activations per second, or one for each frame if `rate_hz` is 0."""
        self._rate_hz = rate_hz
        self._filled_until_s: float | None = None
        self._pool = _POOLING_FUNCTIONS[config.pooling]
        initial_values = [] if config.wait_until_full else [MIN_ACTIVATION] * config.cache_size
        self._activations = deque(initial_values, maxlen=config.cache_size)

    def add_activation(self, activation: float) -> float | None:
        """Append `activation`, and return the pooled activation, or None while the window is not full."""
        self._activations.append(activation)
        return self._pool(self._activations) if len(self._activations) == self._activations.maxlen else None

    def add_frame(self, time_s: float, activation: float) -> list[tuple[float, float | None]]:
        """Append an activation for each period that has elapsed by `time_s`, and at least one.

        The window therefore spans the same time on a slow source. Returns the time and the result of `add_activation`
        for each period of the last `MAX_FRAME_SPAN_S`, which get `activation`. Older periods get no more than the
        previous frame's activation, so that a single frame after a stall cannot raise an event.
        """
        if not self._rate_hz:
            return [(time_s, self.add_activation(activation))]
        period_s = 1 / self._rate_hz
        filled_until_s = time_s - period_s if self._filled_until_s is None else self._filled_until_s
        period_count = count_periods(time_s - filled_until_s, self._rate_hz)
        # The remainder carries over, so that a source at 7.5 Hz also gives `rate_hz` activations per second.
        self._filled_until_s = min(filled_until_s + period_count * period_s, time_s + period_s)
        ages_s = [index * period_s for index in reversed(range(period_count))]
        gap_activation = min(activation, self._activations[-1]) if self._activations else activation
        samples = []
        for age_s in ages_s:
            if age_s < MAX_FRAME_SPAN_S:
                samples.append((time_s - age_s, self.add_activation(activation)))
            else:
                self.add_activation(gap_activation)
        return samples


def compute_score(pooled_activation: float, config: DecisionConfig) -> float:
    """Map `pooled_activation` to a score from 0 to 1, by a sigmoid with the slope and offset of `config`."""
    return 1 / (1 + math.exp(-config.slope * (pooled_activation - config.offset)))
