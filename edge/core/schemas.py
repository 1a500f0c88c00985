"""The JSON fields of events, actions and summaries. These names and their order are a released interface."""

import math
from collections.abc import Iterable
from typing import Any

from edge.core.events import Action, Event

EVENT_FIELDS = ("id", "camera", "start_time", "end_time", "score", "top_score", "box", "actions")
ACTION_FIELDS = ("name", "box", "activation", "violent")
SUMMARY_FIELDS = (
    "source",
    "duration_s",
    "frames",
    "analysed",
    "rested",
    "score",
    "violent",
    "events",
    "decided",
    "truncated",
    "damaged",
    "dropped",
    "reason",
)


def serialize_fields(record: object, field_names: Iterable[str]) -> dict[str, Any]:
    """Return the attributes `field_names` of `record`, with scores rounded to 4 decimals and other floats to 3."""
    return {name: _round_field(name, getattr(record, name)) for name in field_names}


def serialize_event(event: Event) -> dict[str, Any]:
    """Return the JSON fields of `event`, without `type`."""
    return serialize_fields(event, EVENT_FIELDS)


def serialize_action(action: Action) -> dict[str, Any]:
    """Return the JSON fields of `action`."""
    return serialize_fields(action, ACTION_FIELDS)


def serialize_event_state(event: Event, snapshot: str | None = None, clip: str | None = None) -> dict[str, Any]:
    """Return `event` with its `snapshot` and `clip` paths, in the fields of a Frigate event."""
    return serialize_event(event) | {
        "label": "violence",
        "has_snapshot": bool(snapshot),
        "has_clip": bool(clip),
        "snapshot": snapshot,
        "clip": clip,
    }


def _round_field(name: str, value: object) -> object:
    if not isinstance(value, float):
        return value
    # Scores are rounded up, so that `score > 0.5` has the same result before and after rounding.
    return math.ceil(value * 1e4) / 1e4 if name.endswith("score") else round(value, 3)
