"""A timestamped frame, and its conversion to an upright BGR or gray image of any size."""

from dataclasses import dataclass
from typing import cast

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from edge.config.site import Polygon
from edge.core.geometry import apply_privacy_masks
from edge.core.types import Size, UInt8Array
from edge.errors import SourceError, UsageError

MAX_SIDE_PX = 8192
MAX_PIXELS = 8192 * 4320


def validate_frame_size(width: int, height: int) -> None:
    """Raise `SourceError` if a frame of `width` x `height` pixels exceeds 8K."""
    if max(width, height) > MAX_SIDE_PX or width * height > MAX_PIXELS:
        raise SourceError(f"frames of {width}x{height} are over the 8K limit (8192x4320); scale them down")


@dataclass(frozen=True)
class Frame:
    """A decoded frame in its native pixel format. Color conversion is deferred to `FrameScaler`."""

    av_frame: av.VideoFrame
    time_s: float
    quarter_turns: int = 0
    """Counter-clockwise quarter turns that make the frame upright."""
    pixel_aspect: float = 1.0
    """Width over height of a stored pixel. Recorders often store a wide view at half its width."""
    unix_s: float | None = None
    """Arrival time of a live frame. It only labels events: the wall clock may jump, so durations use `time_s`."""
    arrived_s: float | None = None
    """Arrival time of a live frame on the monotonic clock."""
    masks: tuple[Polygon, ...] = ()
    """Privacy masks. `FrameScaler` applies them, so they cover every image that is analysed, saved or shown."""

    @classmethod
    def from_bgr(cls, image_bgr: UInt8Array, time_s: float) -> "Frame":
        """Copy `image_bgr` (uint8, height x width x 3) into a frame with the timestamp `time_s`."""
        image_bgr = np.asarray(image_bgr)
        if image_bgr.dtype != np.uint8 or image_bgr.shape[2:] != (3,) or image_bgr.size == 0:
            raise UsageError(f"a frame must be uint8, height x width x 3; got {image_bgr.dtype} {image_bgr.shape}")
        if not np.isfinite(time_s):
            raise UsageError(f"a frame's time must be a number of seconds; got {time_s}")
        validate_frame_size(image_bgr.shape[1], image_bgr.shape[0])
        return cls(av.VideoFrame.from_numpy_buffer(image_bgr.copy(), format="bgr24"), float(time_s))

    @property
    def size_wh(self) -> Size:
        """Size of the upright frame, in the source pixels in which boxes are reported."""
        width, height = self.av_frame.width, self.av_frame.height
        return (height, width) if self.quarter_turns % 2 else (width, height)

    @property
    def aspect_ratio(self) -> float:
        """Width over height of the upright frame, as it is displayed."""
        stored_ratio = self.av_frame.width * self.pixel_aspect / self.av_frame.height
        return 1 / stored_ratio if self.quarter_turns % 2 else stored_ratio

    def fit_size(self, limit_wh: Size) -> Size:
        """Return the largest size within `limit_wh` that has the frame's display aspect ratio."""
        aspect_ratio = self.aspect_ratio
        height = min(limit_wh[1], limit_wh[0] / aspect_ratio)
        return max(2, round(height * aspect_ratio)), max(2, round(height))


class FrameScaler:
    """Converts pixel format and size in one pass.

    Keep one per thread and per output format and size, because creating the swscale context is the slow step.
    """

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def to_bgr(self, frame: Frame, size_wh: Size) -> UInt8Array:
        """Return `frame` as an upright BGR image of `size_wh`, with its privacy masks applied."""
        return self._convert_frame(frame, size_wh, "bgr24")

    def to_gray(self, frame: Frame, size_wh: Size) -> UInt8Array:
        """Return `frame` as an upright, masked gray image of `size_wh`. Takes half the time of `to_bgr`."""
        return self._convert_frame(frame, size_wh, "gray")

    def _convert_frame(self, frame: Frame, size_wh: Size, pixel_format: str) -> UInt8Array:
        width, height = size_wh[::-1] if frame.quarter_turns % 2 else size_wh
        scaled_frame = self._reformatter.reformat(
            frame.av_frame, width, height, pixel_format, interpolation=Interpolation.AREA, threads=1
        )
        image = cast(UInt8Array, scaled_frame.to_ndarray())
        if frame.quarter_turns:
            image = np.rot90(image, frame.quarter_turns)
        image = np.ascontiguousarray(image)
        return apply_privacy_masks(image, frame.masks) if frame.masks else image
