"""FFmpeg's real V4L2 demuxer, in a child process whose `ioctl` is that of tests/support/fakes/v4l2.c."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import support
from tests.support.processes import require_program

DROP_OUT_COUNT = 100
SCRIPT = f"""
import collections, json, pathlib, sys, edge
from edge.utils.filesystem import DEMO_CLIP
from edge.video import device, factory, frame, live
live.INITIAL_BACKOFF_S = 0
device.DEVICE_TIMEOUT_S = 0.5
retained_frames = collections.deque(maxlen=16)
scaler = frame.FrameScaler()
problems = []
with (
    edge.open_source("/dev/zero") as camera,
    factory.open_looped_file(DEMO_CLIP, pathlib.Path(sys.argv[1]), 99, "other") as other_camera,
):
    run_session = camera._run_session
    camera._run_session = lambda: problems.append(run_session()) or problems[-1]
    other_camera.start()
    for frames in camera.iter_sessions():
        retained_frames.extend(frames)
        # The device of each of these frames is closed by now.
        for retained_frame in (retained_frames[0], retained_frames[-1]):
            scaler.to_gray(retained_frame, (64, 48))
        if len(problems) > {DROP_OUT_COUNT} + 2:
            break
    other_stats = other_camera.get_stats()
print(json.dumps([problems, other_stats.is_online, other_stats.disconnect_count]))
"""


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Why each session ended, and the other camera's state, after the drop-outs, two stalls and one more session."""
    directory = tmp_path_factory.mktemp("v4l2")
    source_path = Path(support.__file__).parent / "fakes/v4l2.c"
    subprocess.run([require_program("gcc"), "-shared", "-fPIC", "-o", directory / "v4l2.so", source_path], check=True)
    environment = os.environ | {
        "LD_PRELOAD": str(directory / "v4l2.so"),
        "V4L2_FRAME_COUNT": "4",
        "V4L2_INTERVAL_US": "1000",
        "V4L2_STALLED_SESSION": str(DROP_OUT_COUNT + 1),
    }
    command = [sys.executable, "-c", SCRIPT, directory / "playlist.txt"]
    return json.loads(subprocess.check_output(command, env=environment, timeout=100))


def test_device_is_reopened_after_each_drop_out(outcome):
    assert outcome[0][:DROP_OUT_COUNT] == ["No such device"] * DROP_OUT_COUNT


def test_device_is_reopened_after_a_stall(outcome):
    while_reading, while_opening, after_recovery = outcome[0][DROP_OUT_COUNT : DROP_OUT_COUNT + 3]
    assert "delivered no frame" in while_reading
    assert "timed out" in while_opening or "delivered no frame" in while_opening
    assert after_recovery == "No such device"


def test_device_failures_do_not_stop_another_camera(outcome):
    assert outcome[1:] == [True, 0]
