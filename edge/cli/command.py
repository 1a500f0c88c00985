"""Builds a command from a function: logging, error handling, `--help` and `--version`."""

import inspect
import logging
import os
import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import typer

import edge
from edge.cli.errors import run_with_error_handling
from edge.utils.telemetry import disable_telemetry


class CameraCommand(typer.Typer):
    """A command that skips interpreter shutdown if daemon threads remain.

    A reader of a stalled camera may be blocked in C code, where it can neither be joined nor survive the shutdown.
    Standard output is not flushed: every line has been, and a thread that is blocked on a full pipe holds its lock.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        try:
            super().__call__(*args, **kwargs)
        except SystemExit as system_exit:
            if isinstance(system_exit.code, int) and any(thread.daemon for thread in threading.enumerate()):
                os._exit(system_exit.code)
            raise


def create_command(main: Callable[..., int | None], app_class: type[typer.Typer] = typer.Typer) -> typer.Typer:
    """Return an `app_class` whose options are the parameters of `main`, which returns the exit status or None."""

    @wraps(main)
    def run_main(show_version: bool, **options: Any) -> None:
        disable_telemetry()
        _configure_logging()
        raise typer.Exit(run_with_error_handling(partial(main, **options)))

    version_option = typer.Option(
        False, "--version", is_eager=True, callback=_print_version, help="Show the version and exit."
    )
    version_parameter = inspect.Parameter(
        "show_version", inspect.Parameter.KEYWORD_ONLY, default=version_option, annotation=bool
    )
    signature = inspect.signature(main)
    run_main.__signature__ = signature.replace(  # type: ignore[attr-defined]
        parameters=[*signature.parameters.values(), version_parameter]
    )
    app = app_class(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})(run_main)
    return app


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from edge.cli.console import print_stderr

        print_stderr(record.getMessage())


def _configure_logging() -> None:
    logger = logging.getLogger("edge")
    logger.handlers = [_StderrHandler()]
    logger.propagate = False
    logger.setLevel(logging.INFO)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"edge-avd {edge.__version__}")
        raise typer.Exit
