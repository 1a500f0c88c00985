import pytest

from edge.video import digest
from edge.video.digest import DigestTranslator, select_challenge


@pytest.mark.parametrize(
    ("algorithm", "expected_response"),
    [
        ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
        ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
    ],
)
def test_challenge_answers_the_example_of_rfc_7616(algorithm, expected_response, monkeypatch):
    monkeypatch.setattr(digest.secrets, "token_hex", lambda _: "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ")
    header = (
        f'Digest realm="http-auth@example.org", qop="auth, auth-int", algorithm={algorithm}, '
        'nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v"'
    )
    authorization = select_challenge([header]).build_authorization("GET", "/dir/index.html", "Mufasa", "Circle of Life")
    assert f'response="{expected_response}"' in authorization


def test_select_challenge_prefers_the_strongest_of_one_header():
    header = 'Basic realm="a", Digest realm="a", nonce="1", Digest realm="a", nonce="2", algorithm="sha-256"'
    assert select_challenge([header]).hash_name == "sha256"


def test_translator_never_forwards_basic_credentials():
    request = b"GET / HTTP/1.1\r\nAuthorization: Basic YTpi\r\n\r\n"
    assert b"YTpi" not in DigestTranslator().translate_request(request)
