"""Single attempts to open a file or a stream.

The text of an FFmpeg error contains the URL with its password, so only `describe_error` of it may leave this package.
"""

import errno
import os
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from edge.errors import SourceError
from edge.utils.urls import StreamUrl
from edge.video.digest import DigestTranslator
from edge.video.tls import TlsPolicy
from edge.video.tunnel import Tunnel

TIMEOUT_S = 10.0
_TLS_DEFAULT_PORTS = {"https": 443, "rtmps": 443, "rtsps": 322}
_DEFAULT_PORTS = {"http": 80, "rtsp": 554, **_TLS_DEFAULT_PORTS}
_STREAM_OPTIONS = {
    # UDP loses packets on a busy network, and the resulting artifacts look like motion.
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "1000000",
}
_PLAINTEXT_PROTOCOLS = "rtsp,rtmp,http,httpproxy,udp,tcp,rtp,crypto"
"""Without `file`, so that a playlist or a redirect from the camera cannot read local files."""
_TLS_PROTOCOLS = "rtsps,rtmps,https,tls"
_METADATA_ARGUMENTS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Before version 19, which removed the argument, PyAV refuses a container whose metadata is not UTF-8."""

Connector = Callable[[], AbstractContextManager[InputContainer]]
"""Makes one attempt to open a live source. It raises `SourceError` or `av.FFmpegError`."""


class _FormatRejectedError(SourceError):
    """The stream's format may be outside `format_whitelist`."""


class _LoginRejectedError(SourceError):
    """The password is wrong, or the server requires a digest algorithm that FFmpeg lacks."""


def describe_error(error: av.FFmpegError | OSError) -> str:
    """Return the cause of `error`, without the URL."""
    if isinstance(error, av.ExitError | TimeoutError):
        return "timed out"
    if isinstance(error, ssl.SSLError):
        return f"the TLS handshake failed: {error.reason}"
    return str(error.strerror)


def _open_container(location: str, **arguments: Any) -> InputContainer:
    return cast(InputContainer, av.open(location, "r", **arguments, **_METADATA_ARGUMENTS))


def open_file(path: Path) -> InputContainer:
    """Open the video file at `path`, or raise `SourceError`."""
    if not path.exists():
        raise SourceError("no such file or device")
    if path.is_dir():
        raise SourceError("is a directory; use edge-scan for directories")
    if path.is_file() and path.stat().st_size == 0:
        raise SourceError("the file is empty")
    try:
        # Without the prefix, FFmpeg reads the part of a name before a colon as a protocol.
        return _open_container(f"file:{path}")
    except OSError as error:
        raise SourceError(f"cannot be opened: {error.strerror}") from None
    except av.FFmpegError:
        raise SourceError("not a video, or truncated before its index") from None


def open_repeated_file(path: Path, duration_s: float, playlist_path: Path, repeat_count: int) -> InputContainer:
    """Open `repeat_count` copies of `path`, each of `duration_s`, as one recording. Writes `playlist_path`."""
    quoted_path = str(path).replace("'", r"'\''")
    playlist_path.write_bytes(os.fsencode(f"file '{quoted_path}'\nduration {duration_s}\n") * repeat_count)
    return av.open(f"file:{playlist_path}", "r", "concat", {"safe": "0"})


@contextmanager
def open_stream(url: StreamUrl, tls_policy: TlsPolicy) -> Iterator[InputContainer]:
    """Open `url`, or raise `SourceError`. Nothing is sent to a TLS server that `tls_policy` does not trust."""
    with ExitStack() as resources:
        container = None
        allow_hls = False
        translator = None
        while container is None:
            try:
                container = _open_url(url, tls_policy, resources, allow_hls, translator)
            except _FormatRejectedError:
                allow_hls = True
            except _LoginRejectedError:
                translator = DigestTranslator()
        with container:
            yield container


def is_single_picture(container: InputContainer) -> bool:
    """Return whether `container` holds one picture.

    This consumes up to two, because MJPEG without multipart headers has the same format name as one JPEG.
    """
    format_name = container.format.name
    if format_name not in ("image2", "mjpeg") and not format_name.endswith("_pipe"):
        return False
    pictures = []
    with suppress(av.EOFError):
        pictures += [bytes(av_packet) for av_packet in islice(container.demux(), 2)]
    # Some cameras pad the picture, and the padding is a packet too.
    return len(pictures) < 2 or pictures[0][:2] != pictures[1][:2]


def open_tunnel(
    url: StreamUrl, tls_policy: TlsPolicy, resources: ExitStack, translator: DigestTranslator | None = None
) -> tuple[Tunnel, StreamUrl]:
    """Return a tunnel to the server of `url`, which `resources` closes, and the plaintext URL that leads through it."""
    parts = urlsplit(url.url)
    host = parts.netloc.rpartition("@")[2]
    tunnel = resources.enter_context(closing(Tunnel(partial(_connect_to_server, url, tls_policy), host, translator)))
    credentials = parts.netloc.removesuffix(host)
    path = url.url.removeprefix(f"{parts.scheme}://{parts.netloc}")
    return tunnel, StreamUrl(url.name, f"{parts.scheme.removesuffix('s')}://{credentials}{tunnel.address}{path}")


def _connect_to_server(url: StreamUrl, tls_policy: TlsPolicy) -> socket.socket:
    parts = urlsplit(url.url)
    address = (parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme])
    if parts.scheme in _TLS_DEFAULT_PORTS:
        return tls_policy.open_connection(*address, TIMEOUT_S)
    return socket.create_connection(address, TIMEOUT_S)


def _open_url(
    url: StreamUrl, tls_policy: TlsPolicy, resources: ExitStack, allow_hls: bool, translator: DigestTranslator | None
) -> InputContainer:
    """FFmpeg does not apply its TLS options to HLS segments, so it is allowed either HLS or TLS, and never both."""
    # A plaintext URL needs the TLS options too, because it may redirect.
    options = _STREAM_OPTIONS | tls_policy.build_ffmpeg_options()
    if allow_hls:
        options["protocol_whitelist"] = _PLAINTEXT_PROTOCOLS
    else:
        options["protocol_whitelist"] = f"{_PLAINTEXT_PROTOCOLS},{_TLS_PROTOCOLS}"
        options["format_whitelist"] = ",".join(av.formats_available - {"hls"})

    parts = urlsplit(url.url)
    uses_tls = parts.scheme in _TLS_DEFAULT_PORTS
    ffmpeg_url = url
    tunnel = None
    if translator or (uses_tls and (tls_policy.fingerprints or allow_hls)):
        tunnel, ffmpeg_url = open_tunnel(url, tls_policy, resources, translator)
        # A value that is not a URL overrides $http_proxy, which would receive the tunnel's plaintext.
        options["http_proxy"] = "none"

    try:
        return _open_container(ffmpeg_url.url, options=options, timeout=TIMEOUT_S)
    except av.FFmpegError as error:
        error_class = SourceError
        if error.errno == errno.EINVAL and not allow_hls:
            error_class = _FormatRejectedError
        elif isinstance(error, av.HTTPUnauthorizedError) and not translator and _has_login(url):
            error_class = _LoginRejectedError
        cause = tunnel.error if tunnel else None
        if uses_tls and not tunnel and error.errno == errno.EIO:
            cause = _diagnose_tls_failure(url, tls_policy)
        problem = str(cause) if isinstance(cause, SourceError) else describe_error(cause or error)
    # Raised outside the handler, so that the FFmpeg error is not attached as its context.
    raise error_class(problem)


def _has_login(url: StreamUrl) -> bool:
    return url.url.startswith(("http", "rtsp")) and bool(urlsplit(url.url).username)


def _diagnose_tls_failure(url: StreamUrl, tls_policy: TlsPolicy) -> SourceError | OSError | None:
    """Repeat the handshake in Python, because FFmpeg reports every TLS failure as an input/output error."""
    try:
        _connect_to_server(url, tls_policy).close()
    except (SourceError, OSError) as cause:
        return cause
    return None
