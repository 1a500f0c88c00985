"""Reports as human-readable lines."""

from datetime import datetime

from edge.core.events import Event
from edge.outputs.reports import FrameReport, Report, SourceFailure, StateChange
from edge.pipeline.results import Summary
from edge.utils.text import escape_unprintable

MIN_UNIX_TIME_S = 1e8
"""Larger times are Unix times: no file is three years long."""


def format_text_line(report: Report) -> str:
    """Return `report` as one line, with unprintable characters escaped."""
    match report:
        case SourceFailure():
            line = f"{report.source}: {report.message}"
        case StateChange():
            line = f"{report.camera}: {report.state.upper()} at {format_time(report.time)} {report.reason}".strip()
        case FrameReport():
            line = _format_frame_report(report)
        case Summary():
            line = _format_summary(report)
        case Event():
            line = _format_event(report)
    return escape_unprintable(line)


def format_time(time_s: float) -> str:
    """Format `time_s` as a local date and time if it is a Unix time, and otherwise as a position in a file."""
    if time_s >= MIN_UNIX_TIME_S:
        return f"{datetime.fromtimestamp(time_s):%Y-%m-%d %H:%M:%S}"
    minutes, seconds = divmod(round(time_s, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{seconds:04.1f}" if hours else f"{minutes}:{seconds:04.1f}"


def _format_frame_report(report: FrameReport) -> str:
    actions = ", ".join(f"{action.name} {action.activation:+.2f}" for action in report.actions)
    return f"{report.camera}: {format_time(report.time)} score {report.score or 0:.2f}: {actions or 'nobody'}"


def _format_event(event: Event) -> str:
    actions = ", ".join(event.actions)
    if event.end_time is None:
        return f"{event.camera}: FIGHT at {format_time(event.start_time)}, score {event.score:.2f}: {actions}"
    return (
        f"{event.camera}: over at {format_time(event.end_time)} after {event.end_time - event.start_time:.1f} s, "
        f"top score {event.top_score:.2f}: {actions}"
    )


def _format_summary(summary: Summary) -> str:
    verdict = f"{'violent' if summary.violent else 'calm'}, peak score {summary.score:.2f}"
    parts = [
        verdict if summary.decided else f"undecided ({summary.reason})",
        f"{summary.events} event{'' if summary.events == 1 else 's'}",
        f"{summary.analysed} of {summary.frames} frames analysed in {summary.duration_s:.1f} s of footage",
    ]
    if summary.decided and summary.reason:
        parts.append(summary.reason)
    if summary.dropped:
        parts.append(f"{summary.dropped} dropped")
    if summary.damaged:
        parts.append(f"{summary.damaged} damaged")
    return f"{summary.source}: {', '.join(parts)}"
