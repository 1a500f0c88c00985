"""Distinguishes a clock jump from a pause in a recording, by whether motion continues across it."""

from collections.abc import Sequence
from itertools import pairwise

import av
import cv2
import numpy as np

from edge.video.frame import Frame, FrameScaler

COMPARISON_SIZE_WH = (160, 90)
MIN_GRAY_DIFFERENCE = 12
MIN_CHANGED_RATIO = 0.002
"""Fewer changed pixels are noise or an on-screen clock. A still scene looks the same after a pause of any length."""
MAX_CHANGE_FACTOR = 2.0


def is_motion_continuous(frames_before: Sequence[av.VideoFrame], frames_after: Sequence[av.VideoFrame]) -> bool:
    """Return whether both `frames_before` and `frames_after` show motion, and about as much lies between them."""
    if min(len(frames_before), len(frames_after)) < 2:
        return False
    scaler = FrameScaler()
    images = [scaler.to_gray(Frame(av_frame, 0), COMPARISON_SIZE_WH) for av_frame in (*frames_before, *frames_after)]
    changed_ratios = [float(np.mean(cv2.absdiff(*pair) > MIN_GRAY_DIFFERENCE)) for pair in pairwise(images)]
    gap_index = len(frames_before) - 1
    motion_ratio = min(max(changed_ratios[:gap_index]), max(changed_ratios[gap_index + 1 :]))
    return motion_ratio >= MIN_CHANGED_RATIO and changed_ratios[gap_index] <= MAX_CHANGE_FACTOR * motion_ratio
