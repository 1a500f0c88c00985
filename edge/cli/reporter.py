"""Prints events, summaries and failures as text or JSON Lines."""

from edge.cli.console import print_stderr, print_stdout
from edge.core.events import Event
from edge.outputs.json_lines import format_json_line
from edge.outputs.reports import FrameReport, Report, SourceFailure, StateChange
from edge.outputs.text import format_text_line
from edge.pipeline.results import Summary


class ReportPrinter:
    """A callback that prints each report. `has_failed` becomes true after a failed or truncated source."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self.has_failed = False

    def __call__(self, report: Report) -> None:
        if isinstance(report, SourceFailure):
            self.has_failed = True
            print_stderr(f"error: {format_text_line(report)}")
        if self._as_json:
            print_stdout(format_json_line(report))
        elif isinstance(report, Summary | StateChange | FrameReport):
            print_stdout(format_text_line(report))
        elif isinstance(report, Event) and report.type != "update":
            print_stdout(format_text_line(report), "bold red" if report.type == "new" else None)
        if isinstance(report, Summary) and report.truncated:
            self.has_failed = True
            print_stderr(f"error: {report.source}: truncated; analysed the first {report.duration_s:.1f} s")
