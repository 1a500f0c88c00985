"""Detection of a camera whose view is black, covered or frozen."""

import zlib
from collections import OrderedDict
from dataclasses import replace
from typing import Literal

import cv2
import numpy as np

from edge.core.types import UInt8Array
from edge.video.frame import Frame, FrameScaler

TamperCondition = Literal["black", "covered", "frozen"]

CHECK_INTERVAL_S = 0.5
CHECK_SIZE_WH = (160, 90)
NO_DETAIL_TIMEOUT_S = 5.0
FROZEN_TIMEOUT_S = 45.0
"""A camera that saves bandwidth repeats a static view exactly from one keyframe to the next, for up to 30 s."""
MAX_BLACK_LEVEL = 30
MIN_EDGE_GRADIENT = 5
MIN_EDGE_RATIO = 0.003
"""A usable view, even of a bare lawn, has a gradient of `MIN_EDGE_GRADIENT` levels in this ratio of its pixels."""
CAPTION_ROW_COUNT = 10
"""Cameras overlay their name and the time at the top or the bottom, even when covered."""
MIN_CHANGE_LEVEL = 12
MAX_CHECKSUM_COUNT = 2000


class TamperDetector:
    """Classifies the view of one live camera."""

    def __init__(self) -> None:
        self.condition: TamperCondition | None = None
        """None while the view is usable."""
        self._scaler = FrameScaler()
        self._last_check_s = 0.0
        self._last_detail_s = 0.0
        self._last_change_s = 0.0
        self._reference_image: UInt8Array | None = None
        self._checksums: OrderedDict[int, None] = OrderedDict()

    def update(self, frame: Frame) -> None:
        """Update `condition` with the next `frame`."""
        if self._record_checksum(frame):
            self._last_change_s = frame.time_s
        if frame.time_s - self._last_check_s < CHECK_INTERVAL_S:
            return
        self._last_check_s = frame.time_s
        # The border of a privacy mask would count as detail. The unmasked image is never stored or shown.
        image = cv2.GaussianBlur(self._scaler.to_gray(replace(frame, masks=()), CHECK_SIZE_WH), (3, 3), 0)
        if self._reference_image is None or cv2.absdiff(image, self._reference_image).max() > MIN_CHANGE_LEVEL:
            self._reference_image = image  # type: ignore[assignment]
            self._last_change_s = frame.time_s
        view = image[CAPTION_ROW_COUNT:-CAPTION_ROW_COUNT].astype(np.int16)
        gradients = np.maximum(np.abs(view[2:, 2:] - view[2:, :-2]), np.abs(view[2:, 2:] - view[:-2, 2:]))
        if (gradients >= MIN_EDGE_GRADIENT).mean() >= MIN_EDGE_RATIO:
            self._last_detail_s = frame.time_s
        if frame.time_s - self._last_detail_s >= NO_DETAIL_TIMEOUT_S:
            self.condition = "black" if np.median(view) < MAX_BLACK_LEVEL else "covered"
        else:
            self.condition = "frozen" if frame.time_s - self._last_change_s >= FROZEN_TIMEOUT_S else None

    def _record_checksum(self, frame: Frame) -> bool:
        """Return whether `frame` differs from every recent frame.

        Sensor noise never repeats, whereas an encoder that is fed one image cycles through a few outputs.
        """
        plane = frame.av_frame.planes[0]
        row_bytes = abs(plane.line_size)
        rows = np.frombuffer(plane, np.uint8, plane.height * row_bytes).reshape(-1, row_bytes)  # type: ignore[call-overload]
        checksum = zlib.crc32(rows[:: max(1, plane.height // 32), : plane.width].tobytes())
        is_new = checksum not in self._checksums
        self._checksums[checksum] = None
        if len(self._checksums) > MAX_CHECKSUM_COUNT:
            self._checksums.popitem(last=False)
        return is_new
