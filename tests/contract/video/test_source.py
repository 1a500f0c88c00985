"""The behaviour that every Source has, so that callers need not know its class."""

import dataclasses
import threading
from contextlib import nullcontext
from itertools import islice, pairwise
from types import SimpleNamespace

import pytest

from edge.video.factory import open_looped_file, open_source
from tests.support.cameras import serve_mjpeg, serve_rtsp
from tests.support.gstreamer import install_gstreamer_wrapper
from tests.support.processes import run_ffmpeg
from tests.support.servers import find_free_port

FRAME_COUNT = 5
SKIP_S = 0.3


@pytest.fixture(scope="module", params=["file", "looped-file", "mjpeg", "rtsp", "csi"])
def source(request, calm_clip, tmp_path_factory):
    directory = tmp_path_factory.mktemp("source")
    with pytest.MonkeyPatch.context() as monkeypatch:
        server = nullcontext()
        location = calm_clip
        if request.param == "mjpeg":
            server = serve_mjpeg(calm_clip, credentials="admin:MARK")
        elif request.param == "rtsp":
            port = find_free_port()
            clip = run_ffmpeg("-i", calm_clip, "-preset", "ultrafast", "-g", 5, directory / "clip.mp4")
            server = serve_rtsp(clip, directory, port, "MARK")
            location = f"rtsp://admin:MARK@127.0.0.1:{port}/live"
        elif request.param == "csi":
            install_gstreamer_wrapper(monkeypatch, directory)
            location = "csi://0"
        with server as address:
            if request.param == "looped-file":
                yield open_looped_file(calm_clip, directory / "playlist.txt", 10, "looped")
            else:
                yield open_source(f"http://admin:MARK@{address}/video" if address else location)


@pytest.fixture(scope="module")
def run(source):
    """One pass over `source`: read frames, skip ahead, stop from another thread, drain, and close twice."""
    run = SimpleNamespace(initial_stats=source.get_stats(), packets=[])
    source.subscribe_packets(run.packets.append)
    watchdog = threading.Timer(30, source.stop)
    watchdog.start()
    with source:
        frames = iter(source)
        run.frames = list(islice(frames, FRAME_COUNT))
        run.stats = source.get_stats()
        run.skip_target_s = source.get_stats().duration_s + SKIP_S
        source.skip_until(run.skip_target_s)
        # One frame may be pending already, and the reader may be publishing another.
        run.frame_after_skip = list(islice(frames, 3))[-1]
        stopper = threading.Thread(target=source.stop)
        stopper.start()
        stopper.join()
        run.frames_after_stop = list(frames)
    source.close()
    watchdog.cancel()
    return run


def test_source_name_has_no_credentials(source):
    assert source.name
    assert "MARK" not in source.name


def test_source_name_is_read_only(source):
    with pytest.raises(AttributeError):
        source.name = "other"


def test_source_timestamps_increase(run):
    times_s = [frame.time_s for frame in run.frames]
    assert len(times_s) == FRAME_COUNT
    assert times_s[0] >= 0
    assert all(earlier < later for earlier, later in pairwise(times_s))


def test_source_frames_have_arrival_times_only_if_live(source, run):
    assert {(frame.unix_s is not None, frame.arrived_s is not None) for frame in run.frames} == {(source.is_live,) * 2}


def test_source_stats_are_immutable_snapshots(run):
    assert run.initial_stats.frame_count == 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        run.stats.frame_count = 0


def test_source_stats_describe_a_healthy_source(run):
    assert run.stats.is_online
    assert not run.stats.is_truncated
    assert run.stats.frame_count - run.stats.dropped_count >= FRAME_COUNT
    assert run.stats.duration_s >= run.frames[-1].time_s


def test_source_publishes_a_packet_for_each_frame(run):
    assert len(list(filter(None, run.packets))) >= run.stats.frame_count


def test_source_skips_frames_only_if_live(source, run):
    assert (run.frame_after_skip.time_s >= run.skip_target_s) == source.is_live


def test_source_stop_ends_iteration(run):
    assert len(run.frames_after_stop) <= 1


def test_source_progress_is_zero_without_a_declared_duration(source):
    assert source.get_progress(1e6) == (1 if source.declared_duration_s else 0)
