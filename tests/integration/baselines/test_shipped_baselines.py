import subprocess
import sys
from dataclasses import replace

import pytest

from edge.baselines.registry import SHIPPED_DIRECTORY, Baseline
from edge.baselines.scorer import open_scorer
from edge.baselines.windows import iter_windows
from edge.core.types import METHODS
from edge.video.file import FileSource
from tests.support.paths import DEMO_CLIP
from tests.support.processes import get_error_lines, parse_json_lines, run_command

# The shipped models' scores at FP32 for the demo's seconds 0 to 3 (calm) and 6 to 9 (fight). They detect changes
# to the feature extraction, and do not measure accuracy: the figures are rendered, and two methods miss the fight.
EXPECTED_DEMO_SCORES = {
    "tubes": [0.254, 0.182],
    "valdnet": [0.373, 0.757],
    "material-derivative": [0.563, 0.188],
    "radon": [0.489, 0.873],
}
METHODS_THAT_DETECT_FIGHT = {"valdnet", "radon"}


@pytest.fixture(scope="module")
def demo_windows():
    with FileSource(DEMO_CLIP) as source:
        return [window for window in iter_windows(source) if window.times_s[0] in (0, 6)]


@pytest.fixture(scope="module", params=METHODS[1:])
def method(request):
    return request.param


@pytest.fixture(scope="module")
def scorer(method):
    with open_scorer(Baseline.open(method), "onnxruntime") as window_scorer:
        yield window_scorer


@pytest.fixture(scope="module")
def scan_result(method, fight_clip):
    """A scan of the fight clip and a missing file, in a process that cannot import torch."""
    script = "import sys; sys.modules['torch'] = None; from edge.cli.scan import app; app()"
    command = [sys.executable, "-c", script, fight_clip, "missing.mp4", "--method", method, "--json"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def clip_list(fight_clip, calm_clip, tmp_path_factory):
    path = tmp_path_factory.mktemp("comparison") / "clips.csv"
    path.write_text(f"path,label\n{fight_clip},fight\n{calm_clip},normal\n")
    return path


def test_scorer_reproduces_demo_scores(method, scorer, demo_windows):
    scores = [scorer.score_window(window).score for window in demo_windows]
    assert scores == pytest.approx(EXPECTED_DEMO_SCORES[method], abs=0.02)


def test_scorer_gives_zero_for_still_window(scorer, demo_windows):
    window = demo_windows[1]
    assert scorer.score_window(replace(window, images_bgr=window.images_bgr[:1] * len(window))).score == 0


def test_scan_analyses_every_frame_without_torch(scan_result):
    (summary,) = (line for line in parse_json_lines(scan_result) if line["type"] == "summary")
    assert (summary["frames"], summary["analysed"]) == (100, 100)
    assert summary["score"] > 0.05


def test_scan_reports_event_for_violent_window(method, scan_result):
    lines = parse_json_lines(scan_result)
    (summary,) = (line for line in lines if line["type"] == "summary")
    expected_boxes = [[0, 0, 640, 360]] if method in METHODS_THAT_DETECT_FIGHT else []
    assert [line["box"] for line in lines if line["type"] == "end"] == expected_boxes
    assert summary["events"] == summary["violent"] == len(expected_boxes)


def test_scan_reports_missing_file(scan_result):
    last_line = parse_json_lines(scan_result)[-1]
    assert (scan_result.returncode, last_line["type"], last_line["source"]) == (1, "error", "missing.mp4")


def test_only_tubes_localize_the_action(method, scorer, demo_windows):
    box = scorer.score_window(demo_windows[1]).box
    if method == "tubes":
        assert 0 < (box[2] - box[0]) * (box[3] - box[1]) < 0.5
    else:
        assert box is None


def test_eval_compares_all_methods_in_one_table(clip_list):
    rows = parse_json_lines(run_command("edge-eval", clip_list, "--method", "ALL", "--json"))
    assert [row["method"] for row in rows] == list(METHODS)
    assert rows[0]["auc"]["value"] == 1
    assert all(row["cpu_s_per_s"] > 0 and (row["fights"], row["normal"]) == (1, 1) for row in rows)


def test_eval_rejects_model_of_other_method(clip_list):
    result = run_command("edge-eval", clip_list, "--method", f"radon={SHIPPED_DIRECTORY / 'tubes'}")
    assert result.returncode == 2
    assert "is a model of tubes" in get_error_lines(result)[0]


def test_live_path_does_not_import_baselines():
    script = "import sys, edge.cli.run, edge.cli.run_cameras, edge.cli.web_page; print(*sys.modules)"
    imported_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"edge.baselines", "skimage", "torch"}.intersection(imported_modules)
