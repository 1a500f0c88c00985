"""Certificate verification, against TLS servers on loopback."""

import logging
import os
import re
import threading

import pytest
import yaml

import edge
from edge.config.site import CameraConfig
from edge.utils.urls import StreamUrl
from edge.video.connection import open_stream
from edge.video.factory import open_camera, open_recording_source
from edge.video.tls import TlsPolicy
from tests.support.gstreamer import install_gstreamer_wrapper
from tests.support.processes import run_ffmpeg, wait_until
from tests.support.servers import QuietHandler, find_free_port, serve_http
from tests.support.sources import read_frames, wait_for_failure
from tests.support.tls_cameras import CREDENTIALS, issue_certificate, serve_https, serve_tls_streams

CLIP_FRAME_COUNT = 30
LOOPBACK_NAME = "subjectAltName=IP:127.0.0.1"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    # The authority has no keyUsage, like one from `openssl req -x509`.
    authority = issue_certificate(directory, "authority", "/CN=Site CA", "basicConstraints=critical,CA:TRUE")
    arguments_by_name = {
        "issued": ("/CN=camera", LOOPBACK_NAME, authority),
        "issued-for-another-address": ("/CN=camera", "subjectAltName=IP:192.0.2.1", authority),
        "issued-expired": ("/CN=camera", LOOPBACK_NAME, authority, -1),
        "self-signed": ("/CN=IP Camera",),
        "address-as-common-name": ("/CN=192.0.2.1",),
        "no-name": ("/O=Vendor",),
        "expired": ("/CN=camera", "", None, -1),
    }
    issued = {name: issue_certificate(directory, name, *arguments) for name, arguments in arguments_by_name.items()}
    return issued | {"authority": authority}


@pytest.fixture(scope="module")
def media_directory(tmp_path_factory):
    """Holds the same frames as clip.ts and as the HLS playlist clip.m3u8."""
    directory = tmp_path_factory.mktemp("media")
    encoding = ("-f", "lavfi", "-i", "testsrc=duration=3:rate=10", "-g", 10, "-pix_fmt", "yuv420p")
    run_ffmpeg(*encoding, directory / "clip.ts")
    run_ffmpeg(*encoding, "-hls_time", 1, directory / "clip.m3u8")
    return directory


@pytest.fixture(scope="module")
def stream_urls(certificates, calm_clip, tmp_path_factory):
    directory = tmp_path_factory.mktemp("mediamtx")
    encoding = ("-r", 10, "-s", "1280x720", "-preset", "ultrafast", "-g", 5)
    clip = run_ffmpeg("-i", calm_clip, *encoding, directory / "clip.mp4")
    with serve_tls_streams(clip, directory, certificates["issued"]) as urls:
        yield urls


@pytest.fixture(params=["ca_file", "certificate_sha256"])
def trust(request, certificates):
    """The config key and value with which the certificate `issued` is trusted."""
    values = {"ca_file": certificates["authority"].path, "certificate_sha256": (certificates["issued"].fingerprint,)}
    return {request.param: values[request.param]}


def count_frames(url, ca_file=None, certificate_sha256=()):
    with open_stream(StreamUrl.parse(url), TlsPolicy(ca_file, certificate_sha256)) as container:
        return sum(1 for _ in container.decode(video=0))


def format_url(camera, name="clip.ts"):
    return f"https://{CREDENTIALS}@{camera.address}/{name}"


@pytest.mark.parametrize("name", ["clip.ts", "clip.m3u8"])
def test_https_opens_with_a_trusted_certificate(name, trust, certificates, media_directory):
    with serve_https(media_directory, certificates["issued"]) as camera:
        assert count_frames(format_url(camera, name), **trust) == CLIP_FRAME_COUNT
    assert {request.headers["Host"] for request in camera.requests} == {camera.address}


@pytest.mark.parametrize("name", ["clip.ts", "clip.m3u8"])
def test_https_trusts_the_system_authorities(name, certificates, media_directory, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates["authority"].path))
    with serve_https(media_directory, certificates["issued"]) as camera:
        assert count_frames(format_url(camera, name)) == CLIP_FRAME_COUNT


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("self-signed", "self.signed"),
        ("issued-for-another-address", "IP address mismatch"),
        ("issued-expired", "expired"),
    ],
)
def test_https_sends_no_request_to_an_untrusted_server(name, cause, certificates, media_directory):
    with serve_https(media_directory, certificates[name]) as camera, pytest.raises(edge.SourceError, match=cause):
        count_frames(format_url(camera), ca_file=certificates["authority"].path)
    assert camera.requests == []


@pytest.mark.parametrize("name", ["self-signed", "address-as-common-name", "no-name", "expired", "issued"])
def test_config_line_from_the_error_makes_the_camera_work(name, certificates, media_directory):
    with serve_https(media_directory, certificates[name]) as camera:
        config = {"name": "gate", "source": format_url(camera)}
        problem = wait_for_failure(open_camera(CameraConfig(**config), media_directory)).problem
        assert camera.requests == []
        assert "MARK" not in problem
        config |= yaml.safe_load(re.search("`(.*)`", problem)[1])
        with open_camera(CameraConfig(**config), media_directory) as source:
            assert read_frames(source, 1)


def test_fingerprint_rejects_another_certificate(certificates, media_directory):
    with (
        serve_https(media_directory, certificates["no-name"]) as camera,
        pytest.raises(edge.SourceError, match=f"does not match.*{certificates['no-name'].fingerprint}"),
    ):
        count_frames(format_url(camera), certificate_sha256=(certificates["self-signed"].fingerprint,))
    assert camera.requests == []


@pytest.mark.parametrize("name", ["clip.ts", "clip.m3u8"])
def test_certificate_is_verified_again_for_the_authenticated_request(name, trust, certificates, media_directory):
    # FFmpeg first gets status 401, and sends the password on a second connection.
    sequence = [certificates["issued"], certificates["self-signed"]]
    with serve_https(media_directory, *sequence) as camera, pytest.raises(edge.SourceError, match="not trusted"):
        count_frames(format_url(camera, name), **trust)
    assert not any(request.headers["Authorization"] for request in camera.requests)


def test_certificate_is_verified_for_hls_segments(trust, certificates, media_directory):
    with serve_https(media_directory, certificates["issued"]) as camera:
        count_frames(format_url(camera, "clip.m3u8"), **trust)
    # Repeat it, and change the certificate after the last connection that requested the playlist.
    playlist_connection_count = max(request.connection_count for request in camera.requests if "m3u8" in request.path)
    sequence = [certificates["issued"]] * playlist_connection_count + [certificates["self-signed"]]
    with serve_https(media_directory, *sequence) as camera, pytest.raises(edge.SourceError, match="not trusted"):
        count_frames(format_url(camera, "clip.m3u8"), **trust)
    assert {request.path for request in camera.requests} == {"/clip.m3u8"}


def test_playlist_cannot_load_segments_from_an_unverified_server(certificates, media_directory, tmp_path):
    with (
        serve_https(media_directory, certificates["self-signed"]) as segment_server,
        serve_https(tmp_path, certificates["issued"]) as camera,
    ):
        segment_url = format_url(segment_server)
        (tmp_path / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{segment_url}\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(edge.SourceError):
            count_frames(format_url(camera, "a.m3u8"), ca_file=certificates["authority"].path)
    assert segment_server.requests == []


def test_redirect_from_http_to_https_is_verified(certificates, media_directory):
    class RedirectHandler(QuietHandler):
        def do_GET(self):
            self.send_response(302)
            self.send_header("Location", format_url(camera))
            self.end_headers()

    with serve_https(media_directory, certificates["issued"]) as camera, serve_http(RedirectHandler) as address:
        with pytest.raises(edge.SourceError):
            count_frames(f"http://{address}/")
        assert camera.requests == []
        assert count_frames(f"http://{address}/", ca_file=certificates["authority"].path) == CLIP_FRAME_COUNT


def test_tunnel_ignores_http_proxy(certificates, media_directory, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.delenv("no_proxy", raising=False)
    fingerprints = (certificates["issued"].fingerprint,)
    with serve_https(media_directory, certificates["issued"]) as camera:
        assert count_frames(format_url(camera, "clip.m3u8"), certificate_sha256=fingerprints) == CLIP_FRAME_COUNT


def test_tunnel_releases_its_threads_and_sockets(certificates, media_directory):
    with serve_https(media_directory, certificates["issued"]) as camera:
        descriptor_count = len(os.listdir("/proc/self/fd"))
        for _ in range(5):
            count_frames(format_url(camera), certificate_sha256=(certificates["issued"].fingerprint,))
        wait_until(lambda: not any(thread.name == "tunnel" for thread in threading.enumerate()))
        wait_until(lambda: len(os.listdir("/proc/self/fd")) <= descriptor_count)


def test_closed_port_is_reported_as_refused(trust):
    with pytest.raises(edge.SourceError, match="refused"):
        count_frames(f"rtsps://127.0.0.1:{find_free_port()}/", **trust)


def test_plaintext_server_is_reported_as_a_failed_handshake(trust):
    with serve_http(QuietHandler) as address, pytest.raises(edge.SourceError, match="TLS handshake failed"):
        count_frames(f"https://{address}/", **trust)


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
def test_stream_opens_with_a_trusted_certificate(scheme, trust, stream_urls):
    with edge.open_source(stream_urls[scheme], **trust) as source:
        assert len(read_frames(source, 3)) == 3, source.get_stats().problem


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
def test_stream_is_rejected_by_default(scheme, stream_urls, certificates):
    stats = wait_for_failure(edge.open_source(stream_urls[scheme]))
    assert stats.frame_count == 0
    assert certificates["issued"].fingerprint in stats.problem


def test_recording_stream_uses_the_cameras_trust_settings(trust, stream_urls):
    config = {"name": "gate", "source": "0", "record": stream_urls["rtsps"]}
    assert "not trusted" in wait_for_failure(open_recording_source(CameraConfig(**config))).problem
    packets = []
    with open_recording_source(CameraConfig(**config).model_copy(update=trust)) as source:
        source.subscribe_packets(packets.append)
        source.start()
        wait_until(lambda: any(packets))


def test_hardware_decoding_verifies_the_certificate(
    stream_urls, certificates, orin_nano, monkeypatch, tmp_path, caplog
):
    caplog.set_level(logging.INFO)
    pipeline_log = install_gstreamer_wrapper(monkeypatch, tmp_path)
    assert "not trusted" in wait_for_failure(edge.open_source(stream_urls["rtsps"])).problem
    assert not pipeline_log.exists()
    with edge.open_source(stream_urls["rtsps"], certificate_sha256=certificates["issued"].fingerprint) as source:
        assert len(read_frames(source, 3)) == 3
    assert "decoded in hardware" in caplog.text
