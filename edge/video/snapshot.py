"""Cameras that offer only a URL of their current picture. Polling turns it into an MJPEG stream."""

import base64
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import unquote, urlsplit

import av
import httpx
from av.container import InputContainer

from edge.errors import SourceError
from edge.utils.urls import StreamUrl
from edge.video.connection import TIMEOUT_S, describe_error, open_tunnel
from edge.video.digest import DigestChallenge, select_challenge
from edge.video.tls import TlsPolicy

DEFAULT_POLL_RATE_HZ = 10.0
REPEAT_INTERVAL_S = 1.0
"""An unchanged picture is passed on only this often: the camera stays online, and its frame rate is not overstated."""
MAX_SNAPSHOT_BYTES = 32_000_000
MAX_FAILURE_COUNT = 3
"""Consecutive responses without a picture that end the session. A busy camera answers some requests with an error."""
_JPEG_START = b"\xff\xd8"


class _NoPictureError(SourceError):
    """The camera answered, but not with a JPEG."""


@contextmanager
def open_snapshots(url: StreamUrl, tls_policy: TlsPolicy, rate_hz: float | None) -> Iterator[InputContainer]:
    """Yield a container of the pictures at `url`, polled `rate_hz` times a second. Raises `SourceError` on failure."""
    with ExitStack() as resources:
        reader = _SnapshotReader(url, tls_policy, rate_hz or DEFAULT_POLL_RATE_HZ, resources)
        try:
            with av.open(reader, "r", "mpjpeg", {"probesize": "32", "fpsprobesize": "0"}) as container:
                yield container
        except av.FFmpegError:
            if not reader.problem:
                raise
        if reader.problem:
            raise SourceError(reader.problem)


class _SnapshotReader:
    """A file object of multipart JPEG for FFmpeg. It ends at the first failure, which `problem` then describes."""

    def __init__(self, url: StreamUrl, tls_policy: TlsPolicy, rate_hz: float, resources: ExitStack) -> None:
        self.problem = ""
        parts = urlsplit(url.url)
        self._user = unquote(parts.username or "")
        self._password = unquote(parts.password or "")
        self._tunnel = None
        if parts.scheme == "https" and tls_policy.fingerprints:
            self._tunnel, url = open_tunnel(url, tls_policy, resources)
        self._url = httpx.URL(url.url).copy_with(userinfo=b"")
        self._client = resources.enter_context(
            httpx.Client(
                headers={"Cache-Control": "no-cache", "Accept-Encoding": "identity"},
                verify=tls_policy.verifying_context,
                timeout=TIMEOUT_S,
                follow_redirects=True,
                trust_env=False,
            )
        )
        self._challenge: DigestChallenge | None = None
        self._needs_authorization = False
        self._parts = self._iter_parts(1 / rate_hz)
        self._unread = b""

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes. Blocks until the next picture if none are left."""
        self._unread = self._unread or next(self._parts, b"")
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def _iter_parts(self, interval_s: float) -> Iterator[bytes]:
        previous_jpeg = b""
        previous_s = -math.inf
        poll_s = -math.inf
        failure_count = 0
        while not self.problem:
            poll_s = max(poll_s + interval_s, time.monotonic())
            time.sleep(max(0, poll_s - time.monotonic()))
            try:
                jpeg = self._fetch_picture()
            except SourceError as error:
                failure_count += 1
                if failure_count >= MAX_FAILURE_COUNT or not isinstance(error, _NoPictureError):
                    self.problem = str(error)
                continue
            failure_count = 0
            if jpeg != previous_jpeg or poll_s - previous_s >= REPEAT_INTERVAL_S:
                previous_jpeg, previous_s = jpeg, poll_s
                yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)

    def _fetch_picture(self) -> bytes:
        try:
            response, body = self._send_request()
            if response.status_code == httpx.codes.UNAUTHORIZED:  # The first request, or the nonce has expired.
                self._challenge = select_challenge(response.headers.get_list("WWW-Authenticate"))
                self._needs_authorization = True
                response, body = self._send_request()
        except httpx.TimeoutException:
            raise SourceError("timed out") from None
        except httpx.HTTPError as error:  # Its text may contain the URL.
            cause = self._tunnel.error if self._tunnel else None
            problem = describe_error(cause) if isinstance(cause, OSError) else cause or type(error).__name__
            raise SourceError(f"cannot fetch the snapshot: {problem}") from None
        if not response.is_success:
            error_class = SourceError if response.status_code == httpx.codes.UNAUTHORIZED else _NoPictureError
            raise error_class(f"Server returned {response.status_code} {response.reason_phrase}")
        if not body.startswith(_JPEG_START):
            raise _NoPictureError("the snapshot is not a JPEG; use the camera's JPEG, MJPEG or RTSP URL")
        return body

    def _send_request(self) -> tuple[httpx.Response, bytes]:
        headers = {}
        if self._challenge:
            uri = self._url.raw_path.decode()
            authorization = self._challenge.build_authorization("GET", uri, self._user, self._password)
            headers[b"Authorization"] = authorization.encode()
        elif self._needs_authorization:
            headers[b"Authorization"] = b"Basic " + base64.b64encode(f"{self._user}:{self._password}".encode())
        deadline_s = time.monotonic() + TIMEOUT_S
        body = bytearray()
        with self._client.stream("GET", self._url, headers=headers) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_SNAPSHOT_BYTES:
                    raise SourceError(f"the snapshot is over the limit of {MAX_SNAPSHOT_BYTES // 10**6} MB")
                if time.monotonic() > deadline_s:
                    raise SourceError("timed out")
        return response, bytes(body)
