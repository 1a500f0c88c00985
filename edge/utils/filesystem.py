"""Atomic writes, checksums and standard paths."""

import hashlib
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.errors import UsageError

DEMO_CLIP = Path(__file__).parents[1] / "demo.mp4"
_DIGEST_SIZE = hashlib.sha256().digest_size
_READ_BLOCK_SIZE = 1 << 20


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the file at `path`."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_READ_BLOCK_SIZE):
            digest.update(block)
    return digest.hexdigest()


def get_state_directory() -> Path:
    """Return the XDG state directory, which holds the events unless the config sets `storage.folder`."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "edge-avd"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` only if the block completes."""
    temporary_path = path.with_name(f".{threading.get_native_id()}-{path.name}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_durably(path: Path, text: str) -> None:
    """Write `text` to `path` with mode 0600, atomically even across a power cut. A symbolic link is followed."""
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        temporary_path.touch(mode=0o600)
        with temporary_path.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory, which is renamed to `directory` only if the block completes.

    Raises `UsageError` if `directory` exists and is not an empty directory.
    """
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise UsageError(f"{directory} exists and would be overwritten; choose a new directory")
    directory = directory.resolve()
    directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".edge-", dir=directory.parent) as temporary_parent:
        temporary_directory = Path(temporary_parent) / directory.name
        temporary_directory.mkdir()
        yield temporary_directory
        temporary_directory.replace(directory)


def write_checksummed(path: Path, data: bytes) -> None:
    """Write `data` to `path` after its SHA-256 digest, so that damage by a power cut or a full disk is detected."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(hashlib.sha256(data).digest() + data)


def read_checksummed(path: Path) -> bytes | None:
    """Return the data that `write_checksummed` wrote to `path`, or None if the file is missing or damaged."""
    content = path.read_bytes() if path.exists() else b""
    data = content[_DIGEST_SIZE:]
    return data if hashlib.sha256(data).digest() == content[:_DIGEST_SIZE] else None


def refuse_overwrite(output: Path, inputs: Iterable[Path]) -> None:
    """Raise `UsageError` if `output` is the same file as one of `inputs`, under any name or link."""
    if output.exists() and any(os.path.exists(path) and output.samefile(path) for path in inputs):
        raise UsageError(f"{output} is an input and would be overwritten; choose another name")
