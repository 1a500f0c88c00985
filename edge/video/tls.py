"""Verification of a camera's TLS certificate, by certificate authority or by fingerprint."""

import hashlib
import os
import socket
import ssl
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edge.errors import SourceError, UsageError

_SYSTEM_CA_FILES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")


class CertificateError(SourceError):
    """A server's certificate is not trusted."""


def find_system_ca_file() -> str | None:
    """Return the path of the system's certificate authorities, which `SSL_CERT_FILE` overrides.

    The default path that is compiled into PyAV's wheels does not exist on Debian and Ubuntu.
    """
    candidates = (os.environ.get("SSL_CERT_FILE"), *_SYSTEM_CA_FILES, ssl.get_default_verify_paths().cafile)
    return next((path for path in candidates if path and os.path.isfile(path)), None)


@dataclass(frozen=True)
class TlsPolicy:
    """The certificates that are trusted for one camera."""

    ca_file: Path | None = None
    """PEM file of certificate authorities, used instead of the system's."""
    fingerprints: tuple[str, ...] = ()
    """SHA-256 digests, in lower-case hex, of certificates that are trusted regardless of issuer, names and dates."""

    def __post_init__(self) -> None:
        if self.ca_file:
            try:
                _ = self.verifying_context
            except OSError as error:
                problem = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
                raise UsageError(f"cannot read ca_file {self.ca_file}: {problem}") from None

    def build_ffmpeg_options(self) -> dict[str, str]:
        """Return the options with which FFmpeg verifies by authority. Before version 9, its default is not to."""
        ca_file = self._find_ca_file()
        return {"tls_verify": "1", "ca_file": ca_file} if ca_file else {"tls_verify": "1"}

    def open_connection(self, host: str, port: int, timeout_s: float) -> ssl.SSLSocket:
        """Return a TLS connection to `host`:`port` whose certificate is trusted. No application data is sent.

        Raises:
            CertificateError: The certificate is not trusted. The message has the cause and the config line to add.
            OSError: The connection or the handshake failed, or took over `timeout_s`.
        """
        connection = _perform_handshake(_create_unverified_context(), host, port, timeout_s)
        fingerprint = hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()
        if fingerprint in self.fingerprints:
            return connection
        connection.close()
        try:
            return _perform_handshake(self.verifying_context, host, port, timeout_s)
        except ssl.SSLCertVerificationError as error:
            raise CertificateError(self._describe_rejection(error.verify_message, fingerprint)) from None

    def _find_ca_file(self) -> str | None:
        return str(self.ca_file) if self.ca_file else find_system_ca_file()

    @cached_property
    def verifying_context(self) -> ssl.SSLContext:
        """The context that verifies by authority."""
        context = ssl.create_default_context(cafile=self._find_ca_file())
        # Since Python 3.13, this flag rejects an authority without keyUsage, which `openssl req -x509` creates.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def _describe_rejection(self, cause: str, fingerprint: str) -> str:
        mismatch = ", and does not match certificate_sha256" if self.fingerprints else ""
        return (
            f"its TLS certificate is not trusted ({cause.rstrip('.')}){mismatch}. If this is the camera's own "
            f'certificate, add `certificate_sha256: "{fingerprint}"` to the camera in the config, or pass '
            "--certificate-sha256 with that value. For a private certificate authority, use ca_file or --ca-file"
        )


def _create_unverified_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_ciphers("DEFAULT")  # Python's own list omits RSA key exchange, the only one that older cameras have.
    return context


def _perform_handshake(context: ssl.SSLContext, host: str, port: int, timeout_s: float) -> ssl.SSLSocket:
    with socket.create_connection((host, port), timeout_s) as tcp_socket:
        return context.wrap_socket(tcp_socket, server_hostname=host)
