"""Static backgrounds: paved ground, a facade and street furniture."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from edge.core.types import UInt8Array
from edge.training.synthetic.drawing import convert_to_fixed_point, fill_polygon, sample_color
from edge.training.synthetic.projection import Float64Array, PinholeCamera

_TEXTURE_SIDE_PX = 192
_TILES_PER_SIDE = 8
_POLE, _PLANTER = 0, 1
_OBJECT_KIND_COUNT = 4
"""The other kinds are plain boxes."""


class Backdrop:
    """An image of tiled ground on which objects are drawn from far to near. Coordinates are in metres.

    `tile_m` is the side of a tile, and `joint_gain` the brightness of the joints relative to the tiles.
    """

    def __init__(
        self, rng: Generator, camera: PinholeCamera, ground_bgr: Float64Array, tile_m: float, joint_gain: float
    ) -> None:
        self.camera = camera
        tile_px = _TEXTURE_SIDE_PX // _TILES_PER_SIDE
        tile_gains = rng.normal(1, 0.12 * (1 - joint_gain), (_TILES_PER_SIDE, _TILES_PER_SIDE))
        gains = np.repeat(np.repeat(tile_gains, tile_px, 0), tile_px, 1)
        gains[::tile_px] *= joint_gain
        gains[:, ::tile_px] *= joint_gain
        gains += (rng.random(gains.shape, np.float32) - 0.5) * rng.uniform(0.03, 0.2)
        texture = cv2.merge([cv2.convertScaleAbs(gains, alpha=level) for level in ground_bgr.tolist()])

        texel_m = np.exp(1j * rng.uniform(0, np.pi)) * tile_m / tile_px
        texture_to_ground = np.array([[texel_m.real, -texel_m.imag, 0], [texel_m.imag, texel_m.real, 0], [0, 0, 0]])
        texture_to_ground[:, 2] = -camera.position_m
        # BORDER_WRAP is slow far from the texture's origin, so the ground beyond 60 m is not warped.
        horizon_px = camera.project_points([0, 60, 0])[0][1]
        top = int(np.clip(horizon_px, 0, camera.size_wh[1] - 1))
        homography = np.array([[1, 0, 0], [0, 1, -top], [0, 0, 1]]) @ camera.matrix @ texture_to_ground
        ground_wh = (camera.size_wh[0], camera.size_wh[1] - top)
        ground = cv2.warpPerspective(texture, homography, ground_wh, borderMode=cv2.BORDER_WRAP)
        self.image = np.asarray(cv2.copyMakeBorder(ground, top, 0, 0, 0, cv2.BORDER_REPLICATE), np.uint8)

    def compute_half_width_m(self, y: float) -> float:
        """Return half the width of the view at the distance `y`."""
        return float(self.camera.project_points([0, y, 0])[1]) * self.camera.size_wh[0] / 2 / self.camera.focal_px

    def draw_polygon(self, corners_m: ArrayLike, bgr: Float64Array) -> None:
        """Draw the convex polygon with the world points `corners_m`."""
        corners_px, _ = self.camera.project_points(corners_m)
        fill_polygon(self.image, convert_to_fixed_point(corners_px), bgr.tolist())

    def draw_panel(self, x0: float, x1: float, y: float, z0: float, z1: float, bgr: Float64Array) -> None:
        """Draw an upright rectangle that faces the camera at the distance `y`."""
        self.draw_polygon([(x0, y, z0), (x1, y, z0), (x1, y, z1), (x0, y, z1)], bgr)

    def draw_box(
        self, x: float, y: float, size_m: tuple[float, float, float], bgr: Float64Array, z0: float = 0
    ) -> None:
        """Draw a cuboid of `size_m` (width, depth, height) whose bottom front edge is centred on (`x`, `y`, `z0`)."""
        width_m, depth_m, height_m = size_m
        x0, x1 = x - width_m / 2, x + width_m / 2
        y1 = y + depth_m
        z1 = z0 + height_m
        side_x = x0 if x > 0 else x1
        self.draw_polygon([(side_x, y, z0), (side_x, y1, z0), (side_x, y1, z1), (side_x, y, z1)], bgr * 0.65)
        self.draw_polygon([(x0, y, z1), (x1, y, z1), (x1, y1, z1), (x0, y1, z1)], bgr * 1.15)
        self.draw_panel(x0, x1, y, z0, z1, bgr * 0.9)

    def draw_bush(self, rng: Generator, x: float, y: float, z: float, radius_m: float, leaf_count: int) -> None:
        """Draw `leaf_count` leaves within `radius_m` of (`x`, `y`, `z`)."""
        leaf_m = np.array([(np.cos(angle), 0, np.sin(angle)) for angle in np.arange(7) * 0.9]) * radius_m * 0.35
        for offset in rng.uniform(-0.7, 0.7, (leaf_count, 3)):
            leaf_bgr = np.array([55, 112, 68]) * (1 + 0.35 * offset[2] + 0.2 * offset[1])
            self.draw_polygon(leaf_m + offset * (radius_m, 0, 0.7 * radius_m) + (x, y, z), leaf_bgr)

    def draw_facade(
        self, rng: Generator, y: float, wall_bgr: Float64Array, glass_bgr: Float64Array, spacing_m: float
    ) -> None:
        """Draw a wall across the whole view at the distance `y`, with a door or a window every `spacing_m`."""
        extent_m = self.compute_half_width_m(y) + 1
        base_px = int(np.clip(self.camera.project_points([0, y, 0])[0][1], 0, self.camera.size_wh[1]))
        if base_px == 0:
            return
        cv2.rectangle(self.image, (0, 0), (self.camera.size_wh[0], base_px - 1), wall_bgr.tolist(), cv2.FILLED)
        self.draw_panel(-extent_m, extent_m, y, 0, 0.35, wall_bgr * 0.7)
        self.draw_panel(-extent_m, extent_m, y, 2.75, 2.9, wall_bgr * 0.8)
        spacing_m = max(spacing_m, extent_m / 5)
        pane_width_m = spacing_m * 0.3
        for x in np.arange(-extent_m - rng.random(), extent_m, spacing_m).tolist():
            sill_m = 0.0 if rng.random() < 0.4 else 0.9
            self.draw_panel(x - pane_width_m - 0.07, x + pane_width_m + 0.07, y, sill_m, 2.4, wall_bgr * 0.5)
            for x0, x1 in ((x - pane_width_m, x - 0.04), (x + 0.04, x + pane_width_m)):
                self.draw_panel(x0, x1, y, sill_m + 0.08, 2.32, glass_bgr * rng.uniform(0.85, 1.15))


def render_random_backdrop(rng: Generator, camera: PinholeCamera, visited_m: Float64Array) -> UInt8Array:
    """Return a BGR background in which no object occludes the (N, 2) ground points `visited_m`."""
    ground_bgr = sample_color(rng, 60, 200, 0.08)
    backdrop = Backdrop(
        rng, camera, ground_bgr, tile_m=rng.uniform(0.3, 1.3), joint_gain=min(rng.uniform(0.55, 1.15), 1)
    )
    wall_y = max(visited_m[:, 1].max(), 0) + rng.uniform(1, 6)
    near_y = -0.3 * camera.distance_m
    for _ in range(rng.integers(4)):
        near_x, far_x = rng.uniform(-1, 1, 2) * backdrop.compute_half_width_m(0)
        width_m = rng.choice([0.1, 0.15, 1.5])
        stripe_m = [
            (near_x, 2 * near_y, 0),
            (near_x + width_m, 2 * near_y, 0),
            (far_x + width_m, wall_y, 0),
            (far_x, wall_y, 0),
        ]
        backdrop.draw_polygon(stripe_m, (ground_bgr + sample_color(rng)) / 2)
    backdrop.draw_facade(rng, wall_y, sample_color(rng, 50, 220, 0.16), sample_color(rng), rng.uniform(1.6, 4))
    for y in sorted(rng.uniform(near_y, wall_y - 0.5, rng.integers(3, 11)).tolist(), reverse=True):
        x = rng.uniform(-1, 1) * backdrop.compute_half_width_m(y)
        would_occlude = ((abs(visited_m[:, 0] - x) < 1.8) & (visited_m[:, 1] > y - 0.8)).any()
        if not would_occlude:
            _draw_random_object(rng, backdrop, x, y)
    lighting = cv2.resize(rng.integers(185, 256, (4, 6), np.uint8), camera.size_wh)
    return np.asarray(cv2.multiply(backdrop.image, cv2.cvtColor(lighting, cv2.COLOR_GRAY2BGR), scale=1 / 230), np.uint8)


def _draw_random_object(rng: Generator, backdrop: Backdrop, x: float, y: float) -> None:
    kind = rng.integers(_OBJECT_KIND_COUNT)
    a, b, c = rng.random(3)
    if kind == _POLE:
        backdrop.draw_box(x, y, (0.07 + 0.25 * a * a, 0.1, 0.9 + 3 * b), sample_color(rng))
    else:
        backdrop.draw_box(x, y, (0.4 + 1.2 * a * a, 0.3 + 0.4 * b, 0.4 + 1.4 * c * c), sample_color(rng))
    if kind == _PLANTER:
        backdrop.draw_bush(rng, x, y, 0.6 + 1.4 * c * c, radius_m=0.5, leaf_count=10)
