"""Ports, HTTP servers and certificates on the loopback interface."""

import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.processes import require_program


class QuietHandler(BaseHTTPRequestHandler):
    """A request handler that writes no access log."""

    def log_message(self, *arguments):
        pass


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serve_http(handler):
    """Serve the request handler class `handler` on a free port, and yield `127.0.0.1:PORT`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def create_certificate(directory):
    """Return `directory`/cert.pem, self-signed for 127.0.0.1. Creates it and key.pem if it does not exist."""
    if not (directory / "cert.pem").exists():
        request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
        command = [require_program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory / "cert.pem"
