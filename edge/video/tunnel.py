"""A loopback port that forwards to one server, for the cases that FFmpeg cannot verify or log in to.

FFmpeg cannot trust a certificate by its fingerprint. Even with that certificate as `ca_file`, it rejects one that has
expired, has no name, or has an IP address only as its common name, and all three are usual on cameras. It also does
not apply its TLS options to the segments of an HLS playlist, and lacks some digest algorithms.
"""

import selectors
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress

from edge.errors import SourceError
from edge.video.digest import DigestTranslator

_CHUNK_BYTES = 65536
"""Larger than a TLS record, so that a read leaves no decrypted data that a selector cannot see."""


class Tunnel:
    """Forwards each connection to `address` over a new connection from `open_connection`."""

    def __init__(
        self, open_connection: Callable[[], socket.socket], http_host: str, translator: DigestTranslator | None = None
    ) -> None:
        """`http_host` replaces the tunnel's address in the Host header of HTTP requests."""
        self.error: SourceError | OSError | None = None
        """Why the latest connection to the server failed. It is set before the client is disconnected."""
        self._open_connection = open_connection
        self._translator = translator
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._host_headers = [f"\r\nHost: {host}\r\n".encode() for host in (self.address, http_host)]
        self._accept_thread = threading.Thread(target=self._accept_clients, name="tunnel", daemon=True)
        self._accept_thread.start()

    def close(self) -> None:
        """Stop listening. Each forwarded connection ends when its client closes it."""
        self._listener.shutdown(socket.SHUT_RDWR)
        self._accept_thread.join()
        self._listener.close()

    def _accept_clients(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve_client, args=(client,), name="tunnel", daemon=True).start()

    def _serve_client(self, client: socket.socket) -> None:
        with client:
            try:
                server = self._open_connection()
            except (SourceError, OSError) as error:
                self.error = error
                return
            with server, suppress(OSError):
                try:
                    self._forward_data(client, server)
                except SourceError as error:
                    self.error = error

    def _forward_data(self, client: socket.socket, server: socket.socket) -> None:
        timeout_s = server.gettimeout()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with selectors.DefaultSelector() as selector:
            selector.register(client, selectors.EVENT_READ)
            selector.register(server, selectors.EVENT_READ)
            while True:
                for key, _ in selector.select():
                    if key.fileobj is client:
                        data = client.recv(_CHUNK_BYTES)
                        if self._translator:
                            data = self._translator.translate_request(data)
                        server.settimeout(timeout_s)
                        server.sendall(data.replace(self._host_headers[0], self._host_headers[1], 1))
                    else:
                        # A readable TLS socket may hold only part of a record, or a session ticket.
                        server.setblocking(False)
                        try:
                            data = server.recv(_CHUNK_BYTES)
                        except (ssl.SSLWantReadError, BlockingIOError):
                            continue
                        if self._translator:
                            server.settimeout(timeout_s)
                            while self._translator.is_incomplete(data) and (rest := server.recv(_CHUNK_BYTES)):
                                data += rest
                            data = self._translator.translate_response(data)
                        client.sendall(data)
                    if not data:
                        return
