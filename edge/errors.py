"""Exceptions that a user can act on. Each message is one line: what failed, the actual value and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class EdgeError(Exception):
    """Base class of the package's exceptions. A command that fails with one exits with `exit_status`."""

    exit_status = 1


class UsageError(EdgeError, ValueError):
    """An invalid option, configuration, recipe or clip list."""

    exit_status = 2


class SourceError(EdgeError):
    """A file, device or stream that cannot be read."""


class OutputError(EdgeError):
    """A result that cannot be written."""


class BundleError(EdgeError):
    """A model bundle that is damaged, or that no backend can run."""


class GpuError(EdgeError):
    """A failure of TensorRT, CUDA or an engine."""


@contextmanager
def add_path_to_errors(path: Path) -> Iterator[None]:
    """Prefix `path` to the message of a `SourceError` raised in the block, for jobs that read many files."""
    try:
        yield
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from None
