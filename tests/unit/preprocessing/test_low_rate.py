"""Duplicate detection and the rate meter, through the preprocessor that combines them."""

import math

import numpy as np
import pytest

from edge.models.bundle import Bundle
from edge.preprocessing.preprocessor import CpuPreprocessor
from edge.video.frame import Frame
from tests.support.textures import TEXTURE, draw_patch

MANIFEST = Bundle.open("rt").manifest
DURATION_S = 4


def sample_stream(render_image, times_s, manifest=MANIFEST):
    """Return the times of the sampled frames, and the seconds with a low rate."""
    preprocessor = CpuPreprocessor(manifest, None)
    frames = (Frame.from_bgr(np.dstack([render_image(time_s)] * 3), time_s) for time_s in times_s)
    sampled_times_s = [frame.time_s for frame in frames if preprocessor.sample_frame(frame) is not None]
    return sampled_times_s, preprocessor.rate_meter.pop_low_rate_duration()


def list_times(rate_hz):
    return [index / rate_hz for index in range(round(DURATION_S * rate_hz))]


def render_motion(time_s, rate_hz=1000):
    return draw_patch(round(50 * math.floor(time_s * rate_hz + 1e-6) / rate_hz))


def render_clock(time_s, image=TEXTURE):
    image = image.copy()
    image[4:16, 4:12] = 60 * int(time_s + 0.25)
    return image


def render_flashing_light(time_s):
    image = TEXTURE.copy()
    image[20:60, 20:60] = 255 * (int(2 * time_s) % 2)
    return image


@pytest.mark.parametrize(("rate_hz", "expected"), [(1, True), (2, True), (3.5, True), (4, False), (25, False)])
def test_rate_is_low_below_four_frames_per_second(rate_hz, expected):
    assert (sample_stream(render_motion, list_times(rate_hz))[1] > 0) == expected


@pytest.mark.parametrize(("distinct_rate_hz", "expected"), [(1, True), (2, True), (3, True), (5, False), (8, False)])
def test_rate_counts_only_distinct_frames(distinct_rate_hz, expected):
    _, low_rate_s = sample_stream(lambda time_s: render_motion(time_s, distinct_rate_hz), list_times(25))
    assert low_rate_s >= 2 if expected else low_rate_s == 0


def test_rate_is_low_for_duplicates_under_a_clock_overlay():
    assert sample_stream(lambda time_s: render_clock(time_s, render_motion(time_s, 2)), list_times(25))[1] >= 1


def test_rate_is_not_low_after_a_single_gap():
    assert sample_stream(render_motion, [time_s for time_s in list_times(10) if not 1 < time_s < 3])[1] == 0


def test_rate_is_not_low_because_of_a_low_sampling_rate():
    assert sample_stream(render_motion, list_times(25), MANIFEST.apply_overrides({"rate_hz": 2}))[1] == 0


@pytest.mark.parametrize("render_image", [lambda _: TEXTURE, render_clock, render_flashing_light])
def test_still_scene_is_sampled_in_full(render_image):
    assert sample_stream(render_image, list_times(10)) == (list_times(10), 0)


def test_duplicates_are_skipped_until_the_scene_is_still():
    times_s, _ = sample_stream(lambda time_s: render_motion(min(time_s, 2), 5), list_times(10))
    assert [time_s for time_s in times_s if 1 <= time_s <= 2] == [1, 1.2, 1.4, 1.6, 1.8, 2]
    assert times_s[-15:] == list_times(10)[-15:]


def test_occasional_duplicates_are_not_skipped():
    assert sample_stream(lambda time_s: render_motion(time_s, 8), list_times(10))[0] == list_times(10)


def test_brief_run_of_duplicates_is_not_skipped():
    times_s, _ = sample_stream(lambda time_s: render_motion(time_s, 5 if 1 <= time_s < 1.6 else 10), list_times(10))
    assert times_s == list_times(10)


def test_rate_is_low_for_duplicates_that_the_encoder_refines():
    def render_refined_image(time_s):
        image = render_motion(time_s, 2)
        image[:5, :5] = 255 * (time_s > 0.5 and round(10 * time_s) % 2)
        return image

    assert sample_stream(render_refined_image, list_times(10))[1] >= 2


def test_duplicates_are_measured_but_not_skipped_without_a_sampling_rate():
    manifest = MANIFEST.apply_overrides({"rate_hz": 0})
    times_s, low_rate_s = sample_stream(lambda time_s: render_motion(time_s, 2), list_times(10), manifest)
    assert (times_s, low_rate_s) == (list_times(10), pytest.approx(3))
