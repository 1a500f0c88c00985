"""Serrano, Deniz and Bueno, MediaEval 2013: sudden motion blurs a frame, which leaves an ellipse in its spectrum."""

from functools import cache
from typing import Any, cast

import numpy as np
from scipy import fft, sparse

from edge.baselines.features import FeatureExtractor, Instance, quantize_to_uint8
from edge.baselines.windows import Window
from edge.core.types import Float32Array, UInt8Array
from edge.preprocessing.motion_history import convert_to_gray

SIDE_PX = 128
ANGLE_COUNT = 36
BIN_COUNT = 12
NOISE_POWER = 30 * SIDE_PX**2
"""Added to every spectrum. Without it, frequencies that have no power would dominate the ratio of two spectra."""
KURTOSIS_RANGE = (2.0, 16.0)
LOG_DEVIATION_RANGE = (-4.7, -0.7)
"""The histogram range of log10(|mean ratio - 1|)."""


def compute_power_spectra(grays: UInt8Array) -> Float32Array:
    """Return the power spectrum of each image in `grays` under a Hann window, with frequency 0 in the centre."""
    hann_window = np.outer(np.hanning(SIDE_PX), np.hanning(SIDE_PX)).astype(np.float32)
    images = grays.astype(np.float32)
    spectra = fft.fft2((images - images.mean(axis=(1, 2), keepdims=True)) * hann_window)
    return cast(Float32Array, fft.fftshift(np.abs(spectra) ** 2, axes=(1, 2)) + np.float32(NOISE_POWER))


def compute_radon_transform(images: Float32Array) -> Float32Array:
    """Return the projections of `images`, as images x angles x offsets. Angle 0 sums along the columns."""
    projections = _build_projection_matrix() @ images.reshape(len(images), -1).T
    return cast(Float32Array, projections.T.reshape(-1, ANGLE_COUNT, SIDE_PX))


def measure_ellipses(ratios: Float32Array) -> tuple[Float32Array, Float32Array]:
    """For each spectral ratio, return the maximum projection per angle, normalized to 1, and that curve's kurtosis."""
    peaks = compute_radon_transform(ratios).max(axis=2)
    peaks /= peaks.max(axis=1, keepdims=True)
    centered = peaks - peaks.mean(axis=1, keepdims=True)
    kurtoses = (centered**4).mean(axis=1) / np.maximum((centered**2).mean(axis=1) ** 2, 1e-20)
    return peaks, cast(Float32Array, kurtoses)


class RadonExtractor(FeatureExtractor):
    """One plane of four histograms. They are cumulative, so that adjacent bins are close in feature space."""

    shape = (1, 4, BIN_COUNT)

    def extract_instances(self, window: Window) -> list[Instance]:
        grays = [convert_to_gray(window.resize_image(index, (SIDE_PX, SIDE_PX))) for index in range(len(window))]
        spectra = compute_power_spectra(np.array(grays))
        histograms = []
        for ratios in (spectra[1:] / spectra[:-1], spectra[:-1] / spectra[1:]):  # Acceleration, then deceleration.
            _, kurtoses = measure_ellipses(ratios)
            log_deviations = np.log10(np.abs(ratios.mean(axis=(1, 2)) - 1) + 1e-6)
            for values, value_range in ((kurtoses, KURTOSIS_RANGE), (log_deviations, LOG_DEVIATION_RANGE)):
                counts, _ = np.histogram(values.clip(*value_range), BIN_COUNT, value_range)
                histograms.append(counts.cumsum() / len(values))
        return [Instance(quantize_to_uint8(np.array(histograms))[None])]


@cache
def _build_projection_matrix() -> Any:
    """Return the Radon transform of the inscribed disc as a sparse matrix; `skimage`'s takes 100 times as long."""
    center = SIDE_PX // 2
    rows, columns = np.nonzero(np.hypot(*(np.indices((SIDE_PX, SIDE_PX)) - center)) < center - 1)
    angles = np.radians(np.arange(ANGLE_COUNT) * 180 / ANGLE_COUNT)[:, None]
    offsets = (columns - center) * np.cos(angles) - (rows - center) * np.sin(angles) + center
    # Each pixel is split linearly between the two nearest offsets.
    lower_offsets = np.floor(offsets).astype(int)
    lower_bins = (lower_offsets + SIDE_PX * np.arange(ANGLE_COUNT)[:, None]).ravel()
    pixel_indices = np.tile(rows * SIDE_PX + columns, 2 * ANGLE_COUNT)
    weights = np.r_[(1 + lower_offsets - offsets).ravel(), (offsets - lower_offsets).ravel()].astype(np.float32)
    shape = (ANGLE_COUNT * SIDE_PX, SIDE_PX**2)
    return sparse.csr_matrix((weights, (np.r_[lower_bins, lower_bins + 1], pixel_indices)), shape)
