"""Subpixel drawing and random colours."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge.core.types import UInt8Array
from edge.training.synthetic.projection import Float64Array

SUBPIXEL_BITS = 4


def convert_to_fixed_point(points_px: Float64Array) -> NDArray[np.int32]:
    """Convert `points_px` to OpenCV's subpixel format, in which pixel centres are integers."""
    return np.asarray((points_px - 0.5) * (1 << SUBPIXEL_BITS) + 0.5, np.int32)


def fill_polygon(image: UInt8Array, polygon: NDArray[np.int32], bgr: list[float]) -> None:
    """Draw the convex fixed-point `polygon` on `image` in the colour `bgr`, with anti-aliasing."""
    cv2.fillConvexPoly(image, polygon, bgr, cv2.LINE_AA, SUBPIXEL_BITS)


def sample_color(rng: Generator, low: float = 15, high: float = 225, saturation: float = 0.3) -> Float64Array:
    """Return a random, usually muted BGR colour with a gray level between `low` and `high`."""
    gray = rng.uniform(low, high)
    return np.clip(gray + (gray + 40) * saturation * rng.random() * rng.normal(size=3), 5, 245)
