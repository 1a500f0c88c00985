"""What edge-bench counts and reports. No speed is asserted."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from edge.utils.jetson import Board
from tests.support.paths import PROJECT_ROOT
from tests.support.processes import parse_json_lines, run_command


def run_benchmark(*arguments, **options):
    result = run_command("edge-bench", *arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    (report,) = parse_json_lines(result)
    return report


def test_benchmark_script_excludes_skipped_frames(tmp_path):
    (tmp_path / "config.yaml").write_text("rate_hz: 5")
    options = ["--seconds", "4", "--rounds", "1", "--config", tmp_path / "config.yaml", "--json"]
    report = json.loads(subprocess.check_output([sys.executable, PROJECT_ROOT / "scripts/benchmark_fps.py", *options]))
    assert report["frames"] == 40
    assert report["contenders"][0]["analysed"] == 19


@pytest.mark.skipif(not (find_spec("ultralytics") and find_spec("openvino")), reason="needs the train extra")
def test_peers_analyse_same_frames_as_product(calm_clip, tmp_path):
    report = run_benchmark(calm_clip, "--peer", "--seconds", 4, "--rounds", 1, cwd=tmp_path)
    product, stock_peer, bundle_peer = report["contenders"]
    assert product["analysed"] == stock_peer["analysed"] == bundle_peer["analysed"] == 39
    assert set(product["stages_ms"]) == set(stock_peer["stages_ms"])
    assert report["times_peer"] == product["fps"] / stock_peer["fps"]
    assert not any(tmp_path.iterdir())


def test_live_benchmark_uses_camera_count_and_still_ratio(calm_clip):
    report = run_benchmark(calm_clip, "--cameras", 2, "--seconds", 2, "--still", 0.99)
    assert report["cameras"] == 2
    assert report["rested_share"] > 0.8
    assert report["slowest_hz"] > 0


def test_scan_benchmark_measures_short_and_repeated_recording(calm_clip):
    report = run_benchmark(calm_clip, "--scan", "--seconds", 2)
    assert [run["footage_s"] for run in report["runs"]] == pytest.approx([2, 20], abs=0.1)


@pytest.mark.gpu
@pytest.mark.skipif(not Board.detect().is_jetson, reason="needs a Jetson")
def test_benchmark_reports_power_on_jetson():
    assert run_benchmark("--rounds", 1)["contenders"][0]["watts"] > 1
