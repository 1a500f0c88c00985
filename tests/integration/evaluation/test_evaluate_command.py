import csv
import json

import pytest

from edge.cli.evaluate import evaluate_models
from edge.config.site import CameraSettings
from edge.datasets.clips import Clip
from edge.errors import UsageError
from edge.evaluation.model_evaluation import evaluate_model
from edge.pipeline.results import Summary
from edge.utils.progress import create_null_progress

WHOLE_FRAME = [[0, 0], [1, 0], [1, 1], [0, 1]]
LEFT_HALF = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]


@pytest.fixture
def list_path(fight_clip, calm_clip, tmp_path):
    """Both labels are wrong, so the clips give one false alarm and one miss."""
    path = tmp_path / "clips.csv"
    path.write_text(f"filename,class\n{fight_clip},0\n{calm_clip},1\n")
    return path


@pytest.fixture
def config_path(tmp_path):
    path = tmp_path / "site.yaml"
    path.write_text(f"cameras: [{{name: gate, source: 0, ignore: [{WHOLE_FRAME}]}}, {{name: yard, source: 1}}]")
    return path


def read_records(capsys):
    return {record["type"]: record for record in map(json.loads, capsys.readouterr().out.splitlines())}


def test_evaluate_continues_after_a_corrupt_clip(list_path, capsys):
    list_path.with_name("corrupt.mp4").write_text("not a video")
    list_path.write_text(list_path.read_text().replace("class\n", "class\ncorrupt.mp4,1\n"))
    assert evaluate_models(list_path, as_json=True) == 1
    records = read_records(capsys)
    assert records["error"]["source"].endswith("corrupt.mp4")
    assert (records["figures"]["fights"], records["figures"]["normal"]) == (1, 1)


def test_evaluate_lists_and_saves_misses_and_false_alarms(list_path, fight_clip, calm_clip, tmp_path, capsys):
    assert evaluate_models(list_path, output_directory=tmp_path, as_json=True) == 0
    records = read_records(capsys)
    assert (records["false_alarm"]["path"], records["miss"]["path"]) == (str(fight_clip), str(calm_clip))
    rows = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert {row["outcome"]: float(row["score"]) for row in rows} == {
        outcome: records[outcome]["score"] for outcome in ("false_alarm", "miss")
    }


def test_evaluate_applies_the_settings_of_the_named_camera(list_path, config_path, capsys):
    evaluate_models(list_path, camera="Gate", config=config_path, as_json=True)
    assert read_records(capsys)["figures"]["false_alarms"] == 0


def test_evaluate_applies_the_rotation_of_the_only_camera(list_path, config_path, capsys):
    evaluate_models(list_path, as_json=True)
    upright_score = read_records(capsys)["miss"]["score"]
    config_path.write_text("cameras: [{name: gate, source: 0, rotation_degrees: 180}]")
    evaluate_models(list_path, config=config_path, as_json=True)
    assert read_records(capsys)["miss"]["score"] != upright_score


def test_evaluate_requires_a_camera_if_their_settings_differ(list_path, config_path):
    with pytest.raises(UsageError, match="--camera: gate, yard"):
        evaluate_models(list_path, config=config_path)


@pytest.mark.parametrize("fields", [{"privacy": [LEFT_HALF]}, {"zones": [LEFT_HALF]}, {"threshold": 0.9999}])
def test_evaluation_with_camera_settings_equals_the_pipeline(recognizer, fight_clip, fields):
    settings = CameraSettings(**fields)
    evaluation = evaluate_model(recognizer, [Clip(fight_clip, True)], settings, create_null_progress(""), pytest.fail)
    *_, summary = recognizer.run(fight_clip, recognizer.camera(settings=settings))
    assert isinstance(summary, Summary)
    assert [(result.score, len(result.events)) for result in evaluation.results] == [(summary.score, summary.events)]


def test_event_curve_counts_the_events_of_the_replay(recognizer, fight_clip, calm_clip):
    clips = [Clip(path, is_fight) for path in (fight_clip, calm_clip) for is_fight in (True, False)]
    progress = create_null_progress("")
    curve = evaluate_model(recognizer, clips, CameraSettings(), progress, pytest.fail, with_curve=True).event_curve
    point = curve.current_point
    assert (point.threshold, point.recall) == (recognizer.bundle.manifest.events.threshold, 0.5)
    assert point.false_events_per_hour == pytest.approx(3600 / 7, rel=0.02)
