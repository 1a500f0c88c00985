"""A heatmap of the false positives in a camera's view."""

from typing import cast

import cv2
import numpy as np

from edge.core.types import Float32Array, UInt8Array
from edge.outputs.annotator import BACKGROUND_BGR, FONT, TEXT_BGR
from edge.video.frame import Frame, FrameScaler

MAX_SIZE_WH = (1280, 1280)
CAPTION_HEIGHT_PX = 40
MAX_OPACITY = 0.7


def draw_heatmap(frame: Frame, heat: Float32Array) -> UInt8Array:
    """Return a BGR image of `frame` in gray, overlaid with `heat`, a non-negative 2D grid of any size."""
    size_wh = frame.fit_size(MAX_SIZE_WH)
    background = cv2.cvtColor(FrameScaler().to_bgr(frame, size_wh), cv2.COLOR_BGR2GRAY)[..., None]
    intensity = cv2.resize(cv2.GaussianBlur(heat, (0, 0), 1), size_wh) / max(float(heat.max()), 1e-9)
    colors = cv2.applyColorMap((255 - 255 * intensity).astype(np.uint8), cv2.COLORMAP_AUTUMN)
    alpha = MAX_OPACITY * np.sqrt(intensity)[..., None]
    overlay = (background * (1 - alpha) + colors * alpha).astype(np.uint8)
    image = cv2.copyMakeBorder(overlay, 0, CAPTION_HEIGHT_PX, 0, 0, cv2.BORDER_CONSTANT, value=BACKGROUND_BGR)
    caption = "False scores come from the coloured areas, most from the red" if heat.any() else "No suspicious boxes"
    cv2.putText(image, caption, (10, len(image) - 13), FONT, 0.65, TEXT_BGR, 1, cv2.LINE_AA)
    return cast(UInt8Array, image)
