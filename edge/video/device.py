"""V4L2 devices, such as USB cameras."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from edge.errors import SourceError
from edge.video.connection import describe_error

DEVICE_TIMEOUT_S = 5.0
"""How long a device may deliver no frame before it is reopened."""
POLL_INTERVAL_S = 0.005
DEVICE_MODES = (
    # Uncompressed video saturates USB 2 at a few frames a second. The driver selects the nearest size that it has.
    {"input_format": "mjpeg", "video_size": "1280x720"},
    {"video_size": "640x480"},
)
_DEMUXER_OPTIONS = {"fflags": "+nobuffer+4"}
"""4 is AVFMT_FLAG_NONBLOCK, which has no name as an option. A blocking read ignores FFmpeg's timeout.

`nobuffer` discards the packets that probing reads, which FFmpeg would otherwise release after the device is closed.
"""


def open_device(path: Path) -> InputContainer:
    """Open the V4L2 device at `path`, or raise `SourceError`. A symbolic link is resolved on every call."""
    if not path.exists():
        raise SourceError("no such file or device")
    for mode in DEVICE_MODES:
        try:
            return av.open(str(path), "r", "v4l2", mode | _DEMUXER_OPTIONS, timeout=DEVICE_TIMEOUT_S)
        except PermissionError:
            raise SourceError("permission denied; add this user to the video group") from None
        except av.FFmpegError as error:
            problem = describe_error(error)
            if isinstance(error, av.ExitError):
                break  # The mode was accepted, and the device has stalled.
    raise SourceError(f"cannot capture video: {problem}")


def is_device(container: InputContainer) -> bool:
    """Return whether `container` is from `open_device`, and must be read with `iter_device_packets`."""
    return "v4l2" in container.format.name


def iter_device_packets(container: InputContainer, stream: av.VideoStream) -> Iterator["av.Packet[av.VideoStream]"]:
    """Yield copies of the packets of `stream`. Raises `SourceError` if none arrives for `DEVICE_TIMEOUT_S`."""
    deadline_s = time.monotonic() + DEVICE_TIMEOUT_S
    while True:
        av_packet = _read_packet_copy(container, stream)
        if av_packet is not None:
            yield av_packet
            deadline_s = time.monotonic() + DEVICE_TIMEOUT_S
        elif time.monotonic() > deadline_s:
            raise SourceError(f"it delivered no frame in {DEVICE_TIMEOUT_S:g} s")
        else:
            time.sleep(POLL_INTERVAL_S)


def _read_packet_copy(container: InputContainer, stream: av.VideoStream) -> "av.Packet[av.VideoStream] | None":
    """The original, and any raw frame decoded from it, points into a driver buffer that closing unmaps."""
    try:
        original = next(container.demux(stream), None)
    except BlockingIOError:
        return None
    if original is None or not original.size:  # The driver marked the buffer as damaged.
        return None
    copy: av.Packet[Any] = av.Packet(original.size)
    copy.update(original)  # type: ignore[arg-type]
    copy.stream = stream
    copy.time_base = original.time_base
    copy.pts = original.pts
    copy.dts = original.dts
    copy.is_keyframe = original.is_keyframe
    return copy


def list_device_modes(path: Path) -> str:
    """Return the pixel formats and sizes of the V4L2 device at `path` as one line, or "" if it captures no video."""
    # FFmpeg lists the modes only in its log.
    log_level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    with av.logging.Capture() as log_records, suppress(av.FFmpegError):
        av.open(str(path), "r", "v4l2", {"list_formats": "all"}).close()
    av.logging.set_level(log_level)
    log_text = "".join(message for _, _, message in log_records)
    if "Permission denied" in log_text:
        return "its modes cannot be read"
    modes = re.findall(r"^(?:Raw|Compressed) *: +(\S+) :.*: (.*)$", log_text, re.M)
    return "; ".join(f"{pixel_format} {sizes}" for pixel_format, sizes in modes)
