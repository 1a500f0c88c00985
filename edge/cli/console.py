"""Terminal output. Results go to standard output; logs, status and progress go to standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from edge.utils.progress import ProgressCallback, ProgressFactory, create_log_progress
from edge.utils.text import escape_unprintable

_MAX_DETAIL_LENGTH = 50

stderr_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_stdout_lock = threading.Lock()


def print_stderr(message: str) -> None:
    """Print `message` to standard error as one line, with control characters escaped."""
    stderr_console.print(escape_unprintable(message))


def print_stdout(line: str, style: str | None = None) -> None:
    """Print and flush `line`. The Rich `style` applies only on a terminal."""
    if sys.stdout.isatty() and stderr_console.is_terminal:
        # Both streams share the screen. Printing through the console keeps its live status line at the bottom.
        stderr_console.print(line, style=style)
        return
    with _stdout_lock:
        print(line, flush=True)


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    """Print `rows` in aligned columns to standard output, below `title` and `header`."""
    table = Table(*header, title=escape_unprintable(title), title_justify="left", box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(escape_unprintable, row))
    Console(markup=False, highlight=False, emoji=False, width=200).print(table, "")


@contextmanager
def show_progress_bars() -> Iterator[ProgressFactory]:
    """Yield a factory of progress bars, or of periodic log lines if standard error is not a terminal."""
    if not stderr_console.is_terminal:
        yield partial(create_log_progress, print_stderr)
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[detail]}", markup=False),
    )
    bars = Progress(*columns, console=stderr_console, transient=True, redirect_stdout=False, refresh_per_second=4)

    def add_bar(task_name: str) -> ProgressCallback:
        task_id = bars.add_task(task_name, total=None, detail="")

        def update_bar(completed: float, total: int, detail: str) -> None:
            detail = escape_unprintable(detail)[-_MAX_DETAIL_LENGTH:]
            bars.update(task_id, completed=completed, total=total, detail=detail)

        return update_bar

    with bars:
        yield add_bar
