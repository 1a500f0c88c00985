"""Random geometric and photometric transforms. They apply before optical flow, as a different camera would."""

from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from edge.core.geometry import compute_areas
from edge.core.types import Float32Array, Size, UInt8Array
from edge.preprocessing.letterbox import PADDING_VALUE
from edge.training.data.snippets import BoxLabels

MIN_KEPT_VISIBILITY = 0.05
MIN_CONFIDENT_VISIBILITY = 0.35
MIN_CONFIDENT_HEIGHT_PX = 9
UNIFORM_BYTE_STD = 74
"""The standard deviation of integers drawn uniformly from 0 to 255."""


@dataclass(frozen=True)
class AffineCrop:
    """A flipped, scaled, stretched and rotated crop of `size_wh` pixels."""

    matrix: Float32Array
    size_wh: Size

    @classmethod
    def sample(
        cls, rng: Generator, image_wh: Size, center_xy: Float32Array, scale: float, size_wh: Size
    ) -> "AffineCrop":
        """Draw a crop near `center_xy` of an image of `image_wh` pixels, with a scale factor near `scale`."""
        scale *= np.exp(rng.uniform(-0.45, 0.45))
        stretch = np.exp(rng.normal(0, 0.1))
        angle = rng.normal(0, 0.06)
        scales_xy = np.array([stretch * rng.choice([-1, 1]), 1 / stretch]) * scale
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scales_xy

        # The crop's center is clamped, so that little of the crop is padding.
        visible_wh = np.divide(size_wh, np.abs(scales_xy))
        image_center = np.divide(image_wh, 2)
        max_offset = np.abs(image_center - visible_wh / 2)
        jittered_center = center_xy + rng.uniform(-0.25, 0.25, 2) * visible_wh
        crop_center = np.clip(jittered_center, image_center - max_offset, image_center + max_offset)
        matrix = np.column_stack([linear, np.divide(size_wh, 2) - linear @ crop_center])
        return cls(matrix.astype(np.float32), size_wh)

    def warp_image(self, image: UInt8Array, offset_px: Float32Array) -> UInt8Array:
        """Return the crop of `image`, translated by `offset_px` (x, y)."""
        matrix = self.matrix.copy()
        matrix[:, 2] += offset_px
        return cast(UInt8Array, cv2.warpAffine(image, matrix, self.size_wh, borderValue=(PADDING_VALUE,) * 3))

    def warp_boxes(self, boxes: BoxLabels) -> BoxLabels:
        """Map `boxes` into the crop. Boxes that are small or mostly outside lose their confidence or are dropped."""
        linear = self.matrix[:, :2]
        centers = (boxes.xyxy[:, :2] + boxes.xyxy[:, 2:]) / 2 @ linear.T + self.matrix[:, 2]
        half_sizes = (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]) / 2 * np.linalg.norm(linear, axis=0)
        unclipped = np.hstack([centers - half_sizes, centers + half_sizes]).astype(np.float32)
        xyxy = np.clip(unclipped, 0, np.tile(self.size_wh, 2)).astype(np.float32)
        visibility = compute_areas(xyxy) / np.maximum(compute_areas(unclipped), 1)
        is_tall_enough = xyxy[:, 3] - xyxy[:, 1] > MIN_CONFIDENT_HEIGHT_PX
        is_confident = boxes.is_confident & (visibility > MIN_CONFIDENT_VISIBILITY) & is_tall_enough
        return replace(boxes, xyxy=xyxy, is_confident=is_confident)[visibility > MIN_KEPT_VISIBILITY]


class PhotometricTransform:
    """One random camera's tone curve, blur, noise and flicker. `allow_inversion` permits a negative image."""

    def __init__(self, rng: Generator, allow_inversion: bool) -> None:
        self._rng = rng
        curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.3))
        if allow_inversion and rng.random() < 0.3:
            curve = 1 - curve
        self._tone_curve = 255 * (0.5 + (curve - 0.5) * rng.uniform(0.45, 1.25) + rng.normal(0, 0.07))
        self._blur_sigma_px = rng.uniform(0.4, 1.1) if rng.random() < 0.3 else 0.0
        self._noise_std = rng.uniform(1, 7) if rng.random() < 0.35 else 0.0
        self._flicker_std = rng.uniform(0.01, 0.08) if rng.random() < 0.1 else 0.0

    def transform_image(self, image: UInt8Array) -> UInt8Array:
        """Apply the transform to `image`, with new flicker and noise on each call."""
        curve = self._tone_curve * (1 + self._rng.normal(0, self._flicker_std))
        output = cv2.LUT(image, curve.clip(0, 255).astype(np.uint8))
        if self._blur_sigma_px:
            output = cv2.GaussianBlur(output, (5, 5), self._blur_sigma_px)
        if self._noise_std:
            noise = self._rng.integers(0, 256, image.shape, np.uint8)
            noise_gain = self._noise_std / UNIFORM_BYTE_STD
            output = cv2.addWeighted(output, 1, noise, noise_gain, -127.5 * self._noise_std / UNIFORM_BYTE_STD)
        return cast(UInt8Array, output)


def jitter_color(rng: Generator, image_bgr: UInt8Array) -> UInt8Array:
    """Randomly permute the channels of `image_bgr` and scale its saturation, at times to 0 as under infrared light."""
    permutation = np.eye(3)[rng.permutation(3) if rng.random() < 0.3 else [0, 1, 2]]
    saturation = 0.0 if rng.random() < 0.2 else rng.uniform(0.5, 1.4)
    return cast(UInt8Array, cv2.transform(image_bgr, saturation * permutation + (1 - saturation) / 3))
