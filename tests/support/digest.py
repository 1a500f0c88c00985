"""The server's side of digest authentication, with the user `admin`."""

import hashlib
import re

PASSWORD = "a b+c&d:MARK"


def format_challenge(algorithm):
    return f'Digest realm="camera, 1", qop="auth", nonce="n1", opaque="o", algorithm={algorithm}'


def is_authorized(header, method, algorithm):
    """Return whether the Authorization `header` answers `format_challenge(algorithm)` with `PASSWORD`."""

    def hash_fields(*fields):
        return hashlib.new(algorithm.replace("-", ""), ":".join(fields).encode()).hexdigest()

    fields = {name: value.strip('"') for name, value in re.findall(r'(\w+)=("[^"]*"|[^,\s]*)', header or "")}
    if "cnonce" not in fields:
        return False
    secret = hash_fields("admin", "camera, 1", PASSWORD)
    request = hash_fields(method, fields["uri"])
    return fields["response"] == hash_fields(secret, "n1", fields["nc"], fields["cnonce"], "auth", request)
