"""The same scene gives the same result in the formats that cameras and recorders use."""

from typing import NamedTuple

import numpy as np
import pytest

from edge import Event, Result, Summary
from edge.core.geometry import compute_iou
from tests.support.processes import run_ffmpeg

HIGH_QUALITY = ["-crf", 16, "-preset", "veryfast"]
LOSSY_ENCODINGS = {
    "hevc.mp4": ["-c:v", "libx265", "-x265-params", "log-level=none", "-crf", 18, "-preset", "veryfast"],
    "mjpeg.avi": ["-c:v", "mjpeg", "-q:v", 3],
    "10-bit.mkv": ["-pix_fmt", "yuv420p10le", *HIGH_QUALITY],
    "60-fps.mp4": ["-vf", "fps=60", *HIGH_QUALITY],
    "doubled-rate.mkv": ["-r", 60, "-fps_mode", "passthrough", "-enc_time_base", "1/1000", *HIGH_QUALITY],
    "no-rate.asf": ["-c:v", "wmv2", "-q:v", 2],
    "b-frames.avi": ["-bf", 3, *HIGH_QUALITY],
    "latin-1-title.avi": ["-metadata", b"title=C\xf3rdoba", *HIGH_QUALITY],
    "odd: 100%.mkv": ["-vf", "scale=853:481,setsar=1", "-pix_fmt", "yuv444p", *HIGH_QUALITY],
    "variable-rate.mkv": ["-vf", r"select=lt(t\,1.5)+not(mod(n\,2))", "-fps_mode", "passthrough", *HIGH_QUALITY],
}
REMUXINGS = {
    "late-start.ts": ["-output_ts_offset", 5000],
    "late-start.mkv": ["-output_ts_offset", 77],
    "doubled-rate.mp4": ["-bsf:v", "h264_metadata=tick_rate=200"],
    "latin-1-title.mkv": ["-metadata", b"title=C\xf3rdoba", "-metadata:s:v", b"title=\xf3"],
}


class Analysis(NamedTuple):
    summary: Summary
    event: Event
    onset_s: float
    """When the score first exceeded 0.5."""
    boxes_by_time: dict
    """The box of the most violent action, for each analysed frame that has one, by milliseconds."""


def analyse_clip(recognizer, path):
    *messages, summary = recognizer.run(path)
    (event,) = (message for message in messages if isinstance(message, Event) and message.type == "end")
    results = [message for message in messages if isinstance(message, Result) and message.analysed]
    onset_s = next(result.time_s for result in results if (result.score or 0) > 0.5)
    boxes_by_time = {
        round(1000 * result.time_s): result.observation.violent_actions[0].box
        for result in results
        if result.observation.violent_actions
    }
    return Analysis(summary, event, onset_s, boxes_by_time)


@pytest.fixture(scope="module", params=["rendered", "real"])
def clip(request, fight_clip):
    """The real clip is from the validation fold."""
    if request.param == "rendered":
        return fight_clip
    return request.getfixturevalue("research_data") / "vioperu/fight/f88and.mp4"


@pytest.fixture(scope="module")
def expected(recognizer, clip):
    return analyse_clip(recognizer, clip)


def assert_similar(actual, expected, score_tolerance, onset_tolerance_s, duration_tolerance_s):
    assert actual.summary.score == pytest.approx(expected.summary.score, abs=score_tolerance)
    assert actual.onset_s == pytest.approx(expected.onset_s, abs=onset_tolerance_s)
    assert actual.summary.duration_s == pytest.approx(expected.summary.duration_s, abs=duration_tolerance_s)
    assert (actual.summary.violent, actual.summary.truncated, actual.summary.damaged) == (True, False, 0)


@pytest.mark.parametrize("name", LOSSY_ENCODINGS)
def test_reencoded_clip_gives_a_similar_result(recognizer, clip, expected, tmp_path, name):
    actual = analyse_clip(recognizer, run_ffmpeg("-i", clip, *LOSSY_ENCODINGS[name], tmp_path / name))
    assert_similar(actual, expected, score_tolerance=0.15, onset_tolerance_s=0.35, duration_tolerance_s=0.15)


@pytest.mark.parametrize("name", REMUXINGS)
def test_remuxed_clip_gives_the_same_result(recognizer, clip, expected, tmp_path, name):
    actual = analyse_clip(recognizer, run_ffmpeg("-i", clip, "-c", "copy", *REMUXINGS[name], tmp_path / name))
    # Matroska rounds timestamps to 1 ms.
    assert_similar(actual, expected, score_tolerance=1e-6, onset_tolerance_s=0.002, duration_tolerance_s=0.002)
    assert actual.event.box == expected.event.box


def set_rotation_tag(path, degrees):
    """Write the track header's matrix directly, because FFmpeg's option for it differs between versions."""
    cosine, sine = (round(function(np.radians(degrees))) << 16 for function in (np.cos, np.sin))
    content = bytearray(path.read_bytes())
    offset = content.rindex(b"tkhd") + 44
    content[offset : offset + 20] = np.array([cosine, -sine, 0, sine, cosine], ">i4").tobytes()
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("degrees", "inverse_filter"), [(90, "transpose=clock"), (180, "hflip,vflip"), (270, "transpose=cclock")]
)
def test_rotated_clip_gives_upright_boxes(recognizer, clip, expected, tmp_path, degrees, inverse_filter):
    path = run_ffmpeg("-i", clip, "-vf", inverse_filter, "-qp", 0, "-preset", "ultrafast", tmp_path / "rotated.mp4")
    set_rotation_tag(path, degrees)
    actual = analyse_clip(recognizer, path)
    assert_similar(actual, expected, score_tolerance=0.03, onset_tolerance_s=0.15, duration_tolerance_s=0.002)
    # In a few frames, rounding makes another person's action the most violent.
    ious = [
        compute_iou(np.float32([actual.boxes_by_time.get(time_ms, (0, 0, 1, 1))]), np.float32([box])).item()
        for time_ms, box in expected.boxes_by_time.items()
    ]
    assert np.median(ious) > 0.9
