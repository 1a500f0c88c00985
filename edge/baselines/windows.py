"""Splits video into the short clips that the baseline methods were designed for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

import cv2
import numpy as np

from edge.core.types import Size, UInt8Array
from edge.preprocessing.encodings import smooth_image
from edge.preprocessing.motion_history import convert_to_gray, has_motion
from edge.preprocessing.sampler import FrameSampler, is_discontinuity
from edge.video.frame import Frame, FrameScaler

WINDOW_S = 3.0
"""The last window also takes the remainder, so a clip of up to twice this length is a single window."""
MIN_FRAME_COUNT = 5
MAX_RATE_HZ = 30
MAX_SIZE_WH = (320, 320)


@dataclass(frozen=True)
class Window:
    """Consecutive frames, scaled to fit `MAX_SIZE_WH`."""

    images_bgr: list[UInt8Array]
    times_s: list[float]
    source_wh: Size

    def __len__(self) -> int:
        return len(self.times_s)

    @property
    def is_still(self) -> bool:
        """Whether no frame differs from the one before it."""
        grays = (smooth_image(convert_to_gray(image)) for image in self.images_bgr)
        return not any(has_motion(*pair) for pair in pairwise(grays))

    def resize_image(self, index: int, size_wh: Size) -> UInt8Array:
        """Return image `index` at `size_wh`. As in the papers, the aspect ratio is not preserved."""
        return cast(UInt8Array, cv2.resize(self.images_bgr[index], size_wh, interpolation=cv2.INTER_AREA))

    def flip_horizontally(self) -> "Window":
        """Return a mirrored copy."""
        return replace(self, images_bgr=[cast(UInt8Array, cv2.flip(image, 1)) for image in self.images_bgr])


def iter_windows(frames: Iterable[Frame]) -> Iterator[Window]:
    """Split `frames` into windows that span no discontinuity. Those with under `MIN_FRAME_COUNT` frames are skipped."""
    return (window for window in _split_frames(frames) if len(window) >= MIN_FRAME_COUNT)


def _split_frames(frames: Iterable[Frame]) -> Iterator[Window]:
    sampler = FrameSampler(MAX_RATE_HZ)
    scaler = FrameScaler()
    pending = Window([], [], (0, 0))
    for frame in frames:
        if not sampler.accept_frame(frame.time_s):
            continue
        if not pending or is_discontinuity(pending.times_s[-1], frame.time_s, pending.source_wh, frame.size_wh):
            yield pending
            pending = Window([], [], frame.size_wh)
        elif frame.time_s - pending.times_s[0] >= 2 * WINDOW_S:
            split_index = int(np.searchsorted(pending.times_s, pending.times_s[0] + WINDOW_S - 1e-6))
            yield Window(pending.images_bgr[:split_index], pending.times_s[:split_index], pending.source_wh)
            pending = Window(pending.images_bgr[split_index:], pending.times_s[split_index:], pending.source_wh)
        pending.images_bgr.append(scaler.to_bgr(frame, frame.fit_size(MAX_SIZE_WH)).copy())
        pending.times_s.append(frame.time_s)
    yield pending
