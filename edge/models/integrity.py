"""The integrity check of a model directory's files."""

from pathlib import Path

from edge.errors import BundleError
from edge.utils.filesystem import compute_sha256


def verify_checksum(path: Path, expected_sha256: str) -> None:
    """Raise `BundleError` unless `path` is a file with the hexadecimal digest `expected_sha256`."""
    if not path.is_file() or compute_sha256(path) != expected_sha256.lower():
        problem = "does not match its checksum" if path.exists() else "is missing"
        raise BundleError(f"damaged bundle: {path} {problem}; copy or install the bundle again")
