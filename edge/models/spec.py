"""The description of one network that a runner loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge.core.types import Precision
from edge.errors import BundleError
from edge.utils.cache import compute_cache_key
from edge.utils.filesystem import compute_sha256

InputShape = tuple[int, int, int]
"""Channels, height, width."""


@dataclass(frozen=True)
class ModelSpec:
    """An ONNX file, the shape of one input, and the precision to run it at."""

    path: Path
    shape: InputShape
    precision: Precision = "auto"
    prefers_int8: bool = False
    """Whether `auto` may resolve to INT8 on a CPU."""

    @property
    def scales_path(self) -> Path:
        """The path of the INT8 scale table, which need not exist."""
        return self.path.with_suffix(".int8.yaml")

    @property
    def reference_path(self) -> Path:
        """The path of the reference inputs and outputs, which need not exist."""
        return self.path.with_suffix(".reference.npz")

    def resolve_gpu_precision(self) -> "ModelSpec":
        """Return this spec with the precision `auto` replaced by FP16."""
        return replace(self, precision="fp16") if self.precision == "auto" else self

    def compute_scales_checksum(self) -> str | None:
        """Return the SHA-256 digest of the INT8 scale table, or None if there is none."""
        return compute_sha256(self.scales_path) if self.scales_path.exists() else None

    def compute_fingerprint(self) -> str:
        """Return a hash of the network, its INT8 scale table, and all fields except `path`."""
        return compute_cache_key(
            compute_sha256(self.path), self.compute_scales_checksum(), self.shape, self.precision, self.prefers_int8
        )

    def validate_input_shape(self, declared_shape: Sequence[int | None]) -> None:
        """Raise `BundleError` unless the network's `declared_shape` accepts `shape`. None is a dynamic axis."""
        expected_shape = (1, *self.shape)
        if len(declared_shape) != len(expected_shape) or any(
            declared not in (None, expected) for declared, expected in zip(declared_shape, expected_shape, strict=True)
        ):
            raise BundleError(
                f"{self.path} takes input of shape {tuple(declared_shape)}, but its bundle gives it {expected_shape}"
            )
