import cv2
import numpy as np
import pytest
from scipy.stats import kurtosis
from skimage import transform

from edge.baselines.radon import NOISE_POWER, compute_power_spectra, compute_radon_transform, measure_ellipses


def create_motion_blur_kernel(angle_deg):
    """Return a normalized line of 10 pixels, drawn with 4 subpixel bits."""
    offset = np.array([np.cos(np.radians(angle_deg)), -np.sin(np.radians(angle_deg))]) * 5 * 16
    start, end = ((7 * 16 + side * offset).round().astype(int) for side in (-1, 1))
    kernel = cv2.line(np.zeros((15, 15), np.uint8), start, end, 255, 1, cv2.LINE_AA, 4)
    return kernel / kernel.sum()


def test_radon_transform_matches_skimage(create_texture):
    image = cv2.GaussianBlur(create_texture(128).astype(np.float32), (0, 0), 2)
    image[np.hypot(*(np.indices((128, 128)) - 64)) > 50] = 0
    image = cv2.GaussianBlur(image * np.linspace(0, 1, 128, dtype=np.float32), (0, 0), 2)
    expected = transform.radon(image, np.arange(36) * 5.0, preserve_range=True).T
    assert np.abs(compute_radon_transform(image[None])[0] - expected).mean() < 0.01 * expected.mean()


@pytest.mark.parametrize("angle_deg", [0, 30, 90, 135])
def test_motion_blur_gives_ellipse_at_its_angle(create_texture, angle_deg):
    sharp = create_texture(128)
    blurred = cv2.filter2D(sharp, -1, create_motion_blur_kernel(angle_deg))
    sharp_power, blurred_power = compute_power_spectra(np.array([sharp, blurred]))
    # At frequencies where the sharp image has no power either, the ratio is 1 and carries no information.
    ratio = blurred_power / sharp_power * (sharp_power > 2 * NOISE_POWER)
    (peaks,), (peak_kurtosis,) = measure_ellipses(ratio[None])
    assert abs((5 * peaks.argmax() - angle_deg + 90) % 180 - 90) <= 5
    assert peak_kurtosis == pytest.approx(kurtosis(peaks, fisher=False), rel=1e-3)
    assert peak_kurtosis > 3
