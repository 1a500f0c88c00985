"""Live sources, against servers on loopback."""

import logging
import os
import socket
import threading
import time
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler
from itertools import islice

import av
import pytest

import edge
from edge.config.site import CameraConfig
from edge.video import connection, live
from edge.video.factory import open_camera
from tests.support.cameras import serve_mjpeg
from tests.support.factories import analyse_source
from tests.support.processes import run_ffmpeg, wait_until
from tests.support.servers import find_free_port, serve_http
from tests.support.sources import read_frames, wait_for_failure

PASSWORD = "p@ss:/#?%MARK"


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(live, "INITIAL_BACKOFF_S", 0)


def test_slow_consumer_gets_the_newest_frame(fight_clip):
    with serve_mjpeg(fight_clip) as address, edge.open_source(f"http://{address}/video") as source:
        for read_count, _ in enumerate(islice(source, 6), 1):
            stats = source.get_stats()
            assert stats.frame_count - stats.dropped_count - read_count <= 1
            wait_until(lambda previous=stats: source.get_stats().frame_count > previous.frame_count + 4)
        assert source.get_stats().dropped_count >= 18


def test_unread_frame_counts_as_a_stall(fight_clip):
    with serve_mjpeg(fight_clip) as address, edge.open_source(f"http://{address}/video") as source:
        source.start()
        wait_until(lambda: source.get_stats().frame_count > 15)
        stats = source.get_stats()
    assert stats.stalled_s >= stats.duration_s > 0.2


def test_stream_without_timestamps_is_timed_by_arrival(fight_clip):
    with serve_mjpeg(fight_clip, stride=5) as address, edge.open_source(f"http://{address}/video") as source:
        first, *_, last = read_frames(source, 8)
    assert last.time_s - first.time_s == pytest.approx(last.unix_s - first.unix_s, abs=0.1)


def test_silent_camera_ends_its_event_and_reconnects(recognizer, fight_clip, monkeypatch, caplog):
    monkeypatch.setattr(connection, "TIMEOUT_S", 2.0)
    with (
        serve_mjpeg(fight_clip, credentials=f"admin:{PASSWORD}", silence_s=20) as address,
        closing(recognizer.run(f"http://admin:{PASSWORD}@{address}/video")) as messages,
    ):
        transitions = (message for message in messages if isinstance(message, edge.Event) and message.type != "update")
        events = list(islice(transitions, 3))
    assert [event.type for event in events] == ["new", "end", "new"]
    assert events[0].camera == f"http://{address}/video"
    assert events[0].start_time == pytest.approx(time.time(), abs=60)
    assert "offline" in caplog.text
    assert "MARK" not in caplog.text


@pytest.mark.parametrize("cause", ["401", "refused"])
def test_repeated_failure_is_logged_once(cause, calm_clip, no_backoff, caplog):
    caplog.set_level(logging.INFO)
    with serve_mjpeg(calm_clip, credentials="admin:other") as camera_address:
        address = camera_address if cause == "401" else f"127.0.0.1:{find_free_port()}"
        stats = wait_for_failure(edge.open_source(f"http://admin:{PASSWORD}@{address}/video"), attempt_count=3)
    (message,) = caplog.messages
    assert stats.frame_count == 0
    assert cause in message
    assert "MARK" not in message


def test_timed_out_attempt_counts_towards_the_backoff(monkeypatch):
    monkeypatch.setattr(live, "INITIAL_BACKOFF_S", 0.05)
    delays_s = []

    def time_out():
        time.sleep(0.1)
        raise edge.SourceError("timed out")

    source = live.LiveSource("camera", time_out)
    monkeypatch.setattr(source._stop_event, "wait", delays_s.append)
    wait_for_failure(source, attempt_count=2)
    assert delays_s[0] < 0


def test_recording_behind_a_url_plays_once(recognizer, fight_clip, tmp_path):
    run_ffmpeg("-i", fight_clip, "-c", "copy", "-movflags", "faststart", tmp_path / "fight.mp4")
    with serve_http(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as address:
        summary, events = analyse_source(recognizer, f"http://{address}/fight.mp4")
    assert (summary.frames, len(events)) == (100, 1)


def test_device_without_video_is_undecided(recognizer, caplog):
    source = edge.open_source("/dev/null")
    threading.Timer(0.5, source.stop).start()
    summary, _ = analyse_source(recognizer, source)
    assert "cannot capture video" in caplog.text
    assert not summary.decided


def test_device_link_is_resolved_on_each_attempt(calm_clip, fight_clip, tmp_path, monkeypatch):
    first_device = run_ffmpeg("-i", calm_clip, "-f", "mjpeg", tmp_path / "video0")
    second_device = run_ffmpeg("-i", fight_clip, "-s", "320x180", "-f", "mjpeg", tmp_path / "video2")
    open_container = av.open
    monkeypatch.setattr(av, "open", lambda path, *_, **__: open_container(path, format="mjpeg"))
    link = tmp_path / "usb-camera"
    with open_camera(CameraConfig(name="desk", source=link.name), tmp_path) as source:
        link.symlink_to(first_device)
        frames = iter(source)
        assert next(frames).size_wh == (640, 360)
        first_device.unlink()
        wait_until(lambda: "no such file" in source.get_stats().problem)
        link.unlink()
        link.symlink_to(second_device)
        assert any(frame.size_wh == (320, 180) for frame in islice(frames, 3))


def test_thousand_reconnects_leak_no_resources(no_backoff, caplog):
    def reject_requests():
        for index in range(1100):
            with server.accept()[0] as client:
                client.recv(999)
                client.sendall(b"HTTP/1.1 %d No\r\n\r\n" % (404 if index % 2 else 500))

    with socket.create_server(("127.0.0.1", 0)) as server:
        server_thread = threading.Thread(target=reject_requests, daemon=True)
        server_thread.start()
        with edge.open_source(f"http://127.0.0.1:{server.getsockname()[1]}/") as source:
            source.start()
            wait_until(lambda: source.get_stats().disconnect_count >= 50)
            descriptor_count = len(os.listdir("/proc/self/fd"))
            thread_count = threading.active_count()
            server_thread.join(40)
            assert source.get_stats().disconnect_count >= 1099
            assert len(os.listdir("/proc/self/fd")) <= descriptor_count + 2
            assert threading.active_count() <= thread_count
    assert 2 <= len(caplog.messages) <= 12
