#!/usr/bin/env python3
"""Prints the end-point error of each flow estimator, on the Middlebury pairs and on held-out rendered scenes.

usage: check_flow.py MIDDLEBURY_DIRECTORY [MODEL]
"""

import sys
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from edge.core.types import Float32Array, UInt8Array
from edge.models.bundle import Bundle
from edge.preprocessing.flow import DisFlow, NetworkFlow
from edge.training.flow.dataset import render_flow_pair
from edge.training.flow.export import create_training_flow

SCENE_COUNT = 100
HELD_OUT_SEED = 1000
"""Training does not use this seed."""


def compute_endpoint_errors(
    estimator: DisFlow | NetworkFlow, first: UInt8Array, second: UInt8Array, expected_flow: Float32Array
) -> Float32Array:
    """Return the error in pixels at each point of `first`, for the flow to `second`."""
    height, width = first.shape
    padded = [np.pad(gray, ((0, -height % 32), (0, -width % 32)), "symmetric") for gray in (second, first)]
    flow = cv2.resize(-estimator.compute_flow(*map(estimator.prepare_image, padded)), padded[0].shape[::-1])
    return cast(Float32Array, np.linalg.norm(flow[:height, :width] - expected_flow, axis=2))


def read_middlebury_pair(directory: Path) -> tuple[UInt8Array, UInt8Array, Float32Array]:
    """Return the two gray images in `directory`, and the ground-truth flow between them."""
    first, second = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(directory.glob("frame1?.png")))
    return cast(UInt8Array, first), cast(UInt8Array, second), np.load(directory / "flow10.npz")["flow"]


def main(middlebury_directory: str, model: str = "accurate") -> None:
    middlebury_pairs = [read_middlebury_pair(path) for path in sorted(Path(middlebury_directory).glob("*/"))]
    rendered_pairs = [
        render_flow_pair(np.random.default_rng([HELD_OUT_SEED, index]), (320, 192)) for index in range(SCENE_COUNT)
    ]
    body_mask = np.array([flow.any(axis=2) for _, _, flow in rendered_pairs])
    estimators: dict[str, DisFlow | NetworkFlow] = {
        "DIS": DisFlow(),
        "DIS, sparse": DisFlow(is_sparse=True),
        model: create_training_flow(Bundle.open(model).get_spec("flow").path),
    }
    for name, estimator in estimators.items():
        middlebury_error = np.mean([np.nanmean(compute_endpoint_errors(estimator, *pair)) for pair in middlebury_pairs])
        rendered_errors = np.array([compute_endpoint_errors(estimator, *pair) for pair in rendered_pairs])
        print(
            f"{name:12} Middlebury {middlebury_error:.3f} px; rendered {rendered_errors.mean():.3f} px, "
            f"on the bodies {rendered_errors[body_mask].mean():.3f} px"
        )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
