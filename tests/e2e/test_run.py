"""`edge-run` and `edge-scan` as processes, with pipes and a terminal."""

import os
import pty
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from edge.training.synthetic.demo import DEMO_FIGHT_S
from tests.support.paths import PROJECT_ROOT, SCRIPTS_DIRECTORY
from tests.support.processes import parse_json_lines, run_command, run_ffmpeg

EVENT_KEYS = {"type", "id", "camera", "start_time", "end_time", "score", "top_score", "box", "actions"}


@pytest.fixture(scope="module")
def demo():
    """`edge-run --demo --json` with standard output on a pipe and standard error on a terminal."""
    master, slave = pty.openpty()
    command = [SCRIPTS_DIRECTORY / "edge-run", "--demo", "--json"]
    screen = b""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=slave, text=True, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(slave)
        try:
            while chunk := os.read(master, 1 << 16):
                screen += chunk
        except OSError:  # EIO: the process closed the terminal
            os.close(master)
        stdout = process.stdout.read()
    assert process.returncode == 0
    *events, summary = parse_json_lines(SimpleNamespace(stdout=stdout))
    return SimpleNamespace(events=events, summary=summary, screen=screen.decode())


def test_demo_raises_one_event_during_its_fight(demo):
    start, end = (event for event in demo.events if event["type"] != "update")
    assert (start["type"], end["type"]) == ("new", "end")
    assert 0 <= start["start_time"] - DEMO_FIGHT_S[0] < 2
    assert abs(end["end_time"] - DEMO_FIGHT_S[1]) < 1.5


def test_demo_event_box_is_around_the_fight(demo):
    left, top, right, bottom = demo.events[-1]["box"]
    assert left < 320 < right
    assert (right - left) * (bottom - top) < 640 * 360 / 5


def test_demo_output_has_the_documented_fields(demo):
    assert all(set(event) == EVENT_KEYS for event in demo.events)
    expected = {"type": "summary", "duration_s": 14, "frames": 350, "analysed": 139, "violent": True, "events": 1}
    assert demo.summary.items() >= expected.items()


def test_terminal_shows_the_backend_and_a_status_line(demo):
    assert "on the CPU" in demo.screen
    assert "####" in demo.screen or "calm " in demo.screen


def test_closed_pipe_exits_1_without_a_traceback(calm_clip):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [SCRIPTS_DIRECTORY / "edge-run", "--camera", calm_clip, "--json", "--explain"]
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True, timeout=60)
    os.close(write_end)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr


@pytest.fixture(scope="module")
def paper_summaries(fight_clip, calm_clip, tmp_path_factory):
    short_clip = run_ffmpeg("-i", fight_clip, "-frames:v", 12, tmp_path_factory.mktemp("paper") / "short.mp4")
    config_path = PROJECT_ROOT / "configs/paper.yaml"
    options = ("--config", config_path, "--precision", "fp32", "--json")
    result = run_command("edge-scan", fight_clip, calm_clip, short_clip, *options)
    summaries = (line for line in parse_json_lines(result) if line["type"] == "summary")
    return dict(zip(("fight", "calm", "short"), summaries, strict=True))


def test_paper_config_analyses_every_frame(paper_summaries):
    summary = paper_summaries["fight"]
    assert (summary["analysed"], summary["decided"]) == (summary["frames"] - 1, True)


def test_paper_config_scores_the_fight_above_the_calm_clip(paper_summaries):
    # The published method stays below the threshold of 0.5 on this rendered fight.
    assert paper_summaries["fight"]["score"] == pytest.approx(0.450, abs=0.01)
    assert paper_summaries["calm"]["score"] == pytest.approx(0.354, abs=0.01)


def test_paper_config_leaves_a_short_clip_undecided(paper_summaries):
    assert (paper_summaries["short"]["decided"], paper_summaries["short"]["violent"]) == (False, False)


@pytest.fixture
def mixed_directory(fight_clip, calm_clip, tmp_path):
    (tmp_path / "nested").mkdir()
    shutil.copy(fight_clip, tmp_path / "nested" / "z [bold].MP4")
    shutil.copy(calm_clip, tmp_path / os.fsdecode(b"caf\xe9\n.mp4"))
    (tmp_path / "a.mp4").write_text("not a video")
    (tmp_path / "notes.txt").write_text("ignored")
    return tmp_path


def test_scan_continues_after_an_invalid_file(mixed_directory):
    result = run_command("edge-scan", mixed_directory, "--json")
    outcomes = [(line["type"], line.get("violent")) for line in parse_json_lines(result) if "source" in line]
    assert (result.returncode, outcomes) == (
        1,
        [("skipped", None), ("error", None), ("summary", False), ("summary", True)],
    )


def test_scan_prints_file_names_without_interpreting_them(mixed_directory):
    stdout = run_command("edge-scan", mixed_directory).stdout
    assert "z [bold].MP4: violent" in stdout
    assert "\\n.mp4: calm" in stdout
