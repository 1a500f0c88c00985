"""An unbounded, deterministic dataset of image pairs with flow: moving layers, synthetic figures and real footage."""

from collections.abc import Sequence
from typing import Any, cast

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from edge.core.types import Float32Array, Size, UInt8Array
from edge.preprocessing.motion_history import convert_to_gray
from edge.training.data.snippets import Snippet, SnippetRef, SnippetSampler
from edge.training.synthetic.random_scenes import create_random_scene

CROP_WH = (128, 96)
SCENE_WH = (256, 160)
FIGURE_PROBABILITY = 0.25
REAL_FOOTAGE_PROBABILITY = 0.15
_CROP_SHAPE = CROP_WH[::-1]
_CROP_CENTER = np.divide(CROP_WH, 2)
_HOMOGENEOUS_GRID = np.dstack([*np.meshgrid(*map(np.arange, CROP_WH)), np.ones(_CROP_SHAPE)]).astype(np.float32)

FlowPair = tuple[UInt8Array, UInt8Array, Float32Array]
"""Two grayscale images, and the displacement of each pixel of the first to the second."""


class FlowDataset(Dataset[dict[str, Tensor]]):
    """Pairs of real frames appear only from `real_footage_start_index` on, as their flow is a DIS estimate."""

    def __init__(self, snippets: Sequence[SnippetRef], seed: int, real_footage_start_index: int) -> None:
        usable = [snippet for snippet in snippets if snippet.has_motion and snippet.weight]
        self._sampler = SnippetSampler(usable, [snippet.weight for snippet in usable])
        self._seed = seed
        self._real_footage_start_index = real_footage_start_index

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self._seed, index])
        selector = rng.random()
        if selector < REAL_FOOTAGE_PROBABILITY and index >= self._real_footage_start_index:
            first, second, flow = self._load_real_pair(rng)
        elif selector > 1 - FIGURE_PROBABILITY:
            first, second, flow = _crop_around_motion(rng, render_flow_pair(rng, SCENE_WH))
        else:
            speed_px = float(np.exp(rng.uniform(-0.3, 2.4)))
            first, second, flow = self._compose_layers(rng, speed_px, is_camera_static=rng.random() < 0.2)
        images = np.stack([first, second]).astype(np.float32)
        # Random contrast, inversion and brightness; then noise and flicker.
        images = (images - images.mean()) * rng.uniform(0.5, 1.4) * rng.choice([-1, 1, 1]) + rng.uniform(70, 170)
        images += rng.standard_normal(images.shape, np.float32) * rng.exponential(1.2) + rng.normal(0, 0.7, (2, 1, 1))
        return {
            "images": torch.from_numpy(images.clip(0, 255).round().astype(np.uint8)),
            "flow": torch.from_numpy(flow.transpose(2, 0, 1).copy()),
        }

    def _load_snippet(self, rng: Generator) -> Snippet:
        return Snippet.load(self._sampler.sample_snippet(rng).path)

    def _compose_layers(self, rng: Generator, speed_px: float, is_camera_static: bool) -> FlowPair:
        """Composite polygons cut from real images, each with its own affine motion, over a background."""
        textures = [self._load_snippet(rng).decode_image(0, cv2.IMREAD_GRAYSCALE) for _ in range(2)]
        camera_motion = _sample_affine_motion(rng, 0 if is_camera_static else speed_px, _CROP_CENTER)
        images = np.zeros((2, *_CROP_SHAPE), np.float32)
        flow = np.zeros((*_CROP_SHAPE, 2), np.float32)
        for layer_index in range(rng.integers(1, 6)):
            is_foreground = layer_index > 0
            texture = textures[layer_index % 2]
            center_xy = rng.random(2) * CROP_WH
            motion = camera_motion
            if is_foreground:
                motion = camera_motion @ _sample_affine_motion(rng, speed_px * rng.uniform(0.2, 1), center_xy)
            placement = _sample_texture_placement(rng, texture)
            mask = _sample_polygon_mask(rng, center_xy) if is_foreground else None
            for image, transform in zip(images, (np.eye(3), motion), strict=True):
                matrix = (transform @ placement)[:2]
                layer = cv2.warpAffine(texture, matrix, CROP_WH, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
                if mask is None:
                    image += layer - image
                else:
                    alpha = cv2.warpAffine(mask, transform[:2], CROP_WH, borderMode=cv2.BORDER_REPLICATE)
                    image += (layer - image) * alpha
            layer_flow = cv2.transform(_HOMOGENEOUS_GRID, (motion - np.eye(3))[:2])
            np.copyto(flow, layer_flow, where=True if mask is None else mask[..., None] > 0.5)
        return cast(FlowPair, (*images, flow))

    def _load_real_pair(self, rng: Generator) -> FlowPair:
        snippet = self._load_snippet(rng)
        later_index = snippet.sample_frame_index(rng)
        scale = rng.uniform(0.55, 0.9)
        earlier_index = max(0, later_index - int(rng.integers(1, 4)))
        decoded = (snippet.decode_image(index, cv2.IMREAD_GRAYSCALE) for index in (later_index, earlier_index))
        images = [cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for image in decoded]
        center_xy = snippet.centers_xy[later_index] * scale + rng.normal(0, 15, 2)
        center_xy = np.clip(center_xy, 0, images[0].shape[::-1] - np.ones(2))
        first, second = (cv2.getRectSubPix(image, CROP_WH, tuple(center_xy.round() + 0.5)) for image in images)
        dis: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        dis.setFinestScale(0)
        return cast(FlowPair, (first, second, dis.calc(first, second, None)))


def render_flow_pair(rng: Generator, size_wh: Size) -> FlowPair:
    """Render a random scene of `size_wh` pixels at two times about 0.1 s apart. The later image is first."""
    scene = create_random_scene(rng, has_fight=bool(rng.random() < 0.6), size_wh=size_wh)
    later_s = rng.uniform(0.2, scene.duration_s)
    earlier_s = later_s - rng.uniform(0.05, 0.12)
    first, second = (convert_to_gray(scene.render_frame(time_s).image_bgr) for time_s in (later_s, earlier_s))
    return first, second, scene.compute_flow(later_s, earlier_s)


def _crop_around_motion(rng: Generator, pair: FlowPair) -> FlowPair:
    moving_yx = np.argwhere(pair[2].any(axis=2))
    center_xy = np.flip(rng.choice(moving_yx)) if len(moving_yx) else _CROP_CENTER
    left, top = np.clip(center_xy - _CROP_CENTER, 0, np.subtract(SCENE_WH, CROP_WH)).astype(int)
    return cast(FlowPair, tuple(array[top : top + CROP_WH[1], left : left + CROP_WH[0]] for array in pair))


def _sample_affine_motion(rng: Generator, speed_px: float, center_xy: NDArray[np.float64]) -> NDArray[np.float64]:
    """Draw a 3x3 matrix that moves `center_xy` by about `speed_px`, with a slight deformation around it."""
    linear = np.eye(2) + rng.normal(0, 0.006 * speed_px, (2, 2))
    translation = center_xy - linear @ center_xy + rng.normal(0, 0.7 * speed_px, 2)
    return np.vstack([np.column_stack([linear, translation]), (0, 0, 1)])


def _sample_texture_placement(rng: Generator, texture: UInt8Array) -> NDArray[np.float64]:
    """Draw a 3x3 matrix that rotates and scales `texture`, and maps a point near its middle to the crop's center."""
    matrix = np.vstack([cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(0.7, 1.4)), (0, 0, 1)])
    matrix[:2, 2] = _CROP_CENTER - matrix[:2, :2] @ (rng.uniform(0.25, 0.75, 2) * texture.shape[::-1])
    return matrix


def _sample_polygon_mask(rng: Generator, center_xy: NDArray[np.float64]) -> Float32Array:
    """Draw the alpha mask of a random polygon around `center_xy`. The vertices are computed as complex numbers."""
    vertex_count = int(rng.integers(3, 9))
    vertices = np.exp(1j * np.sort(rng.uniform(0, 2 * np.pi, vertex_count))) * rng.uniform(0.4, 1, vertex_count)
    vertices = vertices.real * rng.uniform(8, 60) + 1j * vertices.imag * rng.uniform(8, 60)
    vertices = vertices * np.exp(1j * rng.uniform(0, np.pi))
    mask = np.zeros(_CROP_SHAPE, np.float32)
    cv2.fillPoly(mask, [(np.column_stack([vertices.real, vertices.imag]) + center_xy).round().astype(np.int32)], (1,))
    return cast(Float32Array, cv2.GaussianBlur(mask, (3, 3), 0.6))
