"""Toy datasets and recipes for the training tests. This module does not import torch."""

import cv2
import numpy as np
import yaml

from edge.core.events import ACTION_CLASSES, DEFAULT_DEGREES
from edge.training.data.yolo import load_yolo_snippets
from edge.training.recipe import Recipe
from edge.training.synthetic.random_scenes import create_random_scene
from edge.utils.progress import create_null_progress

SCENE_WH = (320, 192)
_TINY_SCHEDULE = {"backbone": "mobilenetv4_conv_small", "pretrained": False, "steps": 4, "batch": 2}
TINY_RECIPE_OVERRIDES = {
    "input_wh": [160, 96],
    "spatial": _TINY_SCHEDULE,
    "temporal": dict(_TINY_SCHEDULE),
    "refinement": {"steps": 2},
    "polish": {"steps": 2, "teacher_gain": 0},
}
TINY_RECIPE = Recipe().apply_overrides(TINY_RECIPE_OVERRIDES)


def write_yolo_dataset(directory, fps=10):
    """Write 12 rendered frames of a fight with their labels, and return the path of data.yaml."""
    scene = create_random_scene(np.random.default_rng(1), has_fight=True, size_wh=SCENE_WH)
    for name in ("images", "labels"):
        (directory / name / "train").mkdir(parents=True)
    for index in range(12):
        frame = scene.render_frame(index / 10)
        cv2.imwrite(str(directory / f"images/train/yard_{index}.jpg"), frame.image_bgr)
        top_left, bottom_right = np.hsplit(frame.xyxy / (SCENE_WH * 2), 2)
        class_ids = [ACTION_CLASSES.index(action) for action in frame.actions]
        rows = np.column_stack([class_ids, (top_left + bottom_right) / 2, bottom_right - top_left])
        np.savetxt(directory / f"labels/train/yard_{index}.txt", rows, "%g")
    config_path = directory / "data.yaml"
    config_path.write_text(yaml.safe_dump({"train": "images/train", "names": list(ACTION_CLASSES), "fps": fps}))
    return config_path


def load_snippets(config_path):
    return load_yolo_snippets(config_path, DEFAULT_DEGREES, create_null_progress(""))
