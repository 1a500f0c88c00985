"""The TLS client context of the publishers."""

import ssl
from pathlib import Path

from edge.errors import UsageError


def create_tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Return a context that trusts the certificates in `ca_file`, or the system's authorities if it is None.

    Raises:
        UsageError: `ca_file` cannot be loaded.
    """
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise UsageError(f"ca_file: {ca_file} is not a readable certificate in PEM format") from None
    if ca_file:
        # Python 3.13 enables strict RFC 5280 checks. They reject an authority without the keyUsage extension,
        # which `openssl req -x509` omits by default. The chain and the host name are still verified.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
