"""Overlapping tiles of a wide or tall frame, which letterboxing alone would reduce to a fraction of the input."""

import math
from dataclasses import dataclass

import numpy as np

from edge.core.types import Box, Size
from edge.video.frame import Frame, FrameScaler

MAX_UNTILED_ASPECT_RATIO = 2.1
MIN_UNTILED_ASPECT_RATIO = 0.9
REFERENCE_ASPECT_RATIO = 16 / 9
"""A wide frame is read at the height of a frame with this aspect ratio."""
MIN_OVERLAP_RATIO = 0.5
"""The overlap of adjacent tiles, as a fraction of the input's height."""
MAX_TILE_COUNT = 8
"""A frame that would need more tiles is read at a lower resolution."""


@dataclass(frozen=True)
class TileLayout:
    canvas_wh: Size
    """The size to which the frame is scaled before it is cropped."""
    boxes: tuple[Box, ...]
    """The tiles, in canvas pixels."""

    @property
    def is_tall(self) -> bool:
        """Whether the tiles are stacked vertically, so that a person may be taller than a tile."""
        return self.canvas_wh[1] > self.canvas_wh[0]

    def crop_tiles(self, frame: Frame, scaler: FrameScaler) -> list[Frame]:
        """Return each tile of `frame`, with its privacy masks applied, as a frame with the same time."""
        canvas = scaler.to_bgr(frame, self.canvas_wh)
        return [Frame.from_bgr(canvas[top:bottom, left:right], frame.time_s) for left, top, right, bottom in self.boxes]


def plan_tiles(frame: Frame, input_wh: Size) -> TileLayout | None:
    """Return the tiles of `frame` for a network of `input_wh`, or None if its aspect ratio needs none."""
    aspect_ratio = frame.aspect_ratio
    if MIN_UNTILED_ASPECT_RATIO <= aspect_ratio <= MAX_UNTILED_ASPECT_RATIO:
        return None
    input_width, input_height = input_wh
    is_wide = aspect_ratio > 1
    tile_length = input_width if is_wide else input_height
    overlap = round(MIN_OVERLAP_RATIO * min(input_wh))
    max_length = MAX_TILE_COUNT * (tile_length - overlap) + overlap
    if is_wide:
        reference_height = min(input_height, round(input_width / REFERENCE_ASPECT_RATIO))
        width, height = frame.fit_size((max_length, reference_height))
    else:
        width, height = frame.fit_size((input_width, max_length))
    length = width if is_wide else height
    if length <= tile_length:
        return None
    tile_count = math.ceil((length - overlap) / (tile_length - overlap))
    starts = np.linspace(0, length - tile_length, tile_count).round().astype(int).tolist()
    boxes = tuple(
        (start, 0, start + tile_length, height) if is_wide else (0, start, width, start + tile_length)
        for start in starts
    )
    return TileLayout((width, height), boxes)
