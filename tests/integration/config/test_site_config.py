"""The checks of a site config that involve its sources and publishers."""

import re

import pytest

from edge.cli.config_check import check_config_file
from edge.cli.options import ModelOptions
from edge.config.root import Config
from edge.errors import UsageError
from edge.service.camera_spec import select_cameras
from tests.support.paths import PROJECT_ROOT
from tests.support.processes import get_error_lines, run_command
from tests.support.servers import create_certificate

CAMERA = "cameras:\n  - name: gate\n    source: rtsp://admin:MARKER@127.0.0.1/live\n"
WHOLE_FRAME = "[[[0, 0], [1, 0], [1, 1], [0, 1]]]"
LEFT_HALF = "[[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]]"
RIGHT_HALF = "[[[0.5, 0], [1, 0], [1, 1], [0.5, 1]]]"


@pytest.fixture
def list_mistakes(tmp_path, capsys):
    def check_text(text):
        path = tmp_path / "site.yaml"
        path.write_text(text)
        exit_status = check_config_file(ModelOptions(config=path))
        lines = capsys.readouterr().err.splitlines()
        assert exit_status == (2 if lines else 0)
        return lines

    return check_text


@pytest.fixture
def example_path(tmp_path):
    """configs/site.yaml with every commented-out setting enabled."""
    lines = (PROJECT_ROOT / "configs/site.yaml").read_text().splitlines()
    header_length = next(index for index, line in enumerate(lines) if not line.startswith("#"))
    create_certificate(tmp_path).rename(tmp_path / "camera-ca.pem")
    path = tmp_path / "site.yaml"
    path.write_text("\n".join(line.removeprefix("#") for line in lines[header_length:]))
    return path


@pytest.fixture
def config_with_shared_address():
    return Config(cameras=[{"name": user, "source": f"rtsp://{user}:a@127.0.0.1/live"} for user in ("first", "second")])


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (CAMERA + "  - name: yard\n    source: rtps://a:MARKER@127.0.0.1/", "line 5: .*not a supported URL"),
        (CAMERA + "    record: rtsp://a:${UNSET}@127.0.0.1/", r"line 4: \$\{UNSET\} is not set"),
        (CAMERA + "    record: rtps://127.0.0.1/${TOKEN}", r"line 4: rtps://127.0.0.1/\$\{TOKEN\}: not a"),
        ("mqtt: {host: 127.0.0.1, ca_file: none.pem}", "line 1: ca_file"),
        ("webhooks:\n  - {url: 'http://127.0.0.1/', secret: MARKER}", "line 2: secret: .*openssl rand"),
        ("webhooks:\n  - {url: '127.0.0.1/MARKER', secret: x}", "line 2: url: expected http"),
        ("webhooks:\n" + f"  - {{url: 'http://127.0.0.1/', secret: {'a' * 32}}}\n" * 2, "line 3: .*listed twice"),
        ("# only a comment", "is empty"),
        ("version: 2\nnovel: 1", "upgrade"),
        ("mqtt:\n  host: 127.0.0.1\n  user: a\n  password: $MARKER", "line 4: password: .*with braces"),
        (CAMERA + "    threshold: 0.999", "line 4: gate cannot alarm: the threshold is 0.999"),
        (CAMERA + "events: {threshold: 0.999}", "line 4: gate cannot alarm"),
        ("events: {start_s: 300}", "line 1: no camera can alarm: events.start_s"),
        (CAMERA + f"    ignore: {WHOLE_FRAME}", "line 4: gate cannot alarm: .*the whole picture"),
        (CAMERA + f"    ignore: {LEFT_HALF}\n    privacy: {RIGHT_HALF}", "line 4: .*ignore and privacy cover"),
        (CAMERA + f"    zones: {LEFT_HALF}\n    privacy: {LEFT_HALF}", "line 5: .*all of its zones"),
    ],
)
def test_check_config_error_names_line_without_secrets(list_mistakes, text, expected_message, monkeypatch):
    monkeypatch.setenv("TOKEN", "MARKER")
    (mistake,) = list_mistakes(text)
    assert re.search(expected_message, mistake)
    assert "MARKER" not in mistake


def test_check_config_reports_all_mistakes_at_once(list_mistakes):
    lines = [
        "storage: {max_gb: plenty}  # wrong",
        "cameras:",
        "  - name: gate  # wrong: it has no source",
        "  - name: yard",
        "    source: rtps://127.0.0.1/  # wrong",
        "    armed: frei  # wrong",
        "    treshold: 0.9  # wrong",
        f"    ignore: {WHOLE_FRAME}  # wrong",
        "mqtt:",
        "  host: 127.0.0.1",
        "  port: 0  # wrong",
        "  user: ${UNSET}  # wrong",
        "  password: $UNSET  # wrong",
    ]
    line_numbers = [int(re.search(r"line (\d+)", mistake)[1]) for mistake in list_mistakes("\n".join(lines))]
    assert sorted(line_numbers) == [number for number, line in enumerate(lines, 1) if "# wrong" in line]


def test_check_config_accepts_a_small_zone_beside_an_ignored_area(list_mistakes):
    zone = "[[[0.1, 0.1], [0.2, 0.1], [0.2, 0.2]]]"
    assert list_mistakes(CAMERA + f"    zones: {zone}\n    ignore: {RIGHT_HALF}") == []


def test_check_config_names_missing_secret_of_example(example_path):
    result = run_command("edge-run", "--check-config", "--config", example_path)
    assert "GATE_PASSWORD" in get_error_lines(result)[0]


def test_check_config_accepts_example_with_all_settings(example_path, monkeypatch):
    for name in ("GATE_PASSWORD", "MQTT_PASSWORD", "WEBHOOK_SECRET"):
        monkeypatch.setenv(name, "a" * 32)
    result = run_command("edge-run", "--check-config", "--config", example_path)
    assert result.returncode == 0, result.stderr
    assert "desk, gate; alerts go to: mqtt, webhook 1" in result.stdout


def test_select_cameras_matches_name_or_url():
    config = Config(cameras=[{"name": "gate", "source": "rtsp://admin:a@127.0.0.1/live"}])
    arguments = ["GATE", "rtsp://other:login@127.0.0.1/live", "a.mp4"]
    assert select_cameras(config, arguments) == [config.cameras[0], config.cameras[0], "a.mp4"]


def test_select_cameras_distinguishes_by_credentials(config_with_shared_address):
    (camera,) = select_cameras(config_with_shared_address, ["rtsp://second:a@127.0.0.1/live"])
    assert camera.name == "second"


def test_select_cameras_rejects_ambiguous_url(config_with_shared_address):
    with pytest.raises(UsageError, match="may be first or second"):
        select_cameras(config_with_shared_address, ["rtsp://127.0.0.1/live"])
