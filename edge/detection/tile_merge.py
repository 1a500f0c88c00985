"""Merges the boxes of overlapping tiles into those of one frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.core.detections import Detections
from edge.core.types import Box, Size
from edge.detection.detector import NMS_IOU_THRESHOLD
from edge.preprocessing.tiling import TileLayout

EDGE_MARGIN_PX = 2
"""A box that ends this close to a tile's inner edge is cut by it."""


def merge_tile_detections(
    layout: TileLayout, source_wh: Size, tiles: Sequence[Detections], whole_frame: Sequence[Detections]
) -> Detections:
    """Return one box for each person, in a frame of `source_wh` pixels.

    `tiles` has the boxes of each tile of `layout`, in its own pixels. `whole_frame` has those of the untiled frame, if
    the detectors ran on it.
    """
    source_scale = np.tile(np.divide(source_wh, layout.canvas_wh), 2)
    parts = list(whole_frame)
    for tile_box, detections in zip(layout.boxes, tiles, strict=True):
        kept = _drop_cut_boxes(detections, tile_box, layout)
        xyxy = (kept.xyxy + tile_box[:2] * 2) * source_scale
        parts.append(Detections(xyxy.astype(np.float32), kept.scores, kept.presence))
    merged = Detections.merge(parts)
    xywh = np.hstack([merged.xyxy[:, :2], merged.xyxy[:, 2:] - merged.xyxy[:, :2]])
    kept_rows = cv2.dnn.NMSBoxes(xywh, merged.presence, 0, NMS_IOU_THRESHOLD)  # type: ignore[arg-type]
    return merged[np.asarray(kept_rows, np.intp)]


def _drop_cut_boxes(detections: Detections, tile_box: Box, layout: TileLayout) -> Detections:
    """Remove the boxes that an inner edge of `tile_box` cuts, if another view shows those people better.

    An adjacent tile contains a box that is shorter than the overlap. The whole frame has one that is cut at both ends.
    """
    axis = int(layout.is_tall)
    xyxy = detections.xyxy
    is_inner_edge = np.not_equal(tile_box, (0, 0, *layout.canvas_wh))
    cut_counts = ((np.abs(xyxy + tile_box[:2] * 2 - tile_box) <= EDGE_MARGIN_PX) & is_inner_edge).sum(axis=1)
    overlap_px = layout.boxes[0][axis + 2] - layout.boxes[1][axis]
    exceeds_overlap = xyxy[:, axis + 2] - xyxy[:, axis] >= overlap_px - 2 * EDGE_MARGIN_PX
    return detections[(cut_counts == 0) | (exceeds_overlap & ((cut_counts == 1) | (not layout.is_tall)))]
