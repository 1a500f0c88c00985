"""edge-run with streams and unusual files."""

import json
import signal
import socket
import subprocess
import sys
import threading

import av
import pytest

from tests.support.cameras import serve_rtsp
from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.processes import parse_json_lines, run_command, run_ffmpeg, start_process
from tests.support.servers import find_free_port
from tests.support.tls_cameras import CREDENTIALS, issue_certificate, serve_https

SLOW_EXIT_PRELUDE = """
import ctypes, gc, sys, threading, edge
from edge.video import connection
from edge.cli.run import app
connection.TIMEOUT_S = 2.0
gc.freeze()  # The interpreter shuts down quickly, and the process then exits slowly, as on a loaded machine.
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(400_000), None)
"""
LIBRARY_SCRIPT = """
for source in map(edge.open_source, sys.argv[2::2]):
    threading.Timer(0.012, source.stop).start()
    assert list(source) == []
gc.freeze()
"""


@pytest.mark.parametrize("script", [LIBRARY_SCRIPT, "app()"], ids=["library", "command"])
def test_process_exits_cleanly_while_cameras_are_silent(script):
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        port = silent_server.getsockname()[1]
        arguments = [part for index in range(8) for part in ("--camera", f"http://127.0.0.1:{port}/{index}")]
        with start_process(sys.executable, "-c", SLOW_EXIT_PRELUDE + script, *arguments) as process:
            silent_server.settimeout(60)
            with silent_server.accept()[0]:
                if script != LIBRARY_SCRIPT:
                    process.terminate()
                assert process.wait(60) == 0


def test_run_follows_an_rtsp_camera_from_offline_until_sigterm(fight_clip, tmp_path):
    port = find_free_port()
    password = "p@ss/#?%MARK"  # MediaMTX cannot check a password with a colon.
    video_path = tmp_path / "out.mp4"
    clip = run_ffmpeg("-i", fight_clip, "-g", 25, "-bf", 0, tmp_path / "clip.mp4")
    url = f"rtsp://admin:{password}@127.0.0.1:{port}/live"
    command = (SCRIPTS_DIRECTORY / "edge-run", "--camera", url, "--json", "--save", video_path)
    with start_process(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(90, process.kill)
        watchdog.daemon = True
        watchdog.start()
        assert any("offline" in line for line in process.stderr)
        with serve_rtsp(clip, tmp_path, port, password):
            first_line = json.loads(process.stdout.readline())
            process.send_signal(signal.SIGTERM)
            output = process.stdout.read()
            log = process.stderr.read()
        watchdog.cancel()
        assert process.wait() == 0
    assert (first_line["type"], first_line["camera"]) == ("new", f"rtsp://127.0.0.1:{port}/live")
    assert [json.loads(line)["type"] for line in output.splitlines()][-2:] == ["end", "summary"]
    assert "MARK" not in output + log
    with av.open(str(video_path)) as video:
        assert sum(1 for _ in video.decode(video=0)) > 5


@pytest.mark.parametrize("flag", ["--certificate-sha256", "--ca-file"])
def test_run_trusts_a_certificate_from_the_command_line(flag, calm_clip, tmp_path):
    run_ffmpeg("-t", 0.4, "-i", calm_clip, "-movflags", "faststart", tmp_path / "clip.mp4")
    certificate = issue_certificate(tmp_path, "camera", "/CN=camera", "subjectAltName=IP:127.0.0.1")
    value = certificate.path if flag == "--ca-file" else certificate.fingerprint
    with serve_https(tmp_path, certificate) as camera:
        url = f"https://{CREDENTIALS}@{camera.address}/clip.mp4"
        result = run_command("edge-run", "--camera", url, flag, value, "--json")
    assert parse_json_lines(result)[-1]["frames"] == 10


def test_run_saves_an_odd_size_as_a_valid_video(fight_clip, tmp_path):
    encoding = ("-vf", "scale=853:481,setsar=1", "-pix_fmt", "yuv444p", "-crf", 16, "-preset", "veryfast")
    clip = run_ffmpeg("-i", fight_clip, *encoding, tmp_path / "odd.mkv")
    result = run_command("edge-run", "--camera", clip, "--save", tmp_path / "out.mp4", "--json")
    with av.open(str(tmp_path / "out.mp4")) as video:
        frames = list(video.decode(video=0))
    assert (result.returncode, len(frames)) == (0, parse_json_lines(result)[-1]["frames"])
    assert (frames[0].width, frames[0].format.name) == (854, "yuv420p")
    assert frames[-1].time == pytest.approx(3.96, abs=0.01)
    corner_colors = [frames[index].to_ndarray(format="rgb24")[1, 1].astype(int) for index in (0, -1)]
    has_alarm_border = [red - green > 100 for red, green, _ in corner_colors]
    assert has_alarm_border == [False, True]
