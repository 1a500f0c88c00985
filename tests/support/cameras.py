"""MJPEG and RTSP cameras on the loopback interface."""

import base64
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256

import cv2

from tests.support.processes import require_program, start_process, wait_until
from tests.support.servers import QuietHandler, is_listening, serve_http

MJPEG_FRAME_RATE = 25


def encode_jpeg_frames(clip):
    capture = cv2.VideoCapture(str(clip))
    jpegs = []
    while (image := capture.read()[1]) is not None:
        jpegs.append(cv2.imencode(".jpg", image)[1].tobytes())
    return jpegs


def serve_mjpeg(clip, stride=1, credentials=None, silence_s=0, repeat_count=1):
    """Serve `clip` as MJPEG over HTTP, and yield `127.0.0.1:PORT`.

    Each connection receives every `stride`-th frame of `repeat_count` passes in real time, then nothing for
    `silence_s`, and is closed.
    With `credentials` (`user:password`), a request without that Basic authorization gets status 401.
    """
    jpegs = encode_jpeg_frames(clip) * repeat_count
    authorization = credentials and f"Basic {base64.b64encode(credentials.encode()).decode()}"

    class MjpegHandler(QuietHandler):
        def do_GET(self):
            is_authorized = not credentials or self.headers["Authorization"] == authorization
            self.send_response(200 if is_authorized else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                if is_authorized:
                    self.send_frames()
                time.sleep(silence_s)

        def send_frames(self):
            start_s = time.monotonic()
            for index in range(0, len(jpegs), stride):
                time.sleep(max(0, start_s + index / MJPEG_FRAME_RATE - time.monotonic()))
                header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpegs[index])}\r\n\r\n"
                self.wfile.write(header.encode() + jpegs[index] + b"\r\n")

    return serve_http(MjpegHandler)


@contextmanager
def start_rtsp_server(directory, port, password):
    """Run MediaMTX on `port`. The user `admin` may read with `password`, and anyone may publish."""
    # MediaMTX accepts a password with arbitrary punctuation only as a hash.
    digest = base64.b64encode(sha256(password.encode()).digest()).decode()
    (directory / "mediamtx.yml").write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\nrtmp: no\nhls: no\nwebrtc: no\nsrt: no\n"
        "authInternalUsers:\n- {user: any, permissions: [{action: publish}]}\n"
        f"- {{user: admin, pass: 'sha256:{digest}', permissions: [{{action: read}}]}}\npaths: {{all_others: }}\n"
    )
    with start_process(require_program("mediamtx"), cwd=directory, stdout=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port))
        yield


def publish_clip(clip, port, path):
    """Publish `clip` in a loop to `path` on the RTSP server at `port`."""
    options = ["-re", "-stream_loop", -1, "-i", clip, "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp"]
    url = f"rtsp://127.0.0.1:{port}/{path}"
    return start_process(require_program("ffmpeg"), "-v", "fatal", "-nostdin", *options, url)


@contextmanager
def serve_rtsp(clip, directory, port, password, **other_clips):
    """Serve `clip` at the RTSP path /live, and each of `other_clips` at the path of its keyword."""
    with start_rtsp_server(directory, port, password), ExitStack() as publishers:
        for path, published_clip in {**other_clips, "live": clip}.items():
            publishers.enter_context(publish_clip(published_clip, port, path))
        yield
