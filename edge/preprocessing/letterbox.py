"""Letterboxing: a frame keeps its aspect ratio at the top left of a detector's input, and the rest is padded."""

from dataclasses import dataclass
from typing import cast

import cv2

from edge.core.types import Size, UInt8Array
from edge.video.frame import Frame, FrameScaler

PADDING_VALUE = 114


@dataclass(frozen=True)
class LetterboxedImage:
    image_bgr: UInt8Array
    content_wh: Size
    """The size of the region that the frame fills."""

    @classmethod
    def from_frame(cls, frame: Frame, size_wh: Size, scaler: FrameScaler) -> "LetterboxedImage":
        """Scale `frame` to fit within `size_wh`, and pad it to that size."""
        content_wh = frame.fit_size(size_wh)
        return cls(pad_image(scaler.to_bgr(frame, content_wh), size_wh), content_wh)


def pad_image(image: UInt8Array, size_wh: Size) -> UInt8Array:
    """Pad `image` to `size_wh` with `PADDING_VALUE`, at the bottom and on the right."""
    bottom_px = size_wh[1] - image.shape[0]
    right_px = size_wh[0] - image.shape[1]
    padded = cv2.copyMakeBorder(image, 0, bottom_px, 0, right_px, cv2.BORDER_CONSTANT, value=(PADDING_VALUE,) * 3)
    return cast(UInt8Array, padded)


def convert_to_rgb_planes(image_bgr: UInt8Array) -> UInt8Array:
    """Return a channels-first RGB view of `image_bgr`, which is the spatial detector's input layout."""
    return image_bgr.transpose(2, 0, 1)[::-1]
