"""Certificate verification with a private certificate authority."""

import ssl
import subprocess

import pytest

from edge.alerts.tls import create_tls_context
from tests.support.processes import require_program
from tests.support.servers import create_certificate

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"


@pytest.fixture(scope="module")
def certificate_directory(tmp_path_factory):
    """Holds ca.pem, which has no keyUsage extension, and server.pem, which it signed for 127.0.0.1."""
    directory = tmp_path_factory.mktemp("certificates")
    (directory / "openssl.cnf").write_text("[req]\ndistinguished_name = name\n[name]\n")
    (directory / "extensions.cnf").write_text("subjectAltName = IP:127.0.0.1\n")
    commands = (
        f"req -config openssl.cnf -x509 {NEW_KEY} -keyout ca.key -out ca.pem -subj /CN=authority "
        "-addext basicConstraints=critical,CA:true -addext subjectKeyIdentifier=hash",
        f"req -config openssl.cnf {NEW_KEY} -keyout server.key -out server.csr -subj /CN=server",
        "x509 -req -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile extensions.cnf -out server.pem",
    )
    for command in commands:
        subprocess.run([require_program("openssl"), *command.split()], cwd=directory, check=True, capture_output=True)
    return directory


def perform_handshake(client_context, directory, hostname):
    """Run a TLS handshake in memory, and return the certificate that the client verified."""
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(directory / "server.pem", directory / "server.key")
    to_client = ssl.MemoryBIO()
    to_server = ssl.MemoryBIO()
    client = client_context.wrap_bio(to_client, to_server, server_hostname=hostname)
    server = server_context.wrap_bio(to_server, to_client, server_side=True)
    for peer in (client, server):
        with pytest.raises(ssl.SSLWantReadError):
            peer.do_handshake()
    client.do_handshake()
    return client.getpeercert()


def test_tls_context_accepts_an_authority_without_key_usage(certificate_directory):
    context = create_tls_context(certificate_directory / "ca.pem")
    certificate = perform_handshake(context, certificate_directory, "127.0.0.1")
    assert certificate["subjectAltName"] == (("IP Address", "127.0.0.1"),)


def test_tls_context_rejects_another_host_name(certificate_directory):
    context = create_tls_context(certificate_directory / "ca.pem")
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        perform_handshake(context, certificate_directory, "localhost")


def test_tls_context_rejects_another_authority(certificate_directory, tmp_path):
    context = create_tls_context(create_certificate(tmp_path))
    with pytest.raises(ssl.SSLCertVerificationError, match="issuer"):
        perform_handshake(context, certificate_directory, "127.0.0.1")
