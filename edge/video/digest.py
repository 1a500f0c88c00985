"""Digest authentication (RFC 7616) for HTTP and RTSP. Before version 9, FFmpeg implements only its MD5 variant."""

import base64
import hashlib
import re
import secrets
from collections.abc import Iterable
from itertools import count
from urllib.request import parse_http_list, parse_keqv_list

import av

from edge.errors import SourceError

_HASH_NAMES = {"SHA512256": "sha512_256", "SHA512": "sha512", "SHA256": "sha256", "MD5": "md5"}
"""By `algorithm` without hyphens, strongest first."""
_FFMPEG_HASH_NAMES = ("md5", "sha256") if av.library_versions["libavformat"] >= (63, 16) else ("md5",)
_MAX_HEADER_BYTES = 65536
_STATUS_PATTERN = re.compile(rb"(?:HTTP|RTSP)/1\.\d 401")
_CHALLENGE_PATTERN = re.compile(rb"\r\nWWW-Authenticate: *([^\r]*)", re.I)
_REQUEST_PATTERN = re.compile(
    rb"(?P<head>(?P<method>[A-Z_]+) (?P<uri>\S+) (?:HTTP|RTSP)/1\.\d\r\n(?:[^\r]+\r\n)*?Authorization: )"
    rb"Basic (?P<credentials>[\w+/]+=*)"
)


class DigestChallenge:
    """One server challenge, which authorizes any number of requests."""

    def __init__(self, parameters: dict[str, str]) -> None:
        """`parameters` are those of the header, with lower-case names."""
        self._parameters = parameters
        self.algorithm = parameters.get("algorithm", "MD5")
        self.hash_name = _HASH_NAMES.get(self.algorithm.upper().removesuffix("-SESS").replace("-", ""))
        """The name in `hashlib`, or None if `algorithm` is not supported."""
        self._request_numbers = count(1)

    def build_authorization(self, method: str, uri: str, user: str, password: str) -> str:
        """Return the value of the Authorization header for the next request."""
        realm = self._parameters.get("realm", "")
        nonce = self._parameters.get("nonce", "")
        client_nonce = secrets.token_hex(8)
        secret = self._hash_fields(user, realm, password)
        if self.algorithm.lower().endswith("-sess"):
            secret = self._hash_fields(secret, nonce, client_nonce)
        quoted = {"username": user, "realm": realm, "nonce": nonce, "uri": uri}
        unquoted = {"algorithm": self.algorithm}
        nonce_fields = [nonce]
        if "qop" in self._parameters:
            unquoted |= {"qop": "auth", "nc": f"{next(self._request_numbers):08x}"}
            quoted["cnonce"] = client_nonce
            nonce_fields += [unquoted["nc"], client_nonce, "auth"]
        quoted["response"] = self._hash_fields(secret, *nonce_fields, self._hash_fields(method, uri))
        if "opaque" in self._parameters:
            quoted["opaque"] = self._parameters["opaque"]
        fields = {name: '"' + re.sub(r'(["\\])', r"\\\1", value) + '"' for name, value in quoted.items()} | unquoted
        return "Digest " + ", ".join(f"{name}={value}" for name, value in fields.items())

    def _hash_fields(self, *fields: str) -> str:
        assert self.hash_name
        return hashlib.new(self.hash_name, ":".join(fields).encode(errors="surrogateescape")).hexdigest()


def select_challenge(headers: Iterable[str]) -> DigestChallenge | None:
    """Return the strongest digest challenge in the WWW-Authenticate `headers`, or None if they have none.

    Raises:
        SourceError: No challenge has a supported algorithm.
    """
    challenges = []
    for header in headers:
        for text in re.split(r"(?:^|,) *Digest +", header, flags=re.I)[1:]:
            parameters = parse_keqv_list([field for field in parse_http_list(text) if field.partition("=")[2]])
            challenges.append(DigestChallenge({name.strip().lower(): value for name, value in parameters.items()}))
    for hash_name in _HASH_NAMES.values():
        for challenge in challenges:
            if challenge.hash_name == hash_name:
                return challenge
    if challenges:
        raise SourceError(
            f"it requires digest authentication with the algorithm {challenges[0].algorithm[:32]!r}, "
            "which is not supported; set the camera to SHA-256"
        )
    return None


class DigestTranslator:
    """Shows FFmpeg a Basic challenge in place of the camera's, and converts FFmpeg's answer to a digest.

    It stores no password, so another process that connects to its `Tunnel` gains no access to the camera.
    """

    def __init__(self) -> None:
        self._challenge: DigestChallenge | None = None

    @staticmethod
    def is_incomplete(response: bytes) -> bool:
        """Return whether `translate_response` needs the bytes that follow `response`."""
        is_header = response.startswith((b"HTTP/", b"RTSP/")) and len(response) < _MAX_HEADER_BYTES
        return is_header and b"\r\n\r\n" not in response

    def translate_response(self, response: bytes) -> bytes:
        """Return `response` with its challenges replaced. Raises `SourceError` for an unsupported algorithm."""
        if not _STATUS_PATTERN.match(response):
            return response
        header, separator, body = response.partition(b"\r\n\r\n")
        challenge = select_challenge(map(_decode_text, _CHALLENGE_PATTERN.findall(header)))
        header = _CHALLENGE_PATTERN.sub(b"", header)
        # If FFmpeg has the algorithm, the password is wrong. Another login would hasten the camera's lockout.
        if challenge and challenge.hash_name not in _FFMPEG_HASH_NAMES:
            self._challenge = challenge
            header += b'\r\nWWW-Authenticate: Basic realm="camera"'
        return header + separator + body

    def translate_request(self, request: bytes) -> bytes:
        """Return `request` with Basic credentials replaced by the answer to the latest challenge."""
        return _REQUEST_PATTERN.sub(self._replace_credentials, request)

    def _replace_credentials(self, match: re.Match[bytes]) -> bytes:
        if self._challenge is None:
            return match["head"]
        user, _, password = _decode_text(base64.b64decode(match["credentials"] + b"==")).partition(":")
        method, uri = map(_decode_text, match.group("method", "uri"))
        authorization = self._challenge.build_authorization(method, uri, user, password)
        return match["head"] + authorization.encode(errors="surrogateescape")


def _decode_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
