"""Snapshot URLs, digest authentication and bursts, against cameras on loopback."""

import base64
import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np
import pytest

import edge
from edge.video import snapshot
from tests.support.cameras import encode_jpeg_frames
from tests.support.digest import PASSWORD, format_challenge, is_authorized
from tests.support.processes import run_ffmpeg
from tests.support.servers import QuietHandler, serve_http
from tests.support.sources import read_frames, wait_for_failure
from tests.support.tls_cameras import CREDENTIALS, issue_certificate, serve_https


@pytest.fixture(scope="module")
def small_clip(tmp_path_factory):
    options = ("-f", "lavfi", "-i", "testsrc=size=64x48:duration=4", "-pix_fmt", "yuv420p", "-bf", 0)
    return run_ffmpeg(*options, tmp_path_factory.mktemp("protocols") / "small.mp4")


@pytest.fixture(scope="module")
def jpegs(small_clip):
    return encode_jpeg_frames(small_clip)


def serve_pictures(get_picture, algorithms=(), logins=None):
    """Serve `get_picture()` as one picture, or at /video as MJPEG. `logins` receives each Authorization header."""

    class PictureHandler(QuietHandler):
        def do_GET(self):
            authorization = self.headers["Authorization"]
            if authorization and logins is not None:
                logins.append(authorization)
            if algorithms and not any(is_authorized(authorization, "GET", algorithm) for algorithm in algorithms):
                self.send_response(401)
                for algorithm in algorithms:
                    self.send_header("WWW-Authenticate", format_challenge(algorithm))
                self.end_headers()
                return
            picture = get_picture()
            self.send_response(200 if picture else 503)
            if self.path != "/video":
                self.send_header("Content-Length", str(len(picture)))
                self.end_headers()
                self.wfile.write(picture)
                return
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                while True:
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n%b\r\n" % get_picture())
                    time.sleep(0.02)

    return serve_http(PictureHandler)


@contextmanager
def serve_rtsp_frames(clip, algorithm=None, get_timestamp=lambda index: index / 25, burst_size=1):
    """Serve `clip` as H.264 over RTSP at 25 frames a second, `burst_size` frames at a time, and yield its URL."""
    data = run_ffmpeg("-i", clip, "-c", "copy", clip.with_suffix(".h264")).read_bytes()
    units = [unit.rstrip(b"\0") for unit in data.split(b"\0\0\1")[1:]]
    parameter_sets = b",".join(base64.b64encode(unit) for unit in units[:4] if unit[0] & 31 in (7, 8)).decode()
    description = (
        "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
        f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={parameter_sets}\r\na=control:track\r\n"
    )

    class RtspHandler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                while request := self.request.recv(4096).decode():
                    self.answer_request(request)

        def answer_request(self, request):
            method = request.split()[0]
            sequence_header = re.search(r"CSeq: \d+\r\n", request)[0]
            if algorithm and not is_authorized(request, method, algorithm):
                challenge = f"WWW-Authenticate: {format_challenge(algorithm)}\r\n"
                self.request.sendall(f"RTSP/1.0 401 Unauthorized\r\n{sequence_header}{challenge}\r\n".encode())
                return
            body = description if method == "DESCRIBE" else ""
            headers = "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" * (method == "SETUP")
            headers += f"{sequence_header}Content-Length: {len(body)}\r\n"
            self.request.sendall(f"RTSP/1.0 200 OK\r\n{headers}\r\n{body}".encode())
            if method == "PLAY":
                self.send_frames()

        def send_frames(self):
            start_s = time.monotonic()
            for index, unit in enumerate(unit for unit in units if unit[0] & 31 in (1, 5)):
                time.sleep(max(0, start_s + (index - index % burst_size) / 25 - time.monotonic()))
                ticks = round((20_000 + get_timestamp(index)) * 90_000) % 2**32
                packet = struct.pack(">BBHII", 128, 128 + 96, index, ticks, 1) + unit
                self.request.sendall(b"$\0" + struct.pack(">H", len(packet)) + packet)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RtspHandler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"rtsp://admin:{PASSWORD}@127.0.0.1:{server.server_address[1]}/live"
        finally:
            server.shutdown()


def cycle_pictures(jpegs):
    indices = count()
    return lambda: jpegs[next(indices) % len(jpegs)]


@pytest.mark.parametrize(("path", "algorithms"), [("snap.jpg", ()), ("cgi?a=1", ["MD5"]), ("picture", ["SHA-256"])])
def test_snapshot_url_is_polled_in_one_session(path, algorithms, jpegs):
    with (
        serve_pictures(cycle_pictures(jpegs), algorithms) as address,
        edge.open_source(f"http://admin:{PASSWORD}@{address}/{path}", frame_rate=50) as source,
    ):
        assert len(read_frames(source, 4)) == 4
        assert source.get_stats().disconnect_count == 0


def test_unchanged_snapshot_is_rarely_repeated(jpegs, monkeypatch):
    monkeypatch.setattr(snapshot, "REPEAT_INTERVAL_S", 0.15)
    with (
        serve_pictures(lambda: jpegs[0]) as address,
        edge.open_source(f"http://{address}/picture", frame_rate=100) as source,
    ):
        read_frames(source, 4)
        stats = source.get_stats()
    assert stats.duration_s / stats.frame_count > 0.05


@pytest.mark.parametrize(("picture", "cause"), [(b"", "503"), (b"<html>", "not a JPEG")])
def test_snapshot_failure_names_its_cause(picture, cause, jpegs):
    pictures = iter(jpegs[:4])
    with serve_pictures(lambda: next(pictures, picture)) as address:
        assert cause in wait_for_failure(edge.open_source(f"http://{address}/picture", frame_rate=100)).problem


@pytest.mark.parametrize("key", ["ca_file", "certificate_sha256"])
def test_snapshot_url_is_polled_over_tls(key, jpegs, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "REPEAT_INTERVAL_S", 0)
    (tmp_path / "snap.jpg").write_bytes(jpegs[0])
    certificate = issue_certificate(tmp_path, "camera", "/CN=camera", "subjectAltName=IP:127.0.0.1")
    trust = {key: certificate.path if key == "ca_file" else certificate.fingerprint}
    with (
        serve_https(tmp_path, certificate) as camera,
        edge.open_source(f"https://{CREDENTIALS}@{camera.address}/snap.jpg", frame_rate=50, **trust) as source,
    ):
        assert len(read_frames(source, 3, timeout_s=10)) == 3, source.get_stats().problem


@pytest.mark.parametrize("algorithms", [["SHA-256"], ["SHA-512"], ["MD5", "SHA-256"], ["SHA-256", "MD5"]], ids="+".join)
def test_http_camera_accepts_a_digest_login(algorithms, jpegs):
    logins = []
    with (
        serve_pictures(cycle_pictures(jpegs), algorithms, logins) as address,
        edge.open_source(f"http://admin:{PASSWORD}@{address}/video") as source,
    ):
        assert read_frames(source, 1, timeout_s=10), source.get_stats().problem
    assert all(login.startswith("Digest ") for login in logins)


@pytest.mark.parametrize("algorithm", ["SHA-256", "SHA-512"])
def test_rtsp_camera_accepts_a_digest_login(algorithm, small_clip):
    with serve_rtsp_frames(small_clip, algorithm, burst_size=100) as url, edge.open_source(url) as source:
        assert read_frames(source, 1, timeout_s=10), source.get_stats().problem


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256", "SHA-512"])
def test_wrong_password_is_sent_once_per_attempt(algorithm, jpegs):
    logins = []
    with serve_pictures(cycle_pictures(jpegs), [algorithm], logins) as address:
        stats = wait_for_failure(edge.open_source(f"http://admin:wrong@{address}/video"))
    assert "401" in stats.problem
    assert len(logins) <= stats.disconnect_count


def test_unsupported_digest_algorithm_is_named(jpegs):
    with serve_pictures(cycle_pictures(jpegs), ["SM3"]) as address:
        assert "'SM3'" in wait_for_failure(edge.open_source(f"http://admin:{PASSWORD}@{address}/video")).problem


def test_rtsp_outliers_leave_no_gap(small_clip):
    def get_timestamp(index):
        return index / 25 + {20: 9800, 30: -9800}.get(index, 0)

    with serve_rtsp_frames(small_clip, get_timestamp=get_timestamp) as url, edge.open_source(url) as source:
        source.skip_until(1.4)
        read_frames(source, 1)
        stats = source.get_stats()
    assert stats.duration_s == pytest.approx(stats.frame_count / 25, abs=0.1)


def test_frames_that_arrive_in_bursts_are_played_evenly(small_clip):
    def get_timestamp(index):
        return index // 20 * 0.8 + index % 20 * 0.002

    with (
        serve_rtsp_frames(small_clip, get_timestamp=get_timestamp, burst_size=20) as url,
        edge.open_source(url) as source,
    ):
        source.skip_until(2.4)
        times_s = [frame.time_s for frame in read_frames(source, 6, timeout_s=10)]
    assert len(times_s) == 6
    assert 0.03 < np.median(np.diff(times_s)) < 0.2
