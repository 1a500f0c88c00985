"""Renders figures in front of a backdrop, with their boxes and optical flow."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from edge.core.types import Float32Array, UInt8Array
from edge.training.synthetic.drawing import SUBPIXEL_BITS, convert_to_fixed_point, fill_polygon
from edge.training.synthetic.figure import Figure, ProjectedFigure
from edge.training.synthetic.projection import PinholeCamera
from edge.training.synthetic.skeleton import JOINT_INDEX

_MIN_VISIBLE_RATIO = 0.15
"""A figure with less of its box inside the frame gets no label."""
_SHADOW_POLYLINES = [
    [JOINT_INDEX[name] for name in names.split()]
    for names in (
        "l_toe l_ankle l_knee l_hip l_shoulder head r_shoulder r_hip r_knee r_ankle r_toe",
        "l_fist l_elbow l_shoulder pelvis r_shoulder r_elbow r_fist",
    )
]


@dataclass(frozen=True)
class RenderedFrame:
    """One image, with a box and an action for each person in view."""

    image_bgr: UInt8Array
    xyxy: Float32Array
    actions: tuple[str, ...]


@dataclass(frozen=True)
class Scene:
    """A fixed camera's view from time 0 to `duration_s`."""

    duration_s: float
    camera: PinholeCamera
    backdrop_bgr: UInt8Array
    figures: Sequence[Figure]
    shadow_offset: complex
    """A shadow's ground offset per metre of height."""
    shadow_darkness: float

    def render_frame(self, time_s: float) -> RenderedFrame:
        """Draw the scene at `time_s`. A box excludes a held stick, and includes parts that others occlude."""
        projections = [figure.project_parts(self.camera, time_s, self.shadow_offset) for figure in self.figures]
        image = self._render_shadows(projections)
        boxes = []
        actions = []
        parts: list[tuple[float, NDArray[np.int32], list[float]]] = []
        for figure, projection in zip(self.figures, projections, strict=True):
            xs, ys = projection.polygons_px[: figure.body_part_count].T
            full_box = np.array([xs.min() - 0.5, ys.min() - 0.5, xs.max() + 0.5, ys.max() + 0.5])
            clipped_box = np.minimum(np.maximum(full_box, 0), self.camera.size_wh * 2)
            clipped_area, full_area = ((box[2] - box[0]) * (box[3] - box[1]) for box in (clipped_box, full_box))
            if clipped_area >= _MIN_VISIBLE_RATIO * full_area:
                boxes.append(clipped_box)
                actions.append(figure.animation.get_action(time_s))
            polygons = convert_to_fixed_point(projection.polygons_px)
            parts += zip(projection.depths_m.tolist(), polygons, figure.colors_bgr, strict=True)
        for _, polygon, bgr in sorted(parts, key=lambda part: -part[0]):
            fill_polygon(image, polygon, bgr)
        return RenderedFrame(image, np.array(boxes, np.float32).reshape(-1, 4), tuple(actions))

    def compute_flow(self, from_s: float, to_s: float) -> Float32Array:
        """Return each pixel's (x, y) displacement from `from_s` to `to_s`. Shadows count as static."""
        width, height = self.camera.size_wh
        parts: list[tuple[float, int, NDArray[np.int32]]] = []
        affine_flows = [np.zeros((3, 2))]  # Index 0 is the background.
        for figure in self.figures:
            start = figure.project_parts(self.camera, from_s, self.shadow_offset)
            end = figure.project_parts(self.camera, to_s, self.shadow_offset)
            vertices = np.dstack([start.polygons_px - 0.5, np.ones(start.polygons_px.shape[:2])])
            indices = range(len(affine_flows), len(affine_flows) + len(vertices))
            parts += zip(start.depths_m.tolist(), indices, convert_to_fixed_point(start.polygons_px), strict=True)
            affine_flows += list(np.linalg.pinv(vertices) @ (end.polygons_px - start.polygons_px))
        index_map = np.zeros((height, width), np.uint16)
        for _, index, polygon in sorted(parts, key=lambda part: -part[0]):
            cv2.fillConvexPoly(index_map, polygon, (index,), cv2.LINE_8, SUBPIXEL_BITS)
        coordinates = np.dstack([*np.meshgrid(np.arange(width), np.arange(height)), np.ones((height, width))])
        return np.asarray(np.einsum("hwi,hwij->hwj", coordinates, np.array(affine_flows)[index_map]), np.float32)

    def _render_shadows(self, projections: Sequence[ProjectedFigure]) -> UInt8Array:
        """Return a copy of the backdrop with the shadows of `projections`."""
        width, height = self.camera.size_wh
        # Shadows are blurred, so half resolution suffices.
        light = np.full(((height + 1) // 2, (width + 1) // 2), 255, np.uint8)
        shadow_level = (255 * (1 - self.shadow_darkness),)
        for projection in projections:
            points = convert_to_fixed_point(projection.shadow_px / 2)
            polylines = [points[indices] for indices in _SHADOW_POLYLINES]
            thickness = max(round(0.045 * projection.px_per_m), 1)
            cv2.polylines(light, polylines, False, shadow_level, thickness, cv2.LINE_8, SUBPIXEL_BITS)
        blurred = cv2.cvtColor(cv2.resize(cv2.GaussianBlur(light, (5, 5), 0), (width, height)), cv2.COLOR_GRAY2BGR)
        return np.asarray(cv2.multiply(self.backdrop_bgr, blurred, scale=1 / 255), np.uint8)
