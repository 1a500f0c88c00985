"""The shipped `accurate` model."""

import cv2
import numpy as np

from edge import Recognizer
from edge.config.root import Config
from edge.models.bundle import SHIPPED_DIRECTORY, Bundle
from edge.models.resolution import apply_config
from edge.preprocessing.flow import DisFlow
from edge.preprocessing.motion_history import convert_to_gray
from edge.training.synthetic.random_scenes import create_random_scene
from tests.support.processes import parse_json_lines, run_command

SIZE_WH = (320, 192)


def compute_endpoint_error(estimator, scene):
    images = (convert_to_gray(scene.render_frame(time_s).image_bgr) for time_s in (0.9, 1.0))
    flow = estimator.compute_flow(*map(estimator.prepare_image, images))
    return np.linalg.norm(cv2.resize(flow, SIZE_WH) + scene.compute_flow(1.0, 0.9), axis=2).mean()


def test_accurate_mode_raises_an_event_only_on_the_fight(fight_clip, calm_clip):
    result = run_command("edge-scan", fight_clip, calm_clip, "--mode", "accurate", "--json")
    summaries = [record for record in parse_json_lines(result) if record["type"] == "summary"]
    assert "model accurate" in result.stderr
    assert [(summary["violent"], summary["events"]) for summary in summaries] == [(True, 1), (False, 0)]


def test_shipped_models_stay_under_25_mb():
    assert sum(path.stat().st_size for path in SHIPPED_DIRECTORY.rglob("*.*")) < 25e6


def test_network_flow_has_a_lower_error_than_dis():
    scenes = [create_random_scene(np.random.default_rng([2000, index]), True, size_wh=SIZE_WH) for index in range(8)]
    with Recognizer(apply_config(Bundle.open("accurate"), Config(verifier="none"))) as recognizer:
        network_error = np.mean([compute_endpoint_error(recognizer.flow, scene) for scene in scenes])
    dis_error = np.mean([compute_endpoint_error(DisFlow(), scene) for scene in scenes])
    assert network_error < 0.9 * dis_error
