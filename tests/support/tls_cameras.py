"""Certificates like those of real cameras, and HTTPS, RTSPS and RTMPS cameras on the loopback interface."""

import base64
import hashlib
import ssl
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.cameras import publish_clip
from tests.support.processes import require_program, start_process, wait_until
from tests.support.servers import QuietHandler, find_free_port, is_listening

CREDENTIALS = "admin:MARK"


@dataclass(frozen=True)
class Certificate:
    path: Path
    key_path: Path

    @property
    def fingerprint(self):
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.path.read_text())).hexdigest()


def issue_certificate(directory, name, subject, extension="", issuer=None, days=2):
    """Create a certificate that `issuer` signs, or a self-signed one. With `days=-1` it has expired."""
    certificate = Certificate(directory / f"{name}.pem", directory / f"{name}.key")
    run_openssl = partial(subprocess.run, cwd=directory, check=True, capture_output=True)
    openssl = require_program("openssl")
    (directory / "extensions").write_text(extension)
    request = f"req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out request"
    run_openssl([openssl, *request.split(), "-subj", subject])
    signer = ["-CA", issuer.path, "-CAkey", issuer.key_path] if issuer else ["-signkey", certificate.key_path]
    run_openssl([openssl, *f"x509 -req -in request -extfile extensions -days {days} -out {name}.pem".split(), *signer])
    return certificate


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    connection_count: int
    """How many connections the server had accepted."""


class HttpsCamera(ThreadingHTTPServer):
    """Serves a directory behind Basic authentication, and records every request."""

    def __init__(self, directory, certificates):
        super().__init__(("127.0.0.1", 0), partial(AuthenticatingHandler, directory=directory))
        self.certificates = list(certificates)
        self.requests = []
        self.connection_count = 0
        self.address = f"127.0.0.1:{self.server_port}"

    def get_request(self):
        certificate = self.certificates.pop(0) if len(self.certificates) > 1 else self.certificates[0]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate.path, certificate.key_path)
        connection, address = self.socket.accept()
        self.connection_count += 1
        return context.wrap_socket(connection, server_side=True), address

    def handle_error(self, request, client_address):
        """Clients disconnect in the middle of a response."""


class AuthenticatingHandler(QuietHandler, SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(Request(self.path, self.headers, self.server.connection_count))
        if self.headers["Authorization"] == f"Basic {base64.b64encode(CREDENTIALS.encode()).decode()}":
            super().do_GET()
            return
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        self.end_headers()


@contextmanager
def serve_https(directory, *certificates):
    """Yield an `HttpsCamera`. Each connection uses the next of `certificates`, and the last one is repeated."""
    with HttpsCamera(directory, certificates) as camera:
        threading.Thread(target=camera.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield camera
        finally:
            camera.shutdown()


@contextmanager
def serve_tls_streams(clip, directory, certificate):
    """Serve `clip` in a loop with MediaMTX, and yield its URLs, with credentials, by scheme."""
    publish_port, rtsps_port, rtmps_port = (find_free_port() for _ in range(3))
    user, password = CREDENTIALS.split(":")
    (directory / "mediamtx.yml").write_text(
        f"rtspAddress: 127.0.0.1:{publish_port}\nrtspsAddress: 127.0.0.1:{rtsps_port}\nrtspTransports: [tcp]\n"
        f"rtspEncryption: optional\nrtspServerCert: {certificate.path}\nrtspServerKey: {certificate.key_path}\n"
        f"rtmpsAddress: 127.0.0.1:{rtmps_port}\nrtmpEncryption: strict\n"
        f"rtmpServerCert: {certificate.path}\nrtmpServerKey: {certificate.key_path}\nhls: no\nwebrtc: no\nsrt: no\n"
        "authInternalUsers:\n- {user: any, permissions: [{action: publish}]}\n"
        f"- {{user: {user}, pass: {password}, permissions: [{{action: read}}]}}\npaths: {{all_others: }}\n"
    )
    with start_process(require_program("mediamtx"), cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        wait_until(lambda: is_listening(publish_port))
        with publish_clip(clip, publish_port, "live"):
            assert any("is publishing" in line for line in server.stdout)
            threading.Thread(target=server.stdout.read, daemon=True).start()
            yield {
                "rtsps": f"rtsps://{CREDENTIALS}@127.0.0.1:{rtsps_port}/live",
                "rtmps": f"rtmps://127.0.0.1:{rtmps_port}/live?user={user}&pass={password}",
            }
            server.kill()
