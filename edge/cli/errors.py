"""Converts exceptions to one-line messages and exit statuses."""

import os
import sys
from collections.abc import Callable

from edge.errors import EdgeError, UsageError

EXIT_INTERRUPTED = 130
_TRAINING_MODULES = ("torch", "timm", "ultralytics", "transformers", "sklearn")


def run_with_error_handling(main: Callable[[], int | None]) -> int:
    """Call `main` and return its exit status. An error that the user can act on is printed without a traceback."""
    try:
        return main() or 0
    except EdgeError as error:
        _print_error(str(error))
        return error.exit_status
    except ModuleNotFoundError as error:
        if error.name not in _TRAINING_MODULES:
            raise
        _print_error("this needs the train extra; in the project's directory, run: pip install '.[train]'")
        return UsageError.exit_status
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Without this, the flush at exit would report the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        _print_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _print_error(message: str) -> None:
    from edge.cli.console import print_stderr

    print_stderr(f"error: {message}")
