"""Stage 1 up to fusion, for one stream: runs the detectors on the whole frame, or on its tiles."""

import math
from collections.abc import Sequence
from functools import partial

from edge.core.detections import DetectorOutputs
from edge.detection.detector import SubmitInput
from edge.detection.tile_merge import merge_tile_detections
from edge.detection.view_detector import CollectOutputs, ViewDetector, ViewOutputs
from edge.models.manifest import Manifest
from edge.preprocessing.flow import NetworkFlow
from edge.preprocessing.preprocessor import CpuPreprocessor
from edge.preprocessing.tiling import TileLayout, plan_tiles
from edge.video.frame import Frame, FrameScaler


class FrameDetector:
    """Each tile has its own motion history and gates, so a still tile costs little."""

    def __init__(
        self,
        manifest: Manifest,
        submit_spatial: SubmitInput,
        submit_temporal: SubmitInput,
        flow: NetworkFlow | None,
        start_s: float = -math.inf,
    ) -> None:
        """Frames before `start_s` are not sampled."""
        self._input_wh = max(manifest.spatial.input_wh, manifest.temporal.input_wh)
        self._create_preprocessor = partial(CpuPreprocessor, manifest, flow)
        self._create_view = partial(ViewDetector, manifest, submit_spatial, submit_temporal)
        self.preprocessor = self._create_preprocessor(start_s)
        """That of the whole frame. It also samples the frames for the tiles."""
        self._whole_view = self._create_view(self.preprocessor)
        self._layout: TileLayout | None = None
        self._tile_views: list[ViewDetector] = []
        self._canvas_scaler = FrameScaler()

    def reset_motion(self) -> None:
        """Discard the motion history of every view."""
        for view in (self._whole_view, *self._tile_views):
            view.preprocessor.motion_history.reset()

    def submit_frame(self, frame: Frame) -> CollectOutputs | None:
        """Start the detectors on `frame`, or return None if it is not analysed. Call it for every frame, in order."""
        gray = self.preprocessor.sample_frame(frame)
        if gray is None:
            return None
        temporal_input = self.preprocessor.add_frame(frame, gray)
        layout = plan_tiles(frame, self._input_wh)
        if layout != self._layout or temporal_input is None:
            self._layout = layout
            self._tile_views = [self._create_view(self._create_preprocessor()) for _ in layout.boxes] if layout else []
        if layout is None:
            return self._whole_view.submit_frame(frame, temporal_input) if temporal_input else None

        pending_tiles = self._submit_tiles(frame, layout)
        if not (temporal_input and pending_tiles):
            return None
        pending_whole = [self._whole_view.submit_frame(frame, temporal_input)] if layout.is_tall else []
        return partial(_collect_tiles, frame, layout, pending_tiles, pending_whole)

    def _submit_tiles(self, frame: Frame, layout: TileLayout) -> list[CollectOutputs]:
        """Return an entry for each tile, or none if the tiles have no motion step yet."""
        pending_tiles = []
        for view, tile in zip(self._tile_views, layout.crop_tiles(frame, self._canvas_scaler), strict=True):
            if temporal_input := view.preprocessor.add_frame(tile, view.preprocessor.convert_frame(tile)):
                pending_tiles.append(view.submit_frame(tile, temporal_input))
        return pending_tiles


def _collect_tiles(
    frame: Frame, layout: TileLayout, pending_tiles: Sequence[CollectOutputs], pending_whole: Sequence[CollectOutputs]
) -> ViewOutputs:
    tiles = [collect_outputs() for collect_outputs in pending_tiles]
    whole = [collect_outputs() for collect_outputs in pending_whole]
    merge_boxes = partial(merge_tile_detections, layout, frame.size_wh)
    outputs = DetectorOutputs(
        frame.time_s,
        merge_boxes([view.outputs.spatial for view in tiles], [view.outputs.spatial for view in whole]),
        merge_boxes([view.outputs.temporal for view in tiles], [view.outputs.temporal for view in whole]),
    )
    views = tiles + whole
    return ViewOutputs(outputs, all(view.is_still for view in views), all(view.is_rested for view in views))
