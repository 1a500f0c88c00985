"""A fixed pinhole camera. World axes, in metres: x to the right, y away from the camera, z up."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge.core.types import Size

Float64Array = NDArray[np.float64]


class PinholeCamera:
    """Aimed at the waist of a person at the origin, whose height is `person_height_ratio` of the frame's."""

    def __init__(self, size_wh: Size, pitch_deg: float, distance_m: float, person_height_ratio: float) -> None:
        self.size_wh = size_wh
        self.distance_m = distance_m
        sin = math.sin(math.radians(pitch_deg))
        cos = math.cos(math.radians(pitch_deg))
        self.focal_px = person_height_ratio * size_wh[1] * distance_m / (1.75 * cos + 0.25 * sin)
        self.position_m = np.array([0, -distance_m * cos, 0.9 + distance_m * sin])
        intrinsics = np.array([[self.focal_px, 0, size_wh[0] / 2], [0, self.focal_px, size_wh[1] / 2], [0, 0, 1]])
        rotation = np.array([[1, 0, 0], [0, -sin, -cos], [0, cos, -sin]])
        self.matrix = intrinsics @ rotation

    def project_points(self, points_m: ArrayLike) -> tuple[Float64Array, Float64Array]:
        """Return the pixel positions (..., 2) and the depths in metres (...) of the world points (..., 3)."""
        rays = (np.asarray(points_m, np.float64) - self.position_m) @ self.matrix.T
        depths_m = np.maximum(rays[..., 2], 0.5)
        return rays[..., :2] / depths_m[..., None], depths_m
