"""Clip-level metrics, with 95% intervals that account for the correlation between clips of one group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import chi2

from edge.decision.pooling import VIOLENCE_THRESHOLD

RESAMPLE_COUNT = 2000
LOWER_QUANTILE = 0.025
UPPER_QUANTILE = 0.975

Float64Array = NDArray[np.float64]
WeightedMetric = Callable[[Float64Array], float]
"""Takes a weight for each clip. Returns NaN where the metric is undefined."""


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f}-{self.high:.2f})"


class BinaryMetrics:
    """Compares `scores` with `labels`, which are true for fights. Each scalar metric is a `WeightedMetric`."""

    def __init__(self, labels: ArrayLike, scores: ArrayLike) -> None:
        self._labels = np.asarray(labels, np.bool_)
        self._scores = np.asarray(scores, np.float64)
        self._predictions = self._scores > VIOLENCE_THRESHOLD
        self._ranks = np.unique(-self._scores, return_inverse=True)[1]

    def compute_recall(self, weights: Float64Array | float = 1.0) -> float:
        """Return the fraction of fights that score above `VIOLENCE_THRESHOLD`."""
        return _compute_weighted_mean(self._predictions, self._labels * weights)

    def compute_precision(self, weights: Float64Array | float = 1.0) -> float:
        """Return the fraction of fights among the clips that score above `VIOLENCE_THRESHOLD`."""
        return _compute_weighted_mean(self._labels, self._predictions * weights)

    def compute_balanced_accuracy(self, weights: Float64Array | float = 1.0) -> float:
        """Return the mean of recall and specificity."""
        specificity = _compute_weighted_mean(~self._predictions, ~self._labels * weights)
        return (self.compute_recall(weights) + specificity) / 2

    def compute_brier_score(self, weights: Float64Array | float = 1.0) -> float:
        """Return the mean squared error of the scores as probabilities, with both classes weighted equally."""
        squared_errors = (self._scores - self._labels) ** 2
        fight_error = _compute_weighted_mean(squared_errors, self._labels * weights)
        normal_error = _compute_weighted_mean(squared_errors, ~self._labels * weights)
        return (fight_error + normal_error) / 2

    def compute_roc(self, weights: Float64Array | float = 1.0) -> tuple[Float64Array, Float64Array]:
        """Return the false and the true positive rate at each distinct score, from the highest score down."""
        false_positives = np.bincount(self._ranks, ~self._labels * weights).cumsum()
        true_positives = np.bincount(self._ranks, self._labels * weights).cumsum()
        with np.errstate(invalid="ignore"):
            return np.append(0, false_positives / false_positives[-1]), np.append(
                0, true_positives / true_positives[-1]
            )

    def compute_auc(self, weights: Float64Array | float = 1.0) -> float:
        """Return the area under the ROC curve. A tie counts as half a correctly ordered pair."""
        false_positive_rates, true_positive_rates = self.compute_roc(weights)
        return float(np.diff(false_positive_rates) @ (true_positive_rates[1:] + true_positive_rates[:-1]) / 2)


def _compute_weighted_mean(values: NDArray[Any], weights: NDArray[Any]) -> float:
    return float((weights * values).sum() / weights.sum()) if weights.any() else np.nan


def bootstrap_metric(metric: WeightedMetric, groups: Sequence[str]) -> Estimate | None:
    """Estimate `metric` by resampling `groups`, which names each clip's group. Return None if it is undefined.

    One group gives no information on the variance, so its interval is -1 to 1.
    """
    value = metric(np.ones(len(groups)))
    if np.isnan(value):
        return None
    group_names, group_indices = np.unique(groups, return_inverse=True)
    group_count = len(group_names)
    if group_count == 1:
        return Estimate(value, -1.0, 1.0)
    rng = np.random.default_rng(0)
    resampled_values = []
    for _ in range(RESAMPLE_COUNT):
        draw_counts = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
        resampled_values.append(metric(draw_counts[group_indices].astype(np.float64)))
    low, high = np.nanquantile(resampled_values, (LOWER_QUANTILE, UPPER_QUANTILE))
    return Estimate(value, float(low), float(high))


def estimate_ratio(metric: WeightedMetric, groups: Sequence[str]) -> Estimate | None:
    """Apply `bootstrap_metric` to a `metric` that ranges from 0 to 1."""
    estimate = bootstrap_metric(metric, groups)
    if estimate is None:
        return None
    if estimate.low == estimate.high and estimate.value in (0, 1):
        # Every resample of a perfect result is perfect. Use the exact binomial bound, with one trial for each group.
        bound = LOWER_QUANTILE ** (1 / len(set(groups)))
        return Estimate(estimate.value, bound, 1.0) if estimate.value else Estimate(estimate.value, 0.0, 1 - bound)
    return Estimate(estimate.value, max(estimate.low, 0.0), estimate.high)


def estimate_hourly_rate(count: int, duration_s: float) -> Estimate | None:
    """Return `count` events in `duration_s` as a rate per hour with its exact Poisson interval, or None for 0 s."""
    if not duration_s:
        return None
    low = compute_poisson_bound(count - 1, LOWER_QUANTILE) if count else 0.0
    high = compute_poisson_bound(count, UPPER_QUANTILE)
    return Estimate(*(value * 3600 / duration_s for value in (count, low, high)))


def compute_poisson_bound(count: int, probability: float) -> float:
    """Return the Poisson mean at which more than `count` events occur with `probability`."""
    return float(chi2.ppf(probability, 2 * count + 2)) / 2
