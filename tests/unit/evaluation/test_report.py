import csv
from pathlib import Path

from edge.datasets.clips import Clip
from edge.evaluation.metrics import Estimate
from edge.evaluation.output_files import write_clip_scores
from edge.evaluation.replay import ClipResult
from edge.evaluation.report import ALL_DATASETS, compute_dataset_metrics, estimate_auc_gain, group_by_dataset


def make_result(is_fight, score, dataset="set"):
    return ClipResult(Clip(Path("clip.mp4"), is_fight, dataset=dataset, group="yard"), 1, [(0, score)], [], None)


def test_auc_gain_on_one_group_has_the_widest_interval():
    correct = [make_result(True, 1.0), make_result(False, 0.0)]
    inverted = [make_result(True, 0.0), make_result(False, 1.0)]
    assert estimate_auc_gain(inverted, correct) == Estimate(-1, -1, 1)


def test_group_by_dataset_adds_a_pooled_group_only_for_several_data_sets():
    first = make_result(True, 1.0, "a")
    second = make_result(True, 1.0, "b")
    assert group_by_dataset([first]) == {"a": [first]}
    assert group_by_dataset([second, first]) == {"a": [first], "b": [second], ALL_DATASETS: [second, first]}


def test_dataset_metrics_count_normal_clips_at_the_level_that_keeps_85_percent():
    fights = [make_result(True, index / 20) for index in range(1, 21)]
    metrics = compute_dataset_metrics("set", fights + [make_result(False, score) for score in (0.19, 0.2, 0.9)])
    assert (metrics.score_at_85_recall, metrics.normal_at_85_recall) == (0.2, 2)


def test_scores_file_escapes_formulas_and_marks_undecided_clips(tmp_path):
    undecided = ClipResult(Clip(Path("=1+1.mp4"), False), 0.1, [], [], None)
    write_clip_scores({"rt": [undecided, make_result(True, 0.25)]}, tmp_path / "scores.csv")
    rows = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    expected = [("'=1+1.mp4", "", "undecided"), ("clip.mp4", "0.25", "miss")]
    assert [(row["path"], row["score"], row["outcome"]) for row in rows] == expected
