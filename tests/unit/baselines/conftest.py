import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def create_texture():
    """A function that returns a square gray image of smoothed noise."""

    def create(side_px):
        noise = np.random.default_rng(0).uniform(0, 255, (side_px, side_px)).astype(np.float32)
        return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 0.9), None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)

    return create
