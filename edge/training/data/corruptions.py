"""Simulated camera and stream faults: compression, repeated frames, cuts, flashes, noise, shake and packet loss."""

from collections.abc import Callable
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from edge.core.types import UInt8Array

SEVERE_CORRUPTION_PROBABILITY = 0.12
COMPRESSION_PROBABILITY = 0.2
REPEATED_FRAME_PROBABILITY = 0.05

Corruption = Callable[[Generator, list[UInt8Array], int], list[UInt8Array]]
"""Takes consecutive images and `start_index`, the first one affected. Some corruptions affect every image."""


def corrupt_images(rng: Generator, images: list[UInt8Array], is_fight: bool) -> list[UInt8Array]:
    """Apply random corruptions to the consecutive `images` of one sample.

    Only normal samples get severe corruptions, which could hide a fight and make its label wrong.
    """
    if not is_fight and len(images) > 1 and rng.random() < SEVERE_CORRUPTION_PROBABILITY:
        corruption = _SEVERE_CORRUPTIONS[rng.integers(len(_SEVERE_CORRUPTIONS))]
        images = corruption(rng, images, int(rng.integers(1, len(images))))
    if rng.random() < COMPRESSION_PROBABILITY:
        quality = int(rng.integers(20, 60))
        images = [_compress_image(image, quality) for image in images]
    if len(images) > 2 and rng.random() < REPEATED_FRAME_PROBABILITY:
        index = int(rng.integers(1, len(images) - 1))
        images = [*images[:index], images[index - 1], *images[index + 1 :]]
    return images


def _compress_image(image: UInt8Array, quality: int) -> UInt8Array:
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cast(UInt8Array, cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED))


def _adjust_brightness(image: UInt8Array, gain: float, offset: float) -> UInt8Array:
    return cast(UInt8Array, cv2.addWeighted(image, gain, image, 0, offset))


def _add_scene_cut(rng: Generator, images: list[UInt8Array], start_index: int) -> list[UInt8Array]:
    shift = rng.integers(20, 100, 2)
    return [*(np.roll(image[::-1, ::-1], shift, (0, 1)) for image in images[:start_index]), *images[start_index:]]


def _add_exposure_step(rng: Generator, images: list[UInt8Array], start_index: int) -> list[UInt8Array]:
    """Simulate a flash or a blackout, from which the exposure recovers."""
    log_gain = rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)
    decay = rng.uniform(0.5, 1.0)
    start_index = int(rng.choice([0, start_index]))
    affected = [
        _adjust_brightness(image, np.exp(log_gain * decay**step), 0) for step, image in enumerate(images[start_index:])
    ]
    return images[:start_index] + affected


def _add_flicker(rng: Generator, images: list[UInt8Array], start_index: int) -> list[UInt8Array]:
    amplitude = rng.uniform(0.1, 0.4)
    return [
        _adjust_brightness(image, np.exp(rng.normal(0, amplitude)), rng.normal(0, 40 * amplitude)) for image in images
    ]


def _add_low_light_noise(rng: Generator, images: list[UInt8Array], start_index: int) -> list[UInt8Array]:
    gain = rng.uniform(0.05, 0.6)
    grain_px = int(rng.choice([1, 2, 4]))
    noise_std = rng.uniform(5, 22)
    height, width = images[0].shape[:2]
    outputs = []
    for image in images:
        noise = cv2.resize(rng.normal(0, noise_std, (height // grain_px, width // grain_px)), (width, height))
        outputs.append((image * gain + 15 + noise).clip(0, 255).astype(np.uint8))
    return outputs


def _add_camera_shake(rng: Generator, images: list[UInt8Array], start_index: int) -> list[UInt8Array]:
    amplitude_px = rng.uniform(1.5, 6)
    height, width = images[0].shape[:2]
    outputs = []
    for image in images:
        angle_degrees = rng.normal(0, amplitude_px / 5)
        scale = 1 + rng.normal(0, amplitude_px / 500)
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle_degrees, scale)
        matrix[:, 2] = matrix[:, 2] + rng.normal(0, amplitude_px, 2)
        outputs.append(cast(UInt8Array, cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)))
    return outputs


def _add_packet_loss(rng: Generator, images: list[UInt8Array], start_index: int) -> list[UInt8Array]:
    """Replace random blocks with gray, or with displaced content."""
    block_px = int(rng.choice([4, 8, 16]))
    height, width = images[0].shape[:2]
    outputs = images[:start_index]
    for image in images[start_index:]:
        lost_blocks = (rng.random((height // block_px, width // block_px)) < rng.uniform(0.1, 0.7)).astype(np.uint8)
        mask = cv2.resize(lost_blocks, (width, height), interpolation=cv2.INTER_NEAREST).astype(bool)
        fill = np.roll(image, rng.integers(-12, 13, 2), (0, 1)) if rng.random() < 0.7 else 128
        outputs.append(np.where(mask, fill, image).astype(np.uint8))
    return outputs


_SEVERE_CORRUPTIONS: tuple[Corruption, ...] = (
    _add_scene_cut,
    _add_exposure_step,
    _add_flicker,
    _add_low_light_noise,
    _add_camera_shake,
    _add_packet_loss,
)
