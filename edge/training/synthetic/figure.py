"""Bodies and clothes as tapered capsules between joints, and their projection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge.training.synthetic.drawing import sample_color
from edge.training.synthetic.projection import Float64Array, PinholeCamera
from edge.training.synthetic.skeleton import JOINT_INDEX, Animation, compute_joints_m

_UNIT_SEMICIRCLE = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 6))
_FLAT_LAYERS = ((1, 0.9),)
_SHADED_LAYERS = ((1, 0.76), (0.6, 1.04))
"""The relative width and brightness of a part's base and of its highlight."""


@dataclass(frozen=True)
class ProjectedFigure:
    """One figure in the image: a polygon and a depth for each part, and the shadow of each joint."""

    polygons_px: Float64Array
    depths_m: Float64Array
    shadow_px: Float64Array
    px_per_m: float


class Figure:
    """An animated person with a random build and outfit. `top_bgr` fixes the colour of the shirt."""

    def __init__(
        self, rng: Generator, animation: Animation, has_stick: bool = False, top_bgr: Sequence[float] = ()
    ) -> None:
        self.animation = animation
        self.scale = rng.uniform(0.92, 1.06)
        girth = rng.uniform(0.98, 1.3) * self.scale
        top = np.array(top_bgr, float) if top_bgr else sample_color(rng, 15, 225, 0.55)
        trousers = sample_color(rng, 20, 130, 0.1)
        shoes = sample_color(rng)
        accent = sample_color(rng)
        trousers = trousers * ((1.35, 1, 0.7) if rng.random() < 0.4 else 1)
        skin = np.array([45, 62, 95]) + rng.random() * np.array([125, 130, 135])
        hair = np.array([16, 18, 22]) + rng.random() ** 4 * np.array([70, 105, 125])
        probabilities = (0.6, 0.15, 0.2, 0.35, 0.15, 0.25)
        has_sleeves, has_shorts, has_coat, has_stripes, has_bag, has_long_hair = rng.random(6) < probabilities
        rows: list[tuple[float, ...]] = []
        colors: list[Float64Array] = []

        def add_part(
            start_joint: str,
            end_joint: str,
            start_radius_m: float,
            end_radius_m: float,
            bgr: Float64Array,
            span: tuple[float, float] = (0, 1),
            cap_ratio: float = 1,
            depth_bias_m: float = 0,
            is_shaded: bool = True,
        ) -> None:
            """`span` is the part's extent along the bone; `cap_ratio` is an end cap's length over its radius."""
            joints = (JOINT_INDEX[start_joint], JOINT_INDEX[end_joint])
            is_trunk = start_joint in ("pelvis", "waist")
            for width, gain in _SHADED_LAYERS if is_shaded else _FLAT_LAYERS:
                radii_m = (start_radius_m * girth * width, end_radius_m * girth * width)
                highlight_offset = 0.8 * (1 - width) / width
                bias_m = depth_bias_m + len(rows) * 1e-5  # At equal depth, later parts are drawn on top.
                rows.append((*joints, *span, *radii_m, cap_ratio, is_trunk, highlight_offset, bias_m))
                colors.append(bgr * gain)

        add_part("pelvis", "waist", 0.155, 0.14, trousers, (-0.1, 0.5), 0.5, -0.07, is_shaded=False)
        add_part("pelvis", "waist", 0.16, 0.148, top, (-0.5 if has_coat else 0.1, 1), 0.3, 0.03 * has_coat)
        add_part("waist", "neck", 0.148, 0.18, top, (0, 0.78), 0.4)
        if has_stripes:
            for start in (0.05, 0.45):
                add_part("waist", "neck", 0.15, 0.155, accent, (start, start + 0.14), 0.05, is_shaded=False)
        if has_bag:
            add_part("back", "waist", 0.11, 0.1, accent, (0, 0.45))
        head_m = 0.1 * self.scale / girth
        add_part("neck", "head", 0.048, 0.045, skin * 0.85, depth_bias_m=-0.03, is_shaded=False)
        add_part("head", "hair", head_m, head_m, hair, (0.5, 1), depth_bias_m=-0.05, is_shaded=False)
        add_part("head", "face", head_m * 0.85, head_m * 0.8, skin, (0.4, 1.2))
        add_part("hair", "head", head_m * 0.95, head_m * 0.8, hair, (-0.2, 0.2), is_shaded=False)
        if has_long_hair:
            add_part("hair", "back", head_m * 0.9, head_m * 0.7, hair, (0.1, 0.5), is_shaded=False)
        for side in "lr":
            add_part(f"{side}_shoulder", f"{side}_elbow", 0.058, 0.046, top)
            add_part(f"{side}_elbow", f"{side}_wrist", 0.044, 0.032, top if has_sleeves else skin)
            add_part(f"{side}_wrist", f"{side}_fist", 0.032, 0.038, skin, is_shaded=False)
            add_part(f"{side}_hip", f"{side}_knee", 0.086, 0.062, trousers, depth_bias_m=-0.08)
            add_part(f"{side}_knee", f"{side}_ankle", 0.06, 0.042, skin if has_shorts else trousers)
            add_part(f"{side}_ankle", f"{side}_toe", 0.048, 0.036, shoes, is_shaded=False)
        self.body_part_count = len(rows)
        if has_stick:
            add_part("r_fist", "stick", 0.017, 0.028, sample_color(rng), (-0.12, 1), is_shaded=False)

        table = np.array(rows)
        self.colors_bgr: list[list[float]] = np.array(colors).tolist()
        self._joint_indices = table[:, :2].astype(np.intp)
        self._spans = table[:, 2:4]
        self._radii_m = table[:, 4:6]
        self._cap_ratios, self._is_trunk, self._highlight_offsets, self._depth_biases_m = table[:, 6:].T

    def project_parts(self, camera: PinholeCamera, time_s: float, shadow_offset: complex) -> ProjectedFigure:
        """Project the figure at `time_s`. `shadow_offset` is the shadow's ground offset per metre of height."""
        joints_m = compute_joints_m(self.animation, time_s, self.scale)
        shadow_m = joints_m + joints_m[:, 2:] * (shadow_offset.real, shadow_offset.imag, -1)
        (joints_px, shadow_px), (joint_depths_m, _) = camera.project_points([joints_m, shadow_m])
        starts, ends = (joints_px[:, 0] + 1j * joints_px[:, 1])[self._joint_indices.T]
        centers = starts[:, None] + (ends - starts)[:, None] * self._spans
        directions = np.exp(1j * np.angle(ends - starts))
        px_per_m = camera.focal_px / joint_depths_m[self._joint_indices]
        # The trunk is wider than it is deep, so its outline narrows as the shoulders turn edge-on.
        shoulder_width_m = joints_m[JOINT_INDEX["l_shoulder"], 0] - joints_m[JOINT_INDEX["r_shoulder"], 0]
        narrowing = 1 - self._is_trunk * 0.3 * (1 - min((shoulder_width_m / 0.36) ** 2, 1))
        radii_px = self._radii_m * px_per_m * narrowing[:, None]
        centers += radii_px * (self._highlight_offsets * (-0.5j - 0.8 * np.tanh(3 * shadow_offset.real)))[:, None]
        # OpenCV's anti-aliasing widens each edge by about half a pixel.
        radii_px = np.maximum(radii_px - 0.5, 0.05)
        caps = (_UNIT_SEMICIRCLE.real * self._cap_ratios[:, None] + 1j * _UNIT_SEMICIRCLE.imag) * directions[:, None]
        polygons = np.hstack([centers[:, :1] - caps * radii_px[:, :1], centers[:, 1:] + caps * radii_px[:, 1:]])
        # Horizontal distance, not camera depth: seen from above, a head would otherwise always be in front.
        depths_m = (joints_m[:, 1] - 0.04 * joints_m[:, 2])[self._joint_indices].mean(axis=1) - self._depth_biases_m
        polygons_px = polygons.view(np.float64).reshape(len(polygons), -1, 2)
        return ProjectedFigure(polygons_px, depths_m, shadow_px, px_per_m[0, 0])
