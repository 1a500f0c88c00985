import pytest

from edge.utils.jetson import Board
from tests.support.processes import parse_json_lines, run_command
from tests.support.servers import find_free_port

PASSWORD = "secret-marker"


@pytest.fixture(scope="module")
def doctor_result(fight_clip):
    """One run with a readable file and a camera whose port is closed."""
    url = f"rtsp://user:{PASSWORD}@127.0.0.1:{find_free_port()}/"
    return run_command("edge-doctor", "--json", "--camera", fight_clip, "--camera", url)


@pytest.fixture(scope="module")
def checks(doctor_result):
    return {line["subject"].partition(":")[0]: line for line in parse_json_lines(doctor_result)}


def test_doctor_checks_system_and_model(checks):
    assert checks.keys() >= {"Board", "OpenCV", "Cache", "Backend", "Speed"}


def test_doctor_reports_camera_frame_rate(checks, fight_clip):
    assert "25 frames a second" in checks[str(fight_clip)]["seen"]


def test_doctor_fails_on_unreachable_camera(doctor_result, checks):
    assert doctor_result.returncode == 1
    assert checks["rtsp"]["verdict"] == "problem"
    assert "refused" in checks["rtsp"]["seen"]


def test_doctor_gives_remedy_for_each_failed_check(checks):
    assert all(line["remedy"] for line in checks.values() if line["verdict"] != "ok")


def test_doctor_redacts_camera_password(doctor_result):
    assert PASSWORD not in doctor_result.stdout + doctor_result.stderr


@pytest.mark.gpu
@pytest.mark.skipif(not Board.detect().is_jetson, reason="needs a Jetson with a CSI camera")
def test_doctor_accepts_csi_camera_on_jetson():
    assert run_command("edge-doctor", "--camera", "csi://0").returncode == 0
