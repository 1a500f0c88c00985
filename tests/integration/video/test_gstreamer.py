"""CSI cameras and hardware decoding, with software elements in place of NVIDIA's."""

import logging
from itertools import pairwise

import av
import pytest

import edge
from edge.video.clip import write_clip
from tests.support.cameras import serve_rtsp
from tests.support.gstreamer import install_gstreamer_wrapper
from tests.support.processes import run_ffmpeg
from tests.support.servers import find_free_port
from tests.support.sources import read_frames, wait_for_failure

FRAME_COUNT = 15


@pytest.fixture
def pipeline_log(monkeypatch, tmp_path):
    return install_gstreamer_wrapper(monkeypatch, tmp_path)


def test_csi_camera_yields_720p_at_30_fps(orin_nano, pipeline_log):
    with edge.open_source("CSI://0") as source:
        frames = read_frames(source, FRAME_COUNT)
    stats = source.get_stats()
    assert frames[-1].size_wh == (1280, 720)
    assert stats.duration_s / (stats.frame_count - 1) == pytest.approx(1 / 30, rel=0.02)


def test_csi_clip_is_encoded_in_software(orin_nano, pipeline_log, tmp_path):
    packets = []
    with edge.open_source("csi://0") as source:
        source.subscribe_packets(packets.append)
        frames = read_frames(source, 10)
    write_clip(tmp_path / "clip.mp4", packets[:10], frames[0])
    with av.open(str(tmp_path / "clip.mp4")) as clip:
        assert len(list(clip.decode(video=0))) == 10
    assert b"x264" in (tmp_path / "clip.mp4").read_bytes()
    assert "enc" not in pipeline_log.read_text()


def test_missing_sensor_is_retried_with_gstreamers_error(pipeline_log):
    problem = wait_for_failure(edge.open_source("csi://1"), attempt_count=2).problem
    assert "GStreamer" in problem
    assert "nvarguscamerasrc" in problem


@pytest.mark.parametrize(("codec", "is_available"), [("libx264", True), ("libx265", True), ("libx264", False)])
def test_hardware_decoder_yields_frames_or_falls_back(
    codec, is_available, orin_nano, pipeline_log, calm_clip, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    if not is_available:
        monkeypatch.setenv("DECODER", "nvv4l2decoder")
    encoding = ("-r", 10, "-s", "1280x720", "-c:v", codec, "-preset", "ultrafast", "-g", 10, "-bf", 0)
    clip = run_ffmpeg("-i", calm_clip, *encoding, tmp_path / "clip.mp4")
    port = find_free_port()
    packets = []
    with (
        serve_rtsp(clip, tmp_path, port, "MARK"),
        edge.open_source(f"rtsp://admin:MARK@127.0.0.1:{port}/live") as source,
    ):
        source.subscribe_packets(packets.append)
        frames = read_frames(source, FRAME_COUNT)

    # A dropped frame makes an interval a multiple of 0.1 s.
    intervals_s = [later.time_s - earlier.time_s for earlier, later in pairwise(frames[-5:])]
    assert min(intervals_s) == pytest.approx(0.1, abs=0.005)
    assert len(frames) == FRAME_COUNT
    assert sum(map(bool, packets)) >= FRAME_COUNT
    assert ("decoded in hardware" in caplog.text) == is_available
    assert ("hardware decoding failed" in caplog.text) != is_available
    assert "nvv4l2decoder" in pipeline_log.read_text()
    assert "MARK" not in pipeline_log.read_text() + caplog.text
