"""Recordings with faulty or missing metadata give the result of the clean recording."""

import numpy as np
import pytest

import edge
from edge.video.file import FileSource
from edge.video.frame import FrameScaler
from tests.support.factories import analyse_source
from tests.support.processes import run_ffmpeg
from tests.support.timestamps import PERTURBATIONS, write_with_timestamps

FAST_ENCODING = ("-preset", "ultrafast", "-crf", 16)
EVENT_TOLERANCE_S = 0.3


@pytest.fixture(scope="module")
def clip(fight_clip, tmp_path_factory):
    return run_ffmpeg("-i", fight_clip, *FAST_ENCODING, tmp_path_factory.mktemp("recordings") / "clean.mp4")


@pytest.fixture(scope="module")
def expected(recognizer, clip):
    return analyse_source(recognizer, clip)


def assert_same_events(actual, expected):
    (summary, (event,)), (expected_summary, (expected_event,)) = actual, expected
    assert (summary.decided, summary.truncated) == (True, False)
    assert (event.start_time, event.end_time, summary.duration_s) == pytest.approx(
        (expected_event.start_time, expected_event.end_time, expected_summary.duration_s), abs=EVENT_TOLERANCE_S
    )


def read_times(path, **settings):
    with edge.open_source(path, **settings) as source:
        return [frame.time_s for frame in source]


@pytest.mark.parametrize(("seed", "name"), list(enumerate(PERTURBATIONS)))
def test_perturbed_timestamps_give_the_same_events(seed, name, recognizer, clip, expected, tmp_path):
    rng = np.random.default_rng(seed)
    path = write_with_timestamps(clip, tmp_path / "faulty.mkv", lambda times_s: PERTURBATIONS[name](times_s, rng))
    assert_same_events(analyse_source(recognizer, path), expected)


def test_short_clock_jump_during_motion_is_removed(clip, tmp_path):
    path = write_with_timestamps(clip, tmp_path / "jump.mkv", lambda times_s: times_s + 20 * (times_s > 2.5))
    assert read_times(path) == pytest.approx(read_times(clip), abs=0.002)


def test_missing_footage_remains_a_gap(clip, tmp_path):
    options = ("-vf", r"select=not(between(t\,1.01\,3))", "-fps_mode", "passthrough", *FAST_ENCODING)
    assert max(np.diff(read_times(run_ffmpeg("-i", clip, *options, tmp_path / "gap.mkv")))) == pytest.approx(2.04)


@pytest.mark.parametrize(
    ("video_filter", "settings"),
    [
        ("scale=320:360,setsar=0", {"aspect_ratio": "16:9"}),
        ("transpose=clock", {"rotation_degrees": 270}),
        ("scale=640:720,setsar=0", {}),
    ],
)
def test_distorted_picture_gives_the_same_events(video_filter, settings, recognizer, clip, expected, tmp_path):
    path = run_ffmpeg("-i", clip, "-vf", video_filter, *FAST_ENCODING, tmp_path / "distorted.mp4")
    assert_same_events(analyse_source(recognizer, edge.open_source(path, **settings)), expected)


def test_rotation_is_clockwise(clip):
    with FileSource(clip) as source, edge.open_source(clip, rotation_degrees=90) as rotated_source:
        image = FrameScaler().to_gray(next(iter(source)), (64, 36))
        rotated_image = FrameScaler().to_gray(next(iter(rotated_source)), (36, 64))
    assert np.array_equal(rotated_image[:, -1], image[0])


@pytest.fixture(scope="module")
def untimed_clip(clip):
    return run_ffmpeg("-i", clip, "-vf", "fps=10", "-q:v", 3, "-f", "mjpeg", clip.with_name("untimed.mjpeg"))


def test_frame_rate_gives_an_untimed_stream_the_same_events(recognizer, untimed_clip, expected):
    assert_same_events(analyse_source(recognizer, edge.open_source(untimed_clip, frame_rate=10)), expected)


def test_untimed_stream_error_names_the_setting(untimed_clip):
    with pytest.raises(edge.SourceError, match=r"--frame-rate.*frame_rate"):
        read_times(untimed_clip)


@pytest.mark.parametrize(("frame_rate", "expected_interval_s"), [(None, 0.04), (10, 0.1)])
def test_frame_rate_overrides_the_rate_that_raw_h264_declares(frame_rate, expected_interval_s, clip, tmp_path):
    path = run_ffmpeg("-i", clip, "-c", "copy", "-frames:v", 5, tmp_path / "raw.h264")
    assert np.diff(read_times(path, frame_rate=frame_rate)) == pytest.approx(expected_interval_s)


def test_frame_rate_does_not_replace_timestamps(clip):
    assert read_times(clip, frame_rate=10)[1] == pytest.approx(0.04)
