import socket

import pytest

from edge.service.status import ServiceStatus
from edge.service.systemd import notify_status
from tests.support.service import make_camera_status


@pytest.mark.parametrize(
    ("stuck_names", "expected"),
    [
        ([], b"STATUS=1 of 1 cameras online; mqtt: refused\nWATCHDOG=1"),
        (["gate"], b"STATUS=1 of 1 cameras online; gate: stuck; mqtt: refused"),
    ],
)
def test_notify_status_feeds_watchdog_unless_a_thread_is_stuck(tmp_path, monkeypatch, stuck_names, expected):
    monkeypatch.chdir(tmp_path)  # a socket path is limited to 108 bytes
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind("notify")
        notify_status(ServiceStatus((make_camera_status(),), problems=("mqtt: refused",)), stuck_names)
        assert receiver.recv(1000, socket.MSG_DONTWAIT) == expected
