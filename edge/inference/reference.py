"""Reference inputs and outputs (`*.reference.npz`), which detect an incorrect engine on the device that built it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from zipfile import BadZipFile

import numpy as np

from edge.core.types import Float32Array, UInt8Array
from edge.errors import BundleError, GpuError
from edge.inference.factory import get_runner_class
from edge.inference.runner import Runner
from edge.inference.yolo_output import END_TO_END_COLUMN_COUNT
from edge.models.spec import ModelSpec
from edge.utils.filesystem import compute_sha256

FORMAT_VERSION = 1
TOLERANCES = {"auto": 0.1, "fp32": 0.05, "fp16": 0.1, "int8": 0.5}
"""Limits for `measure_error`, by precision. Rounding causes a third of these or less; an all-zero output gives 1."""


@dataclass(frozen=True)
class ReferenceOutputs:
    """Network inputs and their float32 outputs, stacked along the first axis."""

    inputs: UInt8Array
    outputs: Float32Array

    @classmethod
    def compute(cls, spec: ModelSpec, inputs: Sequence[UInt8Array]) -> "ReferenceOutputs":
        """Run the network of `spec` on `inputs`, in float32 on the CPU."""
        with get_runner_class("onnxruntime")(replace(spec, precision="fp32"), 1) as runner:
            return cls(np.stack(inputs), np.concatenate([runner.infer([[planes]]) for planes in inputs]))

    @classmethod
    def load(cls, spec: ModelSpec) -> "ReferenceOutputs | None":
        """Read `spec.reference_path`. Return None if it is missing or belongs to a different network."""
        if not spec.reference_path.exists():
            return None
        try:
            with np.load(spec.reference_path) as archive:
                actual = (archive["version"], archive["sha256"], archive["inputs"].shape[1:])
                expected = (FORMAT_VERSION, compute_sha256(spec.path), spec.shape)
                return cls(archive["inputs"], archive["outputs"].astype(np.float32)) if actual == expected else None
        except (BadZipFile, EOFError, KeyError, ValueError):
            raise BundleError(f"damaged bundle: {spec.reference_path}; copy or install the bundle again") from None

    def save(self, spec: ModelSpec) -> None:
        """Write `spec.reference_path`, with the outputs in float16."""
        np.savez_compressed(
            spec.reference_path,
            version=FORMAT_VERSION,
            sha256=compute_sha256(spec.path),
            inputs=self.inputs,
            outputs=self.outputs.astype(np.float16),
        )

    def measure_error(self, runner: Runner) -> float:
        """Return the largest relative error of `runner`, on each input alone and on a full batch."""
        input_count = len(self.inputs)
        batches = [[index] for index in range(input_count)]
        batches.append([row % input_count for row in range(runner.max_batch_size)])
        errors: list[float] = []
        for indices in batches:
            outputs = runner.infer([[self.inputs[index]] for index in indices])
            errors.extend(map(_compute_output_error, outputs, self.outputs[indices]))
        return float(np.max(errors))

    def check_runner(self, runner: Runner, spec: ModelSpec) -> None:
        """Raise GpuError if the error of `runner` is NaN or exceeds the tolerance for `spec.precision`."""
        error = self.measure_error(runner)
        tolerance = TOLERANCES[spec.precision]
        if not error <= tolerance:
            raise GpuError(
                f"refusing the engine for {spec.path}: its output differs from the reference by {error:.0%}, "
                f"tolerance {tolerance:.0%} on {runner.description}; "
                "run edge-build --force, or choose another --precision"
            )


def _compute_output_error(actual: Float32Array, expected: Float32Array) -> float:
    """A 2-D output is a YOLO detector's. Any other, such as a flow field or a vector, is compared as a whole."""
    if expected.ndim != 2:
        return _compute_relative_error(actual, expected)
    if expected.shape[1] == END_TO_END_COLUMN_COUNT:
        # Rows of nearly equal score may change order, so only the scores are compared.
        return _compute_relative_error(actual[:, 4], expected[:, 4])
    # Box errors are relative to the box size, and weighted by the score.
    weights = expected[4:].sum(axis=0)
    box_errors = np.abs(actual[:4] - expected[:4]).sum(axis=0) / np.maximum(expected[2:4].mean(axis=0), 1)
    box_error = box_errors @ weights / max(weights.sum(), 1)
    return float(np.max([_compute_relative_error(actual[4:], expected[4:]), box_error]))


def _compute_relative_error(actual: Float32Array, expected: Float32Array) -> float:
    return float(np.linalg.norm(actual - expected)) / max(float(np.linalg.norm(expected)), 0.1)
