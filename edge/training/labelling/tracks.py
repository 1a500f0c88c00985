"""Propagates a key frame's person boxes along the optical flow, and finds the region with the most motion."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from edge.core.types import Float32Array, UInt8Array
from edge.preprocessing.flow import DisFlow, estimate_camera_motion
from edge.training.data.frame_difference import compute_change_mask, crop_box

MIN_MOTION_PX = 0.7
TORSO_INSETS = np.array([0.3, 0.2, -0.3, -0.4], np.float32)
"""Offsets from a box's xyxy to its torso, as ratios of the box size."""


@dataclass(frozen=True)
class Tracks:
    """The boxes of a key frame, tracked through the neighboring frames."""

    xyxy_by_frame: dict[int, Float32Array]
    speeds: Float32Array
    """For each box, in body heights per second, relative to the background."""


@dataclass(frozen=True)
class MotionRegion:
    """A connected region of moving pixels."""

    xyxy: Float32Array
    center_xy: Float32Array
    energy: Float32Array
    """The square root of the speed at each pixel of the image; zero outside the region."""


def track_boxes(
    gray_images: list[UInt8Array], times_s: list[float], key_index: int, xyxy: Float32Array, radius_s: float
) -> Tracks:
    """Track the boxes `xyxy` of the image at `key_index` forwards and backwards, for about `radius_s` seconds."""
    flow = DisFlow()
    flow_inputs = [flow.prepare_image(image) for image in gray_images]
    xyxy_by_frame = {key_index: xyxy}
    displacements = np.zeros((len(xyxy), 2), np.float32)
    for direction in (1, -1):
        index = key_index
        while (
            0 <= index + direction < len(gray_images)
            and abs(times_s[index + direction] - times_s[key_index]) <= radius_s
        ):
            # The vectors are on the grid of frame `index`, at half resolution, and point to the next frame.
            vectors = -flow.compute_flow(flow_inputs[index + direction], flow_inputs[index])
            boxes = xyxy_by_frame[index]
            shifts = np.array([_estimate_torso_shift(vectors, box / 2) for box in boxes], np.float32).reshape(-1, 2)
            displacements += direction * (shifts - estimate_camera_motion(vectors))
            index += direction
            xyxy_by_frame[index] = boxes + np.tile(shifts, 2)
    duration_s = max(times_s[max(xyxy_by_frame)] - times_s[min(xyxy_by_frame)], 1e-3)
    heights = np.maximum(xyxy[:, 3] - xyxy[:, 1], 1)
    return Tracks(xyxy_by_frame, np.linalg.norm(displacements, axis=1) / heights / duration_s)


def _estimate_torso_shift(vectors: Float32Array, box: Float32Array) -> Float32Array:
    """Return the median flow in the middle of `box`, which has the least background and limb motion."""
    torso = box + np.tile(box[2:] - box[:2], 2) * TORSO_INSETS
    return cast(Float32Array, np.median(cast(Float32Array, crop_box(vectors, torso)).reshape(-1, 2), axis=0))


def find_motion_region(flow: DisFlow, earlier: UInt8Array, later: UInt8Array) -> MotionRegion | None:
    """Return the region with the highest motion energy between two grayscale images, or None if nothing moves."""
    vectors = flow.compute_flow(flow.prepare_image(earlier), flow.prepare_image(later))
    speed = cv2.resize(np.linalg.norm(vectors - estimate_camera_motion(vectors), axis=2), later.shape[::-1])
    energy = np.sqrt(speed) * (compute_change_mask(earlier, later) & (speed > MIN_MOTION_PX))
    mask = cv2.morphologyEx((energy > 0).astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((13, 13), np.uint8))
    # Component 0 is the background.
    component_count, component_map, stats, centers = cv2.connectedComponentsWithStats(mask)
    if component_count < 2:
        return None
    component = 1 + int(np.bincount(component_map.ravel().astype(np.intp), energy.ravel())[1:].argmax())
    left, top, width, height = stats[component, :4]
    return MotionRegion(
        xyxy=np.array([left, top, left + width, top + height], np.float32),
        center_xy=centers[component].astype(np.float32),
        energy=(energy * (component_map == component)).astype(np.float32),
    )
