"""The released service: config keys, stored events, HTTP routes, alerts and metrics."""

import csv
import io
import json
import os
import shutil
import signal
import sqlite3
import zipfile
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cameras import serve_mjpeg
from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.processes import run_command, start_process, wait_until
from tests.support.receivers import WEBHOOK_SECRET, MqttSubscriber, serve_webhook, start_mosquitto
from tests.support.release import (
    ACTION_FIELDS,
    BUNDLE,
    CLIPS,
    EVENT_FIELDS,
    FIXTURES,
    assert_names_present,
    find_record,
)
from tests.support.servers import create_certificate, find_free_port, is_listening

MQTT_PASSWORD = "broker password"
STORED_FIGHT_ID = "713d8327-b60a-4092-b14e-844bca0a7710"
STORED_FALSE_ALARM_ID = "49445338-1ddb-42da-a8dc-23d980cd31fa"
ALERT_EVENT_FIELDS = f"{EVENT_FIELDS} label has_snapshot has_clip snapshot clip"
DELIVERY_FIELDS = "late delay_s test"
STATE_FIELDS = "camera state reason time"
API_EVENT_FIELDS = (
    "id camera start_time end_time top_score box actions alerted verdict clip_lead_s snapshot clip recording"
)
METRICS_BY_LABELS = {
    "camera state": "edge_camera_state",
    "camera": """edge_score edge_alarm edge_overloaded edge_analysed_per_second edge_frame_age_seconds_count
        edge_frames_total edge_analysed_frames_total edge_rested_frames_total edge_dropped_frames_total
        edge_damaged_packets_total edge_reconnects_total edge_events_total""",
    "to": "edge_alerts_waiting edge_alerts_delivered_total edge_alerts_dropped_total",
    "": "edge_storage_fault edge_storage_free_bytes edge_unsaved_files_total process_resident_memory_bytes",
}


def query_rows(storage_directory, query):
    # `immutable` keeps SQLite from creating WAL files among the fixtures.
    mode = "immutable=1" if storage_directory.is_relative_to(FIXTURES) else "mode=ro"
    with closing(sqlite3.connect(f"{(storage_directory / 'events.sqlite').as_uri()}?{mode}", uri=True)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query)]


def prepare_site(directory, **ports):
    """Copy the stored site into `directory`, with a file for each secret. Ports not in `ports` are closed ones."""
    shutil.copytree(FIXTURES / "site", directory, dirs_exist_ok=True)
    config = yaml.safe_load((directory / "site.yaml").read_text())
    config["model"] = str(BUNDLE)
    config["mqtt"]["port"] = ports.pop("mqtt", find_free_port())
    config["web"]["listen"] = find_free_port()
    config["metrics"]["listen"] = find_free_port()
    secrets = {name: find_free_port() for name in ("GATE_PORT", "YARD_PORT", "CELLAR_PORT", "WEBHOOK_PORT")}
    secrets |= ports | {"MQTT_PASSWORD": MQTT_PASSWORD, "WEBHOOK_SECRET": WEBHOOK_SECRET}
    (directory / "secrets").mkdir()
    for name, value in secrets.items():
        (directory / "secrets" / name).write_text(str(value))
    (directory / "site.yaml").write_text(yaml.safe_dump(config))
    environment = os.environ | {"EDGE_SECRETS": str(directory / "secrets"), "XDG_STATE_HOME": str(directory / "state")}
    return config, environment


@contextmanager
def run_stored_site(directory, storage_fixture, **ports):
    """Run edge-run on the stored config and a copy of the storage directory `storage_fixture`."""
    config, environment = prepare_site(directory, **ports)
    storage_directory = shutil.copytree(FIXTURES / storage_fixture, directory / "storage")
    stdout_path = directory / "stdout"
    command = (SCRIPTS_DIRECTORY / "edge-run", "--config", directory / "site.yaml", "--json")
    with stdout_path.open("w") as stdout, start_process(*command, stdout=stdout, env=environment) as process:
        wait_until(lambda: process.poll() is not None or is_listening(config["web"]["listen"]))
        password_path = directory / "state/edge-avd/page-password"
        wait_until(lambda: process.poll() is not None or password_path.exists())
        password = password_path.read_text().strip()
        url = f"http://127.0.0.1:{config['web']['listen']}"
        headers = {"Authorization": f"Bearer {password}"}
        with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=30) as api:
            yield SimpleNamespace(
                api=api,
                url=url,
                password=password,
                metrics_url=f"http://127.0.0.1:{config['metrics']['listen']}",
                storage_directory=storage_directory,
                stdout_path=stdout_path,
            )
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A running service that has sent every type of alert.

    `Front gate` is offline, `cellar` is black, and `yard` shows a fight and disconnects every 6 s. The storage
    directory is missing for a while. `subscriber` is None if Mosquitto is not installed.
    """
    directory = tmp_path_factory.mktemp("site")
    cv2.imwrite(str(directory / "black.png"), np.zeros((96, 160, 3), np.uint8))
    with ExitStack() as stack:
        yard = stack.enter_context(serve_mjpeg(CLIPS / "normal-0.mp4", repeat_count=5))
        cellar = stack.enter_context(serve_mjpeg(directory / "black.png", stride=2, repeat_count=10_000))
        webhook, webhooks = stack.enter_context(serve_webhook())
        ports = {
            "mqtt": find_free_port(),
            "YARD_PORT": yard.split(":")[1],
            "CELLAR_PORT": cellar.split(":")[1],
            "WEBHOOK_PORT": httpx.URL(webhook["url"]).port,
        }
        subscriber = None
        if shutil.which("mosquitto"):
            stack.enter_context(start_mosquitto(directory, ports["mqtt"], MQTT_PASSWORD))
            subscriber = stack.enter_context(MqttSubscriber(ports["mqtt"], MQTT_PASSWORD))
        service = stack.enter_context(run_stored_site(directory, "storage-v2", **ports))

        def wait_for_webhook(alert_type, camera=None):
            expected = (alert_type, camera)
            wait_until(lambda: expected in [(alert["type"], alert["data"].get("camera")) for alert in webhooks])

        wait_for_webhook("violence.started", "yard")
        service.storage_directory.rename(directory / "unmounted")
        wait_for_webhook("storage.fault")
        (directory / "unmounted").rename(service.storage_directory)
        wait_for_webhook("storage.ok")
        wait_for_webhook("violence.ended", "yard")
        wait_for_webhook("camera.online", "yard")
        wait_for_webhook("camera.offline", "Front gate")
        wait_for_webhook("camera.blind", "cellar")
        yield SimpleNamespace(**vars(service), webhooks=webhooks, subscriber=subscriber)


@pytest.fixture
def subscriber(site):
    return site.subscriber or pytest.skip("needs mosquitto on the PATH")


@pytest.fixture(scope="module")
def migrated_site(tmp_path_factory):
    """A running service whose database was at version 1."""
    with run_stored_site(tmp_path_factory.mktemp("migrated"), "storage-v1") as service:
        yield service


def find_mqtt_alert(subscriber, topic, alert_type):
    """Wait for an alert of `alert_type` on `topic`, and return the latest."""

    def get_alerts():
        alerts = map(json.loads, subscriber.get_payloads(f"edge-avd/{topic}"))
        return [alert for alert in alerts if alert["type"] == alert_type]

    wait_until(get_alerts)
    return get_alerts()[-1]


def test_config_accepts_record_and_tls_keys(tmp_path):
    config, environment = prepare_site(tmp_path)
    create_certificate(tmp_path)
    config["cameras"][0]["record"] = "rtsp://127.0.0.1:${GATE_PORT}/main"
    config["mqtt"] |= {"tls": True, "ca_file": "cert.pem"}
    config["webhooks"][0]["ca_file"] = "cert.pem"
    config["web"] |= {"certificate": "cert.pem", "key": "key.pem"}
    (tmp_path / "site.yaml").write_text(yaml.safe_dump(config))
    result = run_command("edge-run", "--config", tmp_path / "site.yaml", "--check-config", env=environment)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("service_name", "storage_fixture"), [("migrated_site", "storage-v1"), ("site", "storage-v2")])
class TestStoredEvents:
    @pytest.fixture
    def service(self, request, service_name):
        return request.getfixturevalue(service_name)

    def test_api_returns_every_stored_value(self, service, storage_fixture):
        for row in query_rows(FIXTURES / storage_fixture, "SELECT * FROM events"):
            expected = {key: row.get(key) for key in ("id", "camera", "start_time", "end_time", "top_score")}
            expected |= {key: row.get(key) for key in ("verdict", "clip_lead_s")}
            expected |= {"box": json.loads(row["box"]), "actions": json.loads(row["actions"]), "alerted": True}
            assert service.api.get(f"/api/events/{row['id']}").json().items() >= expected.items()

    def test_api_returns_stored_media(self, service, storage_fixture):
        for row in query_rows(FIXTURES / storage_fixture, "SELECT * FROM events"):
            for column, file_name in (("snapshot", "snapshot.jpg"), ("clip", "clip.mp4")):
                expected = (FIXTURES / storage_fixture / row[column]).read_bytes()
                assert service.api.get(f"/api/events/{row['id']}/{file_name}").content == expected

    def test_database_has_released_columns(self, service, storage_fixture):
        for table in ("events", "moments", "outbox", "cameras"):
            query = f"SELECT name, type FROM pragma_table_info('{table}')"
            actual = query_rows(service.storage_directory, query)
            assert [column for column in query_rows(FIXTURES / "storage-v2", query) if column not in actual] == []

    def test_storage_directory_has_released_entries(self, service, storage_fixture):
        wait_until((service.storage_directory / "reserve").exists)
        assert_names_present(os.listdir(service.storage_directory), "events.sqlite media")


@pytest.mark.parametrize("table", ["outbox", "cameras"])
def test_migration_keeps_stored_rows(migrated_site, table):
    actual = query_rows(migrated_site.storage_directory, f"SELECT * FROM {table}")
    for expected in query_rows(FIXTURES / "storage-v1", f"SELECT * FROM {table}"):
        assert any(row.items() >= expected.items() for row in actual), expected


def test_api_returns_stored_timeline(site):
    query = f"SELECT time_s, score, actions FROM moments WHERE event = '{STORED_FIGHT_ID}' ORDER BY time_s"
    rows = query_rows(FIXTURES / "storage-v2", query)
    timeline = site.api.get(f"/api/events/{STORED_FIGHT_ID}").json()["timeline"]
    assert [(sample["time_s"], sample["score"]) for sample in timeline] == [
        (row["time_s"], row["score"]) for row in rows
    ]
    assert_names_present(timeline[-1]["actions"]["punch"], "activation violent")


def test_setup_returns_stored_overrides(site):
    expected = {
        "threshold": 0.65,
        "zones": [[[0, 0], [1, 0], [1, 1], [0, 1]]],
        "ignore": [[[0.9, 0], [1, 0], [1, 0.1]]],
        "privacy": [[[0, 0], [0.1, 0], [0.1, 0.1]], [[0, 0.9], [0.1, 0.9], [0, 1]]],
        "model_threshold": 0.55,
        "fight_levels": [0.541],
    }
    assert site.api.get("/api/setup", params={"camera": "Front gate"}).json().items() >= expected.items()


def test_setup_patch_writes_released_overrides_format(migrated_site):
    response = migrated_site.api.patch("/api/setup", params={"camera": "cellar"}, json={"threshold": 0.9})
    assert response.json()["threshold"] == 0.9
    overrides = yaml.safe_load(migrated_site.storage_directory.with_name("site.adjusted.yaml").read_text())
    (entry,) = (entry for entry in overrides["cameras"] if entry["name"] == "cellar")
    assert_names_present(entry, "name source set was")
    assert (entry["set"]["threshold"], entry["was"].get("threshold")) == (0.9, None)


def test_login_and_logout_manage_a_session_cookie(site):
    with httpx.Client(base_url=site.url, trust_env=False) as client:
        assert client.post("/api/login", json={"password": site.password}).is_success
        assert client.get("/api/events").status_code == 200
        assert client.post("/api/logout", json={}).is_success
        response = client.get("/api/events")
    assert response.status_code == 401
    assert_names_present(response.json(), "error")


def test_web_health_needs_no_login(site):
    assert httpx.get(f"{site.url}/health", trust_env=False).json()["ok"] is True


def test_cameras_route_has_released_fields(site):
    def get_cameras():
        return site.api.get("/api/cameras", params={"history_s": 60, "wait_s": 0.05}).json()

    def has_yard_actions():
        nonlocal body
        body = get_cameras()
        return body["cameras"][1]["actions"]

    body = {}
    wait_until(has_yard_actions)
    yard = body["cameras"][1]
    assert_names_present(body, "time cameras problems")
    assert_names_present(yard, "name state reason overloaded armed alarm alerted score threshold actions history")
    assert_names_present(yard["alerted"], "id start_time")
    assert_names_present(yard["actions"][0], ACTION_FIELDS)


@pytest.mark.parametrize("view", ["picture", "silhouette"])
def test_picture_route_returns_jpeg(site, view):
    wait_until(lambda: site.api.get("/api/picture", params={"camera": "yard", "view": view}).content[:2] == b"\xff\xd8")


def test_events_route_pages_with_cursor(site):
    parameters = {"camera": "Front gate", "limit": 1}
    first_page = site.api.get("/api/events", params=parameters).json()
    second_page = site.api.get("/api/events", params=parameters | {"cursor": first_page["next"]}).json()
    events = first_page["events"] + second_page["events"]
    assert [event["id"] for event in events] == [STORED_FALSE_ALARM_ID, STORED_FIGHT_ID]
    assert_names_present(events[0], API_EVENT_FIELDS)


@pytest.mark.parametrize(
    ("parameters", "expected_ids"),
    [
        ({"verdict": "fight"}, [STORED_FIGHT_ID]),
        ({"verdict": "false_alarm"}, [STORED_FALSE_ALARM_ID]),
        ({"verdict": "reviewed"}, [STORED_FALSE_ALARM_ID, STORED_FIGHT_ID]),
        ({"verdict": "unreviewed"}, []),
        ({"since": 1799347608}, [STORED_FALSE_ALARM_ID]),
        ({"until": "2027-01-07T18:46:48Z"}, [STORED_FIGHT_ID]),
    ],
)
def test_events_route_applies_filter(site, parameters, expected_ids):
    events = site.api.get("/api/events", params=parameters | {"camera": "Front gate"}).json()["events"]
    assert [event["id"] for event in events] == expected_ids


def test_event_patch_sets_verdict(site):
    event = site.api.get("/api/events", params={"camera": "yard"}).json()["events"][-1]
    for verdict in ("fight", None):
        assert site.api.patch(f"/api/events/{event['id']}", json={"verdict": verdict}).json()["verdict"] == verdict


def test_events_csv_starts_with_released_columns(site):
    expected = ["id", "camera", "start", "duration_s", "top_score", "actions", "alerted", "verdict", "snapshot", "clip"]
    header = next(csv.reader(site.api.get("/api/events.csv").content.decode("utf-8-sig").splitlines()))
    assert header[: len(expected)] == expected


def test_reviewed_zip_has_released_paths(site):
    with zipfile.ZipFile(io.BytesIO(site.api.get("/api/reviewed.zip").content)) as archive:
        paths = [name.split("/") for name in archive.namelist()]
    expected = {("fight", f"184647Z-{STORED_FIGHT_ID}.mp4"), ("normal", f"184648Z-{STORED_FALSE_ALARM_ID}.mp4")}
    assert {(parts[0], parts[-1]) for parts in paths} >= expected


def test_health_route_has_released_fields(site):
    response = httpx.get(f"{site.metrics_url}/health", trust_env=False)
    assert response.status_code == 503
    assert_names_present(response.json(), "ok problems cameras")
    assert_names_present(response.json()["cameras"]["yard"], "state score alarm")


@pytest.mark.parametrize("labels", METRICS_BY_LABELS)
def test_metrics_have_released_names_and_labels(site, labels):
    labels_by_metric = {}

    def has_score():
        families = text_string_to_metric_families(httpx.get(f"{site.metrics_url}/metrics", trust_env=False).text)
        labels_by_metric.update({sample.name: sample.labels for family in families for sample in family.samples})
        return "edge_score" in labels_by_metric

    wait_until(has_score)
    assert_names_present(labels_by_metric, METRICS_BY_LABELS[labels])
    for name in METRICS_BY_LABELS[labels].split():
        assert_names_present(labels_by_metric[name], labels)


def test_state_record_has_released_fields(site):
    complete_lines = site.stdout_path.read_text().split("\n")[:-1]
    assert_names_present(find_record([json.loads(line) for line in complete_lines], "state"), STATE_FIELDS)


@pytest.mark.parametrize(
    ("alert_type", "expected_fields"),
    [
        *((f"violence.{name}", ALERT_EVENT_FIELDS) for name in ("started", "ended", "late")),
        *((f"camera.{name}", STATE_FIELDS) for name in ("offline", "blind", "online")),
        *((f"storage.{name}", "reason") for name in ("fault", "ok")),
    ],
    ids=lambda value: value.split()[0],
)
def test_webhook_has_released_fields(site, alert_type, expected_fields):
    # The earliest alerts come from the stored outbox, so the latest shows what this code writes.
    alert = find_record(site.webhooks[::-1], alert_type)
    assert_names_present(alert, "timestamp data")
    assert_names_present(alert["data"], f"{expected_fields} {DELIVERY_FIELDS}")


def test_stored_outbox_is_delivered_to_webhook(site):
    query = "SELECT id FROM outbox WHERE destination = 'webhook-f9603487b0ed9e5b92af32b9'"
    expected_ids = {row["id"] for row in query_rows(FIXTURES / "storage-v2", query)}
    assert len(expected_ids & {alert["id"] for alert in site.webhooks}) == 6


def test_stored_outbox_is_delivered_to_mqtt(subscriber):
    rows = query_rows(FIXTURES / "storage-v2", "SELECT id FROM outbox WHERE destination = 'mqtt'")
    payloads = subscriber.get_payloads("edge-avd/events") + subscriber.get_payloads("edge-avd/health")
    assert len({row["id"] for row in rows} & {json.loads(payload)["alert_id"] for payload in payloads}) == 6


@pytest.mark.parametrize("alert_type", ["new", "update", "end", "late"])
def test_mqtt_event_has_released_fields(subscriber, alert_type):
    alert = find_mqtt_alert(subscriber, "events", alert_type)
    assert_names_present(alert, f"alert_id time {DELIVERY_FIELDS}")
    assert_names_present(alert["before"], ALERT_EVENT_FIELDS)
    assert_names_present(alert["after"], ALERT_EVENT_FIELDS)


@pytest.mark.parametrize(
    "alert_type", ["camera.offline", "camera.blind", "camera.online", "storage.fault", "storage.ok"]
)
def test_mqtt_health_has_released_fields(subscriber, alert_type):
    assert_names_present(find_mqtt_alert(subscriber, "health", alert_type), f"alert_id time reason {DELIVERY_FIELDS}")


@pytest.mark.parametrize(
    ("topic", "payload_prefix"),
    [
        ("available", b"online"),
        ("Front_gate/status", b"offline"),
        ("cellar/status", b"blind"),
        ("yard/status", b"online"),
        ("Front_gate/violence", b"None"),
        ("yard/violence", b"ON"),
        ("yard/armed", b"ON"),
        ("yard/snapshot", b"\xff\xd8"),
    ],
)
def test_mqtt_topic_has_released_payload(subscriber, topic, payload_prefix):
    assert any(payload.startswith(payload_prefix) for payload in subscriber.get_payloads(f"edge-avd/{topic}"))


def test_mqtt_snooze_command_disarms_camera(subscriber):
    subscriber.client.publish("edge-avd/Front_gate/snooze/set", "30")
    wait_until(lambda: subscriber.get_payloads("edge-avd/Front_gate/armed")[-1] == b"OFF")


@pytest.mark.parametrize(
    ("component", "entity"),
    [
        ("binary_sensor", "violence"),
        ("sensor", "status"),
        ("binary_sensor", "armed"),
        ("image", "snapshot"),
        ("button", "snooze"),
        ("button", "resume"),
    ],
)
def test_home_assistant_entity_has_released_unique_id(subscriber, component, entity):
    payloads = subscriber.get_payloads(f"homeassistant/{component}/edge-avd/Front_gate_{entity}/config")
    assert json.loads(payloads[-1])["unique_id"] == f"edge-avd_Front_gate_{entity}"
