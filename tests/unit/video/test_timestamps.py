from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.video.timestamps import HISTORY_COUNT, TimestampNormalizer, TimestampSample
from tests.support.timestamps import PERTURBATIONS


def normalize_timestamps(timestamps_s, arrivals_s=None, is_keyframe=True, nominal_interval_s=0.04):
    """Without `arrivals_s`, the timestamps are those of a file."""
    first_timestamps_s = [value for value in timestamps_s[:HISTORY_COUNT] if value is not None and arrivals_s is None]
    normalizer = TimestampNormalizer(nominal_interval_s, lambda: first_timestamps_s)
    released = []
    for index, timestamp_s in enumerate(timestamps_s):
        arrival_s = None if arrivals_s is None else arrivals_s[index]
        released += normalizer.add_sample(TimestampSample(index, timestamp_s, is_keyframe, arrival_s))
    indices, times_s = zip(*released, *normalizer.flush_samples(), strict=True)
    assert indices == tuple(range(len(timestamps_s)))
    return list(times_s)


@pytest.mark.parametrize(
    ("timestamps_s", "expected_s"),
    [
        pytest.param([500, 500.1, 500.3], [0, 0.1, 0.3], id="late-start"),
        pytest.param([None, None, None], [0, 0.04, 0.08], id="missing"),
        pytest.param([10, 10.1, 0, 0.1], [0, 0.1, 0.2, 0.3], id="restart"),
        pytest.param([0, 0.1, 0.2, 0.2, 0.4], [0, 0.1, 0.2, 0.3, 0.4], id="repeated"),
        pytest.param([0, 30, None], [0, 30, 31], id="gap"),
        pytest.param([0, 0.04, 700, 700.04], [0, 0.04, 700, 700.04], id="pause"),
        pytest.param([0, 0.04, 3600.08, 3600.12], [0, 0.04, 0.08, 0.12], id="daylight-saving-start"),
        pytest.param([3600, 3600.04, 0.08, 0.12], [0, 0.04, 0.08, 0.12], id="daylight-saving-end"),
        pytest.param([0, 0.04, 1.7e9, 1.7e9 + 0.04], [0, 0.04, 0.08, 0.12], id="clock-set"),
        pytest.param([-9800, 0.04, 0.08], [0, 0.04, 0.08], id="first-outlier"),
        pytest.param([0, 0.04, 9800], [0, 0.04, 0.08], id="last-outlier"),
        pytest.param([0, 1800, 3600, 5400], [0, 1800, 3600, 5400], id="time-lapse"),
    ],
)
def test_normalizer_repairs_timestamps(timestamps_s, expected_s):
    assert normalize_timestamps(timestamps_s) == pytest.approx(expected_s, abs=1e-6)


@given(st.lists(st.none() | st.integers(-90_000, 900_000).map(lambda ticks: ticks / 1024), min_size=1))
def test_normalizer_output_increases_from_zero(timestamps_s):
    times_s = normalize_timestamps(timestamps_s)
    assert times_s[0] == 0
    assert all(earlier < later for earlier, later in pairwise(times_s))


@given(st.lists(st.floats(1 / 60, 50), min_size=1))
def test_normalizer_keeps_a_variable_frame_rate(intervals_s):
    timestamps_s = np.cumsum([0, *intervals_s]).tolist()
    assert normalize_timestamps(timestamps_s) == timestamps_s


@pytest.mark.parametrize("rate_hz", [120, 240])
def test_normalizer_keeps_a_high_frame_rate(rate_hz):
    timestamps_s = (np.delete(np.arange(600), [300, 310]) / rate_hz).tolist()
    assert normalize_timestamps(timestamps_s, nominal_interval_s=1 / rate_hz) == timestamps_s


def test_normalizer_does_not_delay_regular_samples():
    normalizer = TimestampNormalizer(0.04)
    assert all(len(normalizer.add_sample(TimestampSample(index, index * 0.04))) == 1 for index in range(50))


@pytest.mark.parametrize(("arrival_gap_s", "expected_gap_s"), [(0.04, 0.04), (8, 8)])
def test_normalizer_keeps_a_live_gap_only_if_that_time_passed(arrival_gap_s, expected_gap_s):
    arrivals_s = [0, 0.04, 0.04 + arrival_gap_s, 0.08 + arrival_gap_s]
    times_s = normalize_timestamps([0, 0.04, 8.04, 8.08], arrivals_s)
    assert times_s[2] - times_s[1] == pytest.approx(expected_gap_s)


@pytest.mark.parametrize("name", PERTURBATIONS)
@pytest.mark.parametrize("rate_hz", [10, 25, 30])
def test_normalizer_recovers_the_capture_times(name, rate_hz):
    expected_s = np.arange(20 * rate_hz) / rate_hz
    for seed in range(5):
        timestamps_s = PERTURBATIONS[name](expected_s, np.random.default_rng(seed)).tolist()
        times_s = normalize_timestamps(timestamps_s, is_keyframe=False)
        assert np.abs(times_s - expected_s).max() < 0.3, seed


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_normalizer_recovers_the_intervals_of_a_live_stream(name):
    expected_s = np.arange(600) / 15
    timestamps_s = PERTURBATIONS[name](expected_s, np.random.default_rng(0)).tolist()
    errors_s = normalize_timestamps(timestamps_s, expected_s) - expected_s
    # Live events are dated by arrival, so only durations matter. The frame rate is learnt from the first bursts.
    assert np.abs(errors_s[165:] - errors_s[150:-15]).max() < 0.3
