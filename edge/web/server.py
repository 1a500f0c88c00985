"""Runs uvicorn on a background thread."""

import asyncio
import ipaddress
import logging
import socket
import ssl
import threading
import time
from typing import cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from edge.config.site import WebConfig
from edge.errors import OutputError, UsageError

MAX_CONNECTIONS = 200
SHUTDOWN_TIMEOUT_S = 0.5

logger = logging.getLogger(__name__)


class _EvictingProtocol(H11Protocol):
    """Closes the longest-idle connection beyond `MAX_CONNECTIONS`, so that file descriptors remain for cameras."""

    last_activity_s = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.last_activity_s = time.monotonic()
        if len(self.connections) > MAX_CONNECTIONS:
            connections = cast(set[_EvictingProtocol], self.connections)
            longest_idle = min(connections, key=lambda connection: connection.last_activity_s)
            connections.discard(longest_idle)
            longest_idle.transport.abort()

    def data_received(self, data: bytes) -> None:
        self.last_activity_s = time.monotonic()
        super().data_received(data)


def check_certificate(config: WebConfig) -> None:
    """Raise `UsageError` if `config` names a certificate that cannot be loaded with its key."""
    if not config.certificate:
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(config.certificate, config.key, password="")
    except OSError as error:
        cause = "expected matching PEM files with no passphrase" if isinstance(error, ssl.SSLError) else error
        raise UsageError(f"cannot use the certificate {config.certificate} and its key: {cause}") from None


class WebServer:
    """Serves an application on `config.listen`. The constructor binds the port, to fail before the model loads."""

    def __init__(self, config: WebConfig) -> None:
        check_certificate(config)
        host, _, port = config.listen.rpartition(":")
        try:
            self._socket = socket.create_server((host, int(port)))
        except OSError as error:
            raise OutputError(f"cannot serve the page on {config.listen}: {error.strerror}") from None
        # With Nagle's algorithm, each response body would be delayed by 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._config = config
        self._server: uvicorn.Server | None = None
        self._thread: threading.Thread | None = None
        self.port = int(port)
        scheme = "https" if config.certificate else "http"
        self.url = f"{scheme}://{socket.gethostname() if host == '0.0.0.0' else host}:{port}/"
        if not config.certificate and not ipaddress.ip_address(self._socket.getsockname()[0]).is_loopback:
            logger.warning("the page's password and images cross the network unencrypted; set web.certificate")

    def start(self, app: ASGIApp) -> None:
        """Start serving `app`."""
        # uvicorn warns about every malformed request, and log writes wear out SD cards.
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
        uvicorn_config = uvicorn.Config(
            app,
            http=_EvictingProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ssl_certfile=self._config.certificate,
            ssl_keyfile=self._config.key and str(self._config.key),
        )
        self._server = uvicorn.Server(uvicorn_config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop serving. Open connections get `SHUTDOWN_TIMEOUT_S` to finish."""
        if self._server and self._thread:
            self._server.should_exit = True
            self._thread.join(SHUTDOWN_TIMEOUT_S)
        else:
            self._socket.close()
