"""Scene content that causes errors in a detector trained on ordinary footage: crowds, workouts and unusual scales."""

from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from edge.core.types import Size, UInt8Array
from edge.training.data.frame_difference import compute_change_mask
from edge.training.data.snippets import BoxLabels
from edge.training.synthetic.random_scenes import create_crowd_scene, create_random_scene, create_workout_scene
from edge.training.synthetic.scene import Scene

RESCALE_PROBABILITY = 0.4
PERSON_HEIGHT_RANGE = (0.11, 0.8)
"""As ratios of the input height. Both labels use this range, so that size does not predict the label."""
NORMAL_PASTE_PROBABILITY = 0.25
FIGHT_PASTE_PROBABILITY = 0.06
"""Above 0, so that paste artifacts do not predict the label."""
MIN_PASTED_MOTION_RATIO = 0.1


def sample_hard_scene(rng: Generator, size_wh: Size) -> Scene:
    """Draw a synthetic workout, crowd or ordinary scene of `size_wh` pixels."""
    selector = rng.random()
    if selector < 0.25:
        return create_workout_scene(rng, size_wh=size_wh)
    if selector < 0.55:
        return create_crowd_scene(rng, has_fight=bool(rng.random() < 0.2), size_wh=size_wh)
    return create_random_scene(rng, has_fight=bool(rng.random() < 0.7), size_wh=size_wh)


def sample_scale(rng: Generator, scale: float, boxes: BoxLabels, input_height_px: int) -> float:
    """Return `scale` or, with `RESCALE_PROBABILITY`, a scale factor that gives `boxes` a random median height."""
    xyxy = boxes.xyxy[boxes.is_confident]
    if rng.random() > RESCALE_PROBABILITY or not len(xyxy):
        return scale
    target_height_px = input_height_px * np.exp(rng.uniform(*np.log(PERSON_HEIGHT_RANGE)))
    median_height_px = max(np.median(xyxy[:, 3] - xyxy[:, 1]), 1)
    return float(np.clip(target_height_px / median_height_px, 0.3 * scale, 2.2 * scale))


def antialias_images(images: list[UInt8Array], scale: float) -> list[UInt8Array]:
    """Blur `images` if they are about to be resized by a factor `scale` below 0.5."""
    if scale >= 0.5:
        return images
    return [cast(UInt8Array, cv2.GaussianBlur(image, (0, 0), 0.35 / scale)) for image in images]


def paste_people(
    rng: Generator, images: list[UInt8Array], boxes: BoxLabels, is_fight: bool
) -> tuple[list[UInt8Array], BoxLabels]:
    """Randomly simulate a crowd by pasting copies of the moving people beside them; return the images and boxes.

    Only changed pixels are pasted, so that the border of a patch causes no motion.
    """
    moving_rows = np.flatnonzero(boxes.is_confident & (boxes.motion_ratio > MIN_PASTED_MOTION_RATIO))
    probability = FIGHT_PASTE_PROBABILITY if is_fight else NORMAL_PASTE_PROBABILITY
    if rng.random() > probability or not len(moving_rows) or len(images) < 2:
        return images, boxes
    source = np.stack(images)
    output = source.copy()
    output_boxes = [boxes]
    size_wh = np.array(images[0].shape[1::-1])
    change_mask = compute_change_mask(images[0], images[-1]).astype(np.uint8)
    motion_mask = cv2.dilate(change_mask, np.ones((5, 5), np.uint8)).astype(bool)
    for row in rng.choice(moving_rows, rng.integers(2, 9)):
        corners = boxes.xyxy[row].reshape(2, 2)
        box_wh = corners[1] - corners[0]
        start_xy, end_xy = (corners + np.outer([-1, 1], box_wh * (0.25, 0.05))).clip(0, size_wh).astype(int)
        shift = np.clip(rng.normal(0, (1.1, 0.25)) * box_wh, -start_xy, size_wh - end_xy).astype(int)
        patch = source[:, start_xy[1] : end_xy[1], start_xy[0] : end_xy[0]]
        mask = motion_mask[start_xy[1] : end_xy[1], start_xy[0] : end_xy[0]]
        if rng.random() < 0.4:  # Horizontal flip.
            patch = patch[:, :, ::-1]
            mask = mask[:, ::-1]
            corners = np.column_stack([start_xy[0] + end_xy[0] - corners[::-1, 0], corners[:, 1]])
        if rng.random() < 0.3:  # Time reversal.
            patch = patch[::-1]
        left, top = start_xy + shift
        right, bottom = end_xy + shift
        np.copyto(output[:, top:bottom, left:right], patch, where=mask)
        pasted_xyxy = (corners + shift).reshape(1, 4).astype(np.float32)
        output_boxes.append(replace(boxes[np.arange(len(boxes)) == row], xyxy=pasted_xyxy))
    return list(output), BoxLabels.merge(output_boxes)
