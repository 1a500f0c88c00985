import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.preprocessing.sampler import FrameSampler, is_discontinuity


@given(st.floats(10, 240))
def test_sampler_keeps_its_rate_for_any_camera_rate(camera_hz):
    sampler = FrameSampler(10)
    accepted_count = sum(sampler.accept_frame(index / camera_hz) for index in range(round(10 * camera_hz)))
    assert accepted_count == pytest.approx(100, abs=2)


@pytest.mark.parametrize(("rate_hz", "camera_hz"), [(10, 10), (10, 7), (0, 60), (0, 240)])
def test_sampler_accepts_every_jittered_frame_of_a_camera_within_its_rate(rate_hz, camera_hz):
    times_s = (np.arange(300) + np.random.default_rng(0).uniform(-0.01, 0.01, 300)) / camera_hz
    assert all(map(FrameSampler(rate_hz).accept_frame, times_s))


def test_sampler_with_start_time_stays_in_phase_with_a_full_run():
    times_s = np.arange(250) / 25
    full_run = list(filter(FrameSampler(10).accept_frame, times_s))
    partial_run = list(filter(FrameSampler(10, start_s=4.05).accept_frame, times_s))
    assert partial_run == [time_s for time_s in full_run if time_s >= 4]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((1, 3.5), False),
        ((1, 3.6), True),
        ((1, 1.1, (640, 360), (640, 360)), False),
        ((1, 1.1, (640, 360), (1280, 720)), True),
    ],
)
def test_is_discontinuity_detects_a_gap_or_a_new_size(arguments, expected):
    assert is_discontinuity(*arguments) is expected
