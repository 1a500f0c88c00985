"""Recursive listing of a directory of recordings, which omits nothing without a reason."""

import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

NOT_REGULAR_REASON = "not a regular file"


class DirectoryEntry(NamedTuple):
    """A file, or a directory that was not entered."""

    path: Path
    skip_reason: str = ""
    """Why it must not be opened, or "" for a regular file and for a broken link, which fails to open."""
    is_error: bool = False
    """Whether it is a directory that cannot be listed."""


def walk_directory(directory: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[DirectoryEntry]:
    """Yield the entries at any depth under `directory`, in order. Links are followed, except to `ancestors`."""
    try:
        real_directory = directory.resolve()
        paths = sorted(directory.iterdir())
    except OSError as error:
        yield DirectoryEntry(directory, f"cannot be listed: {error.strerror}", is_error=True)
        return
    if any(ancestor.is_relative_to(real_directory) for ancestor in ancestors):
        yield DirectoryEntry(directory, "a link to a directory that contains it")
        return
    for path in paths:
        try:
            mode = path.stat().st_mode
        except OSError:
            mode = stat.S_IFREG
        if path.name.startswith("."):
            yield DirectoryEntry(path, "hidden")
        elif stat.S_ISDIR(mode):
            yield from walk_directory(path, ancestors | {real_directory})
        else:
            yield DirectoryEntry(path, "" if stat.S_ISREG(mode) else NOT_REGULAR_REASON)
