import shutil

import pytest

from edge.config.site import CameraConfig
from edge.errors import UsageError
from edge.utils.filesystem import DEMO_CLIP
from edge.video.factory import open_camera, open_recording_source, open_source

URL = "rtsps://127.0.0.1/live"


def test_open_source_rejects_pipeline_text_in_a_csi_url():
    with pytest.raises(UsageError, match="csi://0"):
        open_source("csi://0 ! filesink")


def test_open_source_rejects_srt_with_an_alternative():
    with pytest.raises(UsageError, match=r"without SRT.*RTSP"):
        open_source("srt://127.0.0.1:9000")


def test_open_source_rejects_a_malformed_fingerprint():
    with pytest.raises(UsageError, match=r"certificate_sha256.*64 hexadecimal"):
        open_source(URL, certificate_sha256="abc")


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("text", "no PEM certificate")])
def test_open_source_rejects_an_unusable_ca_file(content, cause, tmp_path):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(UsageError, match=f"ca_file.*{cause}"):
        open_source(URL, ca_file=tmp_path / "ca.pem")


def test_open_camera_resolves_a_file_against_the_config_directory(tmp_path):
    shutil.copy(DEMO_CLIP, tmp_path / "clip.mp4")
    with open_camera(CameraConfig(name="gate", source="clip.mp4"), tmp_path) as source:
        assert (source.name, source.is_live) == ("gate", False)


def test_open_camera_error_reveals_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAM_KEY", "MARK")
    with pytest.raises(UsageError, match="STREAM_KEY") as error:
        open_camera(CameraConfig(name="gate", source="ftp://127.0.0.1/${STREAM_KEY}"), tmp_path)
    assert "MARK" not in str(error.value)


def test_open_recording_source_is_none_without_a_record_stream():
    assert open_recording_source(CameraConfig(name="gate", source=URL)) is None
