"""Rendered footage at low frame rates and in wide and tall frames, against its clean result."""

import numpy as np
import pytest

from edge.core.geometry import compute_iou
from tests.support.factories import analyse_source
from tests.support.processes import run_ffmpeg


@pytest.fixture
def convert_clip(tmp_path):
    def convert(path, video_filter):
        return run_ffmpeg("-i", path, "-vf", video_filter, "-preset", "ultrafast", "-crf", 18, tmp_path / "clip.mp4")

    return convert


@pytest.fixture(scope="module")
def clean_event(recognizer, fight_clip):
    _, (event,) = analyse_source(recognizer, fight_clip)
    return event


@pytest.mark.parametrize("video_filter", ["fps=5", "fps=5,fps=25"])
def test_five_frames_per_second_give_the_clean_event(recognizer, fight_clip, convert_clip, clean_event, video_filter):
    summary, (event,) = analyse_source(recognizer, convert_clip(fight_clip, video_filter))
    assert (summary.decided, summary.reason) == (True, "")
    assert event.start_time == pytest.approx(clean_event.start_time, abs=0.4)


@pytest.mark.parametrize("video_filter", ["fps=2", "fps=2,fps=25"])
def test_two_frames_per_second_are_never_calm(recognizer, calm_clip, convert_clip, video_filter):
    summary, _ = analyse_source(recognizer, convert_clip(calm_clip, video_filter))
    assert not summary.decided
    assert "fewer than 4 distinct frames per second" in summary.reason


@pytest.mark.parametrize(("size", "left", "top"), [("2*iw:ih", 500, 0), ("iw:iw*16/9", 0, 570)], ids=["wide", "tall"])
def test_padded_frame_gives_the_clean_event(recognizer, fight_clip, convert_clip, clean_event, size, left, top):
    _, (event,) = analyse_source(recognizer, convert_clip(fight_clip, f"pad={size}:{left}:{top}:gray"))
    expected_xyxy = np.add([clean_event.box], (left, top) * 2)
    assert event.start_time == pytest.approx(clean_event.start_time, abs=0.4)
    assert compute_iou(np.array([event.box]), expected_xyxy).item() > 0.5
