"""edge-train, from directories of labelled clips to a bundle that runs."""

from contextlib import closing
from importlib.util import find_spec

import numpy as np
import pytest
import yaml

from edge import Recognizer
from edge.models.training_clips import read_training_fingerprints
from edge.training.synthetic.random_scenes import create_random_scene
from edge.video.writer import VideoWriter
from tests.support.factories import analyse_source
from tests.support.processes import run_command
from tests.support.training import SCENE_WH, TINY_RECIPE_OVERRIDES

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="needs the train extra")
CLIP_COUNT = 4


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("train")
    (directory / "recipe.yaml").write_text(yaml.safe_dump(TINY_RECIPE_OVERRIDES))
    for clip_index in range(CLIP_COUNT):
        is_fight = bool(clip_index % 2)
        scene = create_random_scene(np.random.default_rng(clip_index), has_fight=is_fight, size_wh=SCENE_WH)
        label_directory = directory / "data" / ("fight" if is_fight else "normal")
        label_directory.mkdir(parents=True, exist_ok=True)
        with closing(VideoWriter(label_directory / f"{clip_index}.mp4", SCENE_WH)) as writer:
            for frame_index in range(10):
                writer.write_image(scene.render_frame(frame_index / 10).image_bgr, frame_index / 10)
    return directory


@pytest.fixture(scope="module")
def train_result(working_directory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("HF_HUB_OFFLINE")
        result = run_command("edge-train", "data", "--out", "model", "--recipe", "recipe.yaml", cwd=working_directory)
    if "cannot download" in result.stderr:
        pytest.skip("needs the person detector from huggingface.co")
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def bundle_directory(working_directory, train_result):
    return working_directory / "model"


def test_train_prints_validation_metrics(train_result):
    assert "validation" in train_result.stdout


def test_train_records_fingerprint_of_every_clip(bundle_directory):
    assert len(read_training_fingerprints(bundle_directory)) == CLIP_COUNT


def test_trained_bundle_analyses_a_clip(bundle_directory, calm_clip):
    with Recognizer(bundle_directory) as recognizer:
        assert analyse_source(recognizer, calm_clip)[0].analysed == 29
