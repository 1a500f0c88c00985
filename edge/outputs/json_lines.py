"""Reports as JSON Lines. The type names, the field names and their order are a released interface."""

import json
from typing import Any

from edge.core.events import Event
from edge.core.schemas import EVENT_FIELDS, SUMMARY_FIELDS, serialize_action, serialize_fields
from edge.outputs.reports import FrameReport, Report, SourceFailure, StateChange
from edge.pipeline.results import Summary

_TYPE_NAMES = {Summary: "summary", SourceFailure: "error", StateChange: "state", FrameReport: "frame"}
_FIELD_NAMES = {
    Event: EVENT_FIELDS,
    Summary: SUMMARY_FIELDS,
    SourceFailure: ("source", "message"),
    StateChange: ("camera", "state", "reason", "time"),
    FrameReport: ("camera", "time", "score", "alarm", "actions"),
}


def serialize_report(report: Report) -> dict[str, Any]:
    """Return the JSON fields of `report`, without `type`."""
    fields = serialize_fields(report, _FIELD_NAMES[type(report)])
    if isinstance(report, FrameReport):
        fields["actions"] = list(map(serialize_action, report.actions))
    return fields


def format_json_line(report: Report) -> str:
    """Return `report` as one JSON object, with `type` first and no line break."""
    type_name = report.type if isinstance(report, Event) else _TYPE_NAMES[type(report)]
    return json.dumps({"type": type_name} | serialize_report(report))
