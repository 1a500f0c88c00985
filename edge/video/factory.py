"""Creation of a source from a path, a device number, a URL or a camera's config."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from av.container import InputContainer

from edge.config.loader import validate_model
from edge.config.secrets import expand_url_secrets
from edge.config.site import CameraConfig, SourceSettings, parse_certificate_fingerprint
from edge.errors import UsageError
from edge.utils.jetson import Board
from edge.utils.urls import StreamUrl, is_url, redact_url
from edge.video.connection import Connector, is_single_picture, open_repeated_file, open_stream
from edge.video.device import open_device
from edge.video.file import FileSource
from edge.video.gstreamer import open_csi_camera
from edge.video.live import LiveSource, PacketSource
from edge.video.source import Source
from edge.video.tls import TlsPolicy

logger = logging.getLogger(__name__)


def open_source(
    source: str | int | os.PathLike[str],
    *,
    name: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    certificate_sha256: str | Sequence[str] | None = None,
    aspect_ratio: str | float | None = None,
    rotation_degrees: int = 0,
    frame_rate: float | None = None,
    track_index: int | None = None,
) -> Source:
    """Open a video source. A file is opened at once; a device or a stream connects when it is iterated.

    Args:
        source: A video file, a device's path or number, `csi://N`, or a URL.
        name: The name for logs and events. Defaults to `source` without its credentials.
        ca_file: PEM file of the certificate authorities to trust instead of the system's.
        certificate_sha256: Fingerprint of a TLS certificate to trust, such as a self-signed one, or several.
        aspect_ratio: Width over height of the upright picture, such as "16:9", if the source's own is wrong.
        rotation_degrees: The clockwise turn that makes the picture upright.
        frame_rate: Frames a second of a raw stream without timestamps, or at which a snapshot URL is polled.
        track_index: The video track of a file, from 0. Defaults to the first, with a warning if there are more.

    Raises:
        SourceError: The file cannot be read as a video.
        UsageError: The URL or another argument is invalid.
    """
    location = str(source) if isinstance(source, int) else os.fspath(source)
    tls_policy = TlsPolicy(Path(ca_file) if ca_file else None, _parse_fingerprints(certificate_sha256 or ()))
    values = {"aspect_ratio": aspect_ratio, "rotation_degrees": rotation_degrees, "frame_rate": frame_rate}
    settings = validate_model(values, SourceSettings, redact_url(location))
    if is_url(location) or _get_device_path(location).is_char_device():
        connector = _create_connector(location, tls_policy, settings.frame_rate)
        return LiveSource(name or redact_url(location), connector, Board.detect().is_jetson, settings)
    return _open_track(location, name, settings, track_index)


def open_camera(camera: CameraConfig, config_directory: Path) -> Source:
    """Open the `source` of `camera`, with a relative path resolved against `config_directory`.

    A path that is not an existing file is treated as a device, and retried until it appears.
    """
    location = expand_url_secrets(camera.source).strip()
    if not is_url(location) and not location.isdecimal():
        location = str(config_directory / Path(location).expanduser())
        if Path(location).is_file():
            return _open_track(location, camera.name, camera.source_settings, None)
    connector = _create_camera_connector(camera, location, camera.source)
    use_hardware = camera.decoder == "auto" and Board.detect().is_jetson
    return LiveSource(camera.name, connector, use_hardware, camera.source_settings)


def open_recording_source(camera: CameraConfig) -> PacketSource | None:
    """Return the `record` stream of `camera`, not yet started, or None if it has none."""
    if not camera.record:
        return None
    connector = _create_camera_connector(camera, expand_url_secrets(camera.record), camera.record)
    return PacketSource(f"{camera.name} (recording)", connector)


def open_looped_file(path: Path, playlist_path: Path, repeat_count: int, name: str) -> Source:
    """Return a live source that plays `path` `repeat_count` times in real time. It writes `playlist_path`."""
    with FileSource(path) as file_source:
        duration_s = file_source.declared_duration_s or 1
    return LiveSource(name, partial(open_repeated_file, path, duration_s, playlist_path, repeat_count))


def _open_track(path: str, name: str | None, settings: SourceSettings, track_index: int | None) -> FileSource:
    source = FileSource(path, name, settings, track_index or 0)
    if track_index is None and source.track_count > 1:
        logger.warning("%s: only the first of %d video tracks is read; use edge-scan", source.name, source.track_count)
    return source


def _parse_fingerprints(fingerprints: str | Sequence[str]) -> tuple[str, ...]:
    texts = [fingerprints] if isinstance(fingerprints, str) else fingerprints
    try:
        return tuple(map(parse_certificate_fingerprint, texts))
    except ValueError as error:
        raise UsageError(f"certificate_sha256: {error}") from None


def _create_camera_connector(camera: CameraConfig, location: str, unexpanded_location: str) -> Connector:
    """Errors name `unexpanded_location`, so that they reveal no secret."""
    try:
        return _create_connector(location, TlsPolicy(camera.ca_file, camera.certificate_sha256), camera.frame_rate)
    except UsageError as error:
        raise UsageError(str(error).replace(redact_url(location), redact_url(unexpanded_location), 1)) from None


def _create_connector(location: str, tls_policy: TlsPolicy, poll_rate_hz: float | None) -> Connector:
    normalized_location = location.strip().lower()
    if normalized_location.startswith("csi://"):
        match = re.fullmatch(r"csi://(\d{1,2})/?", normalized_location)
        if not match:
            raise UsageError(f"{redact_url(location)}: expected the sensor's number, as in csi://0")
        return partial(open_csi_camera, int(match[1]))
    if is_url(location):
        return partial(_open_url, StreamUrl.parse(location), tls_policy, poll_rate_hz)
    return partial(open_device, _get_device_path(location))


@contextmanager
def _open_url(url: StreamUrl, tls_policy: TlsPolicy, poll_rate_hz: float | None) -> Iterator[InputContainer]:
    with open_stream(url, tls_policy) as container:
        if not url.url.startswith("http") or not is_single_picture(container):
            yield container
            return
    from edge.video.snapshot import open_snapshots  # Importing httpx would slow every command's start.

    with open_snapshots(url, tls_policy, poll_rate_hz) as container:
        yield container


def _get_device_path(location: str) -> Path:
    is_device_number = location.isdecimal() and not Path(location).is_file()
    return Path(f"/dev/video{location}" if is_device_number else location)
