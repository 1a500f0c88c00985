from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.evaluation.metrics import BinaryMetrics, estimate_hourly_rate, estimate_ratio

SCORES = st.lists(st.integers(0, 5), min_size=1, max_size=9)


def test_metrics_match_values_computed_by_hand():
    metrics = BinaryMetrics([1, 1, 1, 0, 0], [0.9, 0.6, 0.5, 0.6, 0.1])
    assert (metrics.compute_recall(), metrics.compute_precision()) == pytest.approx((2 / 3, 2 / 3))
    assert metrics.compute_balanced_accuracy() == pytest.approx(7 / 12)
    assert metrics.compute_auc() == pytest.approx(4.5 / 6)
    assert metrics.compute_brier_score() == pytest.approx((0.42 / 3 + 0.37 / 2) / 2)


@given(SCORES, SCORES)
def test_auc_is_the_fraction_of_correctly_ordered_pairs(fight_scores, normal_scores):
    pairs = [(fight > normal) + (fight == normal) / 2 for fight, normal in product(fight_scores, normal_scores)]
    metrics = BinaryMetrics([1] * len(fight_scores) + [0] * len(normal_scores), fight_scores + normal_scores)
    assert metrics.compute_auc() == pytest.approx(np.mean(pairs))


def test_interval_does_not_narrow_with_copies_of_each_group():
    labels = np.arange(30) % 2
    scores = np.random.default_rng(0).random(30)
    groups = list(map(str, range(30)))
    original = estimate_ratio(BinaryMetrics(labels, scores).compute_auc, groups)
    repeated = estimate_ratio(BinaryMetrics(np.tile(labels, 9), np.tile(scores, 9)).compute_auc, groups * 9)
    assert original.low < original.value < original.high
    assert (repeated.low, repeated.high) == pytest.approx((original.low, original.high))


def test_undefined_metric_has_no_estimate():
    assert estimate_ratio(BinaryMetrics([0, 0], [0.1, 0.2]).compute_auc, ["a", "b"]) is None


def test_perfect_metric_has_the_exact_binomial_bound():
    estimate = estimate_ratio(BinaryMetrics([1] * 5, [0.9] * 5).compute_recall, list("abcde"))
    assert estimate.low == pytest.approx(0.478, abs=1e-3)


@pytest.mark.parametrize(("count", "duration_s", "expected"), [(0, 1800, (0, 0, 7.378)), (3, 3600, (3, 0.619, 8.767))])
def test_hourly_rate_matches_poisson_tables(count, duration_s, expected):
    rate = estimate_hourly_rate(count, duration_s)
    assert (rate.value, rate.low, rate.high) == pytest.approx(expected, abs=1e-3)
