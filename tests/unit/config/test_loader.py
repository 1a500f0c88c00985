import pytest

from edge.config.loader import load_yaml
from edge.config.root import Config
from edge.errors import UsageError

VALID_CONFIG = "backend: onnxruntime\ndecision:\n  pooling: max\ndegrees:\n  run: 4\n"
CAMERA = "cameras:\n  - name: gate\n    source: rtsp://admin:MARKER@127.0.0.1/live\n"


@pytest.fixture
def load_config(tmp_path):
    def load(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_yaml(path, Config)

    return load


@pytest.mark.parametrize(
    "content",
    [
        VALID_CONFIG.encode("utf-8-sig"),
        VALID_CONFIG.encode("utf-16"),
        VALID_CONFIG.replace("\n", "\r\n\r\n"),
        VALID_CONFIG.upper(),
        f'version: "1"\n{VALID_CONFIG}',
        f"---\n{VALID_CONFIG}events:\n",
    ],
)
def test_load_yaml_accepts_common_variants(load_config, content):
    assert load_config(content).model_dump() == load_config(VALID_CONFIG).model_dump()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("decison: {}", "did you mean 'decision'"),
        ("decision: {cache_size: 0}", "decision.cache_size"),
        ("decision: {cutoff: '0,5'}", "decision.cutoff"),
        ("decision: {slope: .nan}", "decision.slope"),
        ("decision: {cache_size: yes}", "decision.cache_size"),
        ("rate_hz: 5\nrate_hz: 6", "line 2.*set twice"),
        ("storage: {max_gb: 10 days}", "storage.max_gb: expected a number"),
        ("rate_hz: 0.1", "at least 1"),
        ("version: 2\nnovel: 1", "upgrade"),
        ("decision:\n\tpooling: max", "line 2"),
        ("version:\u00a01\nrate_hz: 5", "non-breaking spaces"),
        ("just words", "key: value"),
        pytest.param("#" * 2_000_000, "1 MB", id="oversized"),
        (CAMERA + "    treshold: 0.9", "line 4: unknown key 'cameras.treshold'; did you mean 'threshold'"),
        (CAMERA + "    zones: [[[0, 0], [640, 0], [0, 360]]]", "line 4: cameras.zones: .*not pixels"),
        (CAMERA + "    privacy: [[[0, 0], [1, 0], [0, 1], [1, 1]]]", "line 4: .*crosses itself"),
        (CAMERA + "    privacy: [[[0, 0], [1, 1]]]", "line 4: .*three corners"),
        (CAMERA + "    armed:\n      - mon\n      - frei 08:00-09:00", "line 6: .*'frei' is not a day"),
        (CAMERA + "    certificate_sha256: ab:cd", "line 4: cameras.certificate_sha256: .*64 hexadecimal digits"),
        (CAMERA + "  - {name: Gate, source: '0'}", "two cameras"),
        (CAMERA + "  - name: yard", "line 4: cameras.source: is missing"),
        ("cameras:\n  gate:\n    source: 0", "line 1: cameras: expected a list"),
        ("mqtt:\n  hots: 127.0.0.1", "line 2: .*did you mean 'host'"),
        ("mqtt:\n  host: mqtt://a:MARKER@127.0.0.1", "line 2: mqtt.host"),
        ("mqtt:\n  host: 127.0.0.1\n  user: a\n  password: *MARKER", "line 4: .*in quotes"),
        ("mqtt:\n  host: 127.0.0.1\n  user: a\n  password: !MARKER", "line 4: .*in quotes"),
    ],
)
def test_load_yaml_error_names_cause_without_secrets(load_config, content, expected_message):
    with pytest.raises(UsageError, match=expected_message) as error:
        load_config(content)
    assert "MARKER" not in str(error.value)


@pytest.mark.parametrize("text", ["0123", "no", "1e3", "12:30", "2027-01-04", "1_000"])
def test_load_yaml_keeps_text_fields_verbatim(load_config, text):
    config = load_config(f"cameras:\n- name: {text}\n  source: 0\nmqtt:\n host: a\n user: b\n password: {text}")
    assert (config.cameras[0].name, config.cameras[0].source, config.mqtt.password) == (text, "0", text)


@pytest.mark.parametrize(
    ("section", "key", "text", "expected"),
    [
        ("storage", "max_gb", "10GB", 10),
        ("storage", "max_gb", "500 mb", 0.5),
        ("storage", "max_gb", "1.5T", 1500),
        ("storage", "max_gb", "1 GiB", 1.073741824),
        ("storage", "keep_days", "2 weeks", 14),
        ("events", "start_s", "300ms", 0.3),
        ("events", "threshold", "90%", 0.9),
    ],
)
def test_load_yaml_converts_units(load_config, section, key, text, expected):
    assert load_config(f"{section}:\n  {key}: {text}").model_dump()[section][key] == expected


def test_config_repr_omits_secrets(load_config):
    assert "MARKER" not in repr(load_config(CAMERA + "mqtt: {host: a, user: b, password: MARKER}"))


def test_camera_ca_file_is_relative_to_config(load_config, tmp_path):
    assert load_config(CAMERA + "    ca_file: tls/ca.pem").cameras[0].ca_file == tmp_path / "tls/ca.pem"


@pytest.mark.parametrize("value", ["0a" * 32, ":".join(["0A"] * 32), f"[{'0a' * 32}]"])
def test_camera_certificate_fingerprint_is_normalized(load_config, value):
    assert load_config(f"{CAMERA}    certificate_sha256: {value}").cameras[0].certificate_sha256 == ("0a" * 32,)
