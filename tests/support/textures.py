"""A smooth random texture on which optical flow is well defined."""

import cv2
import numpy as np

TEXTURE_WH = (320, 192)
_NOISE = np.random.default_rng(0).random(TEXTURE_WH[::-1])
TEXTURE = cv2.normalize(cv2.GaussianBlur(_NOISE, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def draw_patch(left):
    """Return `TEXTURE` with a 60x70 patch whose left edge is at column `left`."""
    image = TEXTURE.copy()
    image[60:130, left : left + 60] = TEXTURE[:70, :60]
    return image
