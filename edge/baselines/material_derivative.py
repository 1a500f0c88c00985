"""The material derivative of the flow: HOG of local and convective acceleration, for a bidirectional LSTM."""

from typing import Any, cast

import numpy as np
from skimage.feature import hog

from edge.baselines.features import FeatureExtractor, Instance, quantize_to_uint8, sample_indices
from edge.baselines.windows import Window
from edge.core.types import Float32Array
from edge.preprocessing.flow import DisFlow
from edge.preprocessing.motion_history import convert_to_gray

SIDE_PX = 128
TIME_STEP_COUNT = 24
CELL_PX = 16
ORIENTATION_COUNT = 9
FEATURE_COUNT = 2 * ORIENTATION_COUNT * 4 * (SIDE_PX // 2 // CELL_PX - 1) ** 2
"""Two accelerations, each at half resolution, in overlapping blocks of four cells."""
NOISE_FLOOR = 0.01
"""In flow pixels and frames. Block normalization leaves smaller gradients small, so that noise is not amplified."""
_SKIMAGE_HOG_EPSILON = 1e-5


def compute_accelerations(earlier_flow: Float32Array, later_flow: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return the magnitudes of the local (equations 6 to 8) and the convective acceleration (equations 9 to 11).

    As published, the second is the divergence times the speed, which is only a part of the convective term.
    """
    divergence = np.gradient(later_flow[..., 0], axis=1) + np.gradient(later_flow[..., 1], axis=0)
    local = np.linalg.norm(later_flow - earlier_flow, axis=2)
    convective = np.abs(divergence) * np.linalg.norm(later_flow, axis=2)
    return local, convective


class MaterialDerivativeExtractor(FeatureExtractor):
    """One plane, with a row of features for each time step."""

    shape = (1, TIME_STEP_COUNT, FEATURE_COUNT)

    def __init__(self) -> None:
        self._flow = DisFlow()

    def extract_instances(self, window: Window) -> list[Instance]:
        rows = []
        for index in sample_indices(1, len(window) - 2, TIME_STEP_COUNT):
            images = (window.resize_image(index + offset, (SIDE_PX, SIDE_PX)) for offset in (-1, 0, 1))
            previous, current, following = (self._flow.prepare_image(convert_to_gray(image)) for image in images)
            earlier_flow = cast(Float32Array, self._flow.compute_flow(previous, current) / 2)
            later_flow = cast(Float32Array, self._flow.compute_flow(current, following) / 2)
            local, convective = compute_accelerations(earlier_flow, later_flow)
            rows.append(np.concatenate([_compute_hog(local), _compute_hog(convective)]))
        return [Instance(quantize_to_uint8(np.sqrt(rows))[None])]


def _compute_hog(magnitudes: Float32Array) -> Float32Array:
    # The epsilon of `hog` is fixed, so the input is scaled to make it act as `NOISE_FLOOR`.
    scaled: Any = magnitudes * (_SKIMAGE_HOG_EPSILON / NOISE_FLOOR)
    return cast(Float32Array, hog(scaled, ORIENTATION_COUNT, (CELL_PX, CELL_PX), (2, 2), "L2"))  # type: ignore[no-untyped-call]
