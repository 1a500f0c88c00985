"""Complete training runs on a few rendered frames, for a few steps."""

import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from ultralytics import YOLO

from edge import Recognizer, UsageError
from edge.models.bundle import Bundle
from edge.training.detector.export import restore_detector
from edge.training.pipeline import train_bundle
from edge.utils.progress import create_null_progress
from tests.support.factories import analyse_source
from tests.support.training import TINY_RECIPE, write_yolo_dataset

MAIN_STAGE_RECIPE = TINY_RECIPE.apply_overrides({"refinement": {"steps": 0}, "polish": {"steps": 0}})


@pytest.fixture
def train(tmp_path, calm_clip, monkeypatch):
    """Train a bundle and open it. INT8 calibration reads a 3 s clip instead of the whole demo clip."""
    monkeypatch.setattr("edge.training.pipeline.DEMO_CLIP", calm_clip)

    def train_and_open(data_path, recipe, start_path=None):
        train_bundle(data_path, recipe, start_path, tmp_path / "model", create_null_progress)
        return Bundle.open(tmp_path / "model")

    return train_and_open


def test_train_bundle_on_stills_keeps_shipped_temporal_detector(train, tmp_path, fight_clip):
    bundle = train(write_yolo_dataset(tmp_path / "stills", fps=None).parent, TINY_RECIPE)
    assert bundle.manifest.temporal.sha256 == Bundle.open("rt").manifest.temporal.sha256
    with Recognizer(bundle.directory) as recognizer:
        assert analyse_source(recognizer, fight_clip)[0].violent


def test_train_bundle_on_video_frames_trains_detectors_and_flow_network(train, yolo_config_path, calm_clip):
    recipe = MAIN_STAGE_RECIPE.apply_overrides(
        {"motion": {"flow": "liteflownet", "steps": 2}, "flow": {"steps": 4, "finest": 4, "coarsest": 4}}
    )
    bundle = train(yolo_config_path, recipe)
    input_sizes = {role: network.input_wh for role, network in bundle.manifest.networks.items()}
    assert input_sizes == dict.fromkeys(("spatial", "temporal", "flow"), (160, 96))
    with Recognizer(bundle.directory) as recognizer:
        assert analyse_source(recognizer, calm_clip)[0].analysed == 29


def test_train_bundle_starts_from_ultralytics_checkpoint(train, yolo_config_path, tmp_path):
    checkpoint = YOLO("yolo11n.yaml")
    checkpoint.save(tmp_path / "start.pt")
    bundle = train(yolo_config_path, MAIN_STAGE_RECIPE, tmp_path / "start.pt")
    for role in ("spatial", "temporal"):
        trained_kernel = restore_detector(bundle.get_spec(role).path).body.model[1].conv.weight
        assert (trained_kernel - checkpoint.model.model[1].conv.weight).abs().max() < 0.01


def test_train_bundle_refuses_to_overwrite_output_directory(yolo_config_path, tmp_path):
    (tmp_path / "bundle.yaml").touch()
    with pytest.raises(UsageError, match="would be overwritten"):
        train_bundle(yolo_config_path, TINY_RECIPE, None, tmp_path, create_null_progress)
