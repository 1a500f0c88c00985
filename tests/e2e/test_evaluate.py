import shutil

import cv2
import pytest

from tests.support.processes import parse_json_lines, run_command


@pytest.fixture(scope="module")
def data_directory(fight_clip, calm_clip, tmp_path_factory):
    directory = tmp_path_factory.mktemp("evaluate") / "data"
    for label, clip in (("fight", fight_clip), ("normal", calm_clip)):
        (directory / label).mkdir(parents=True)
        shutil.copy(clip, directory / label / "$x_$.mp4")  # invalid as Matplotlib math text
    return directory


@pytest.fixture(scope="module")
def records(data_directory):
    """The JSON output of a sweep of two models, whose plots are saved in `plots` beside `data_directory`."""
    arguments = "data", "--model", "rt", "--model", "paper", "--sweep", "--out", "plots", "--json"
    return parse_json_lines(run_command("edge-eval", *arguments, cwd=data_directory.parent))


def test_evaluate_reports_metrics(records):
    metrics = records[0]
    assert (metrics["fights"], metrics["normal"], metrics["auc"]["value"], metrics["false_alarms"]) == (1, 1, 1, 0)
    assert metrics["false_alarms_per_hour"]["high"] == pytest.approx(3.689 * 1200, rel=1e-3)


def test_evaluate_sweeps_every_pooling_at_every_cache_size(records):
    settings = {(row["encoding"], row["pooling"], row["cache_size"]) for row in records if row["type"] == "sweep"}
    assert len(settings) == 2 * 3 * 5


def test_evaluate_compares_later_models_with_the_first(records):
    assert [(row["model"], row["against"]) for row in records if row["type"] == "gain"] == [("paper", "rt")]


@pytest.mark.usefixtures("records")
def test_evaluate_saves_plots(data_directory):
    paths = sorted((data_directory.parent / "plots").glob("*.png"))
    assert [path.name for path in paths] == ["events.png", "roc.png", "sweep.png", "timelines.png"]
    assert all(cv2.imread(str(path)).std() > 10 for path in paths)


def test_evaluate_prints_tables_by_default(data_directory):
    assert "balanced accuracy" in run_command("edge-eval", data_directory).stdout
