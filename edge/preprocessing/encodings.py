"""Encodings of one motion step as three uint8 planes. Velocities are in frame heights per second."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from edge.core.types import EncodingName, Float32Array, UInt8Array

SATURATION_SPEED = 0.5
"""The speed at which the color wheel saturates. It is fixed, so that noise in a still scene stays white."""
HALF_RANGE_SPEED = 0.25
"""The speed that maps to half of the signed encoding's range."""
_SIGNED_VALUES = np.arange(256, dtype=np.float32) - 128
_COMPANDING_TABLE = np.round(128 + 127 * _SIGNED_VALUES / (np.abs(_SIGNED_VALUES) + 24) * 152 / 128).astype(np.uint8)
"""Amplifies small brightness differences."""


def smooth_image(gray: UInt8Array) -> UInt8Array:
    """Apply the 3x3 Gaussian filter of equation 3 to `gray`."""
    return cast(UInt8Array, cv2.GaussianBlur(gray, (3, 3), 0))


def render_color_wheel(velocity: Float32Array) -> UInt8Array:
    """Render `velocity` as RGB: hue is direction (red is right, cyan is left), saturation is speed, white is zero."""
    speed, angle = cv2.cartToPolar(velocity[..., 0], velocity[..., 1], angleInDegrees=True)
    hsv = cv2.merge([angle, np.minimum(speed / SATURATION_SPEED, 1), np.ones_like(speed)])
    return cast(UInt8Array, cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), alpha=255))


def compute_silhouette(flow_rgb: UInt8Array, earlier: UInt8Array, later: UInt8Array) -> UInt8Array:
    """Multiply `flow_rgb` by the inverted difference of the smoothed images `earlier` and `later` (equation 4)."""
    inverted_difference = cv2.cvtColor(255 - cv2.absdiff(earlier, later), cv2.COLOR_GRAY2RGB)
    return cast(UInt8Array, cv2.multiply(flow_rgb, inverted_difference, scale=1 / 255))


def _render_flow_image(velocity: Float32Array, reference: UInt8Array) -> UInt8Array:
    """Render the color wheel at the size of `reference`."""
    return cast(UInt8Array, cv2.resize(render_color_wheel(velocity), reference.shape[::-1]))


def _encode_flow(velocity: Float32Array, earlier: UInt8Array, later: UInt8Array) -> UInt8Array:
    return _render_flow_image(velocity, later).transpose(2, 0, 1)


def _encode_silhouette(velocity: Float32Array, earlier: UInt8Array, later: UInt8Array) -> UInt8Array:
    return compute_silhouette(_render_flow_image(velocity, later), earlier, later).transpose(2, 0, 1)


def _encode_signed(velocity: Float32Array, earlier: UInt8Array, later: UInt8Array) -> UInt8Array:
    """Keep the silhouette's components as separate signed planes: x velocity, y velocity, brightness difference."""
    planes = np.empty((3, *later.shape), np.uint8)
    quantized = cv2.convertScaleAbs(velocity / (np.abs(velocity) + HALF_RANGE_SPEED), alpha=127, beta=128)
    for plane, component in zip(planes[:2], cv2.split(quantized), strict=True):
        cv2.resize(component, later.shape[::-1], plane)
    cv2.LUT(cv2.addWeighted(later, 1, earlier, -1, 128), _COMPANDING_TABLE, planes[2])
    return planes


@dataclass(frozen=True)
class Encoding:
    encode: Callable[[Float32Array, UInt8Array, UInt8Array], UInt8Array]
    """Takes the velocity, and the earlier and the later smoothed image."""
    still_value: int
    """The value of every plane where nothing moves."""
    compensates_camera_motion: bool
    """Whether the median velocity is subtracted before encoding."""


ENCODINGS: dict[EncodingName, Encoding] = {
    "silhouette": Encoding(_encode_silhouette, still_value=255, compensates_camera_motion=False),
    "flow": Encoding(_encode_flow, still_value=255, compensates_camera_motion=False),
    "signed": Encoding(_encode_signed, still_value=128, compensates_camera_motion=True),
}
