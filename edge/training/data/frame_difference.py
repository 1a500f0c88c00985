"""Frame differencing: which pixels changed between two images, and how many inside each box."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.types import Float32Array, UInt8Array
from edge.preprocessing.encodings import smooth_image

CHANGE_THRESHOLD = 7
"""In gray levels. Smaller differences are treated as noise."""


def compute_change_mask(earlier: UInt8Array, later: UInt8Array) -> NDArray[np.bool_]:
    """Return the mask of the pixels at which two grayscale images differ by more than `CHANGE_THRESHOLD`."""
    return cast(NDArray[np.bool_], cv2.absdiff(smooth_image(earlier), smooth_image(later)) > CHANGE_THRESHOLD)


def crop_box(image: NDArray[np.generic], xyxy: Float32Array) -> NDArray[np.generic]:
    """Return a view of `image` inside the box `xyxy`, of at least one pixel."""
    height, width = image.shape[:2]
    left = int(np.clip(xyxy[0], 0, width - 1))
    top = int(np.clip(xyxy[1], 0, height - 1))
    return image[top : max(top + 1, int(xyxy[3])), left : max(left + 1, int(xyxy[2]))]


def compute_motion_ratios(earlier: UInt8Array, later: UInt8Array, xyxy: Float32Array) -> Float32Array:
    """Return, for each box in `xyxy`, the ratio of its pixels that changed between two grayscale images."""
    change_mask = compute_change_mask(earlier, later)
    return np.array([np.mean(cast(Float32Array, crop_box(change_mask, box))) for box in xyxy], np.float32)
