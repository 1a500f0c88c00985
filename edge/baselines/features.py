"""The interface of a baseline's feature extraction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from edge.baselines.windows import Window
from edge.core.types import Float32Array, UInt8Array
from edge.models.spec import InputShape


@dataclass(frozen=True)
class Instance:
    """One input to a baseline's network. A window's score is that of its most violent instance."""

    planes: UInt8Array
    box: Float32Array | None = None
    """x1, y1, x2, y2 as ratios of the frame size; None if the method does not localize."""


class FeatureExtractor(ABC):
    """The part of a method that precedes its network. Not thread-safe."""

    shape: InputShape
    """The shape of `Instance.planes`."""

    @abstractmethod
    def extract_instances(self, window: Window) -> list[Instance]:
        """Return at least one instance for `window`."""


def sample_indices(first: int, last: int, count: int) -> NDArray[np.intp]:
    """Return `count` evenly spaced indices from `first` to `last` inclusive, with repeats if the range is short."""
    return np.linspace(first, max(first, last), count).round().astype(np.intp)


def quantize_to_uint8(values: NDArray[np.floating]) -> UInt8Array:
    """Map `values` from the range 0 to 1 onto uint8, the runners' input type. Values outside it are clipped."""
    return cast(UInt8Array, (255 * values).round().clip(0, 255).astype(np.uint8))
