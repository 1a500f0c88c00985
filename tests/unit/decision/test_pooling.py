"""Equations 7 and 8 of the paper, against values computed by hand."""

import math

import pytest

from edge.config.pipeline import DecisionConfig
from edge.decision.pooling import ActivationWindow, compute_score
from edge.preprocessing.sampler import FrameSampler


@pytest.mark.parametrize(("pooling", "expected"), [("median", [0.4, 0.1]), ("max", [1, 0.6]), ("mean", [0.2, -0.05])])
def test_window_pools_the_last_activations_once_full(pooling, expected):
    window = ActivationWindow(DecisionConfig(cache_size=4, pooling=pooling))
    pooled = [window.add_activation(activation) for activation in (1, -1, 0.6, 0.2, 0)]
    assert pooled[:3] == [None] * 3
    assert pooled[3:] == pytest.approx(expected)


def test_window_without_wait_until_full_starts_at_the_minimum_activation():
    window = ActivationWindow(DecisionConfig(cache_size=4, pooling="mean", wait_until_full=False))
    assert window.add_activation(1) == -0.5


@pytest.mark.parametrize(("pooled", "expected"), [(-1, 0.268941), (0, 0.5), (0.6, 0.645656), (1, 0.731059)])
def test_score_defaults_to_the_standard_sigmoid(pooled, expected):
    assert compute_score(pooled, DecisionConfig()) == pytest.approx(expected, abs=1e-6)


def test_score_applies_slope_and_offset():
    assert compute_score(0.7, DecisionConfig(slope=4, offset=0.2)) == pytest.approx(0.880797, abs=1e-6)


def pool_frames(times_s, activations, rate_hz=10):
    """Return the pooled activation after each frame, in a window of 10 that starts at -1."""
    window = ActivationWindow(DecisionConfig(cache_size=10, pooling="mean", wait_until_full=False), rate_hz)
    return [window.add_frame(*frame)[-1][1] for frame in zip(times_s, activations, strict=True)]


@pytest.mark.parametrize("source_rate_hz", [4, 5, 6, 7.5, 10])
def test_window_spans_the_same_time_at_any_source_rate(source_rate_hz):
    times_s = [index / source_rate_hz for index in range(20)]
    full_s = times_s[pool_frames(times_s, [1] * 20).index(1)]
    assert 0.9 - 1e-6 <= full_s < 0.9 + 1 / source_rate_hz


@pytest.mark.parametrize("source_rate_hz", [10, 10.5, 11, 12, 12.5, 15, 23.976, 25, 29.97, 60])
def test_window_counts_each_frame_once_at_the_model_rate_or_above(source_rate_hz):
    times_s = list(filter(FrameSampler(10).accept_frame, (index / source_rate_hz for index in range(3000))))[1:]
    activations = [math.sin(time_s) for time_s in times_s]
    assert pool_frames(times_s, activations) == pool_frames(times_s, activations, rate_hz=0)


def test_window_counts_frames_without_a_rate():
    assert pool_frames([0, 0.5, 1], [1] * 3, rate_hz=0) == pytest.approx([-0.8, -0.6, -0.4])


def test_window_is_not_filled_by_one_frame_after_a_stall():
    assert pool_frames([0, 2, 4], [-1, 1, 1]) == pytest.approx([-1, -0.4, 1])
