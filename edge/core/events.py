"""Events, actions and the default action classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from edge.core.types import Box

ACTION_CLASSES = (
    "idle",
    "run",
    "walk",
    "high-five",
    "wave",
    "fight-pose",
    "shove",
    "grapple",
    "punch",
    "kick",
    "melee",
)
"""In order of increasing violence degree."""
DEFAULT_DEGREES = {name: float(degree) for degree, name in enumerate(ACTION_CLASSES)}


@dataclass(frozen=True)
class Action:
    """One person's action in one frame."""

    name: str
    box: Box
    activation: float
    """The box's violence degree, scaled to the range -1 to 1."""
    violent: bool
    """Whether a pooling window filled with this activation would score above 0.5."""


@dataclass(frozen=True)
class Event:
    """The start, an update or the end of a fight. All records of one fight have the same `id`."""

    type: Literal["new", "update", "end"]
    id: str
    camera: str
    start_time: float
    """Unix seconds for a live source, else seconds from the start of the file."""
    end_time: float | None
    """None until the event ends."""
    score: float
    top_score: float
    box: Box
    """The fight's latest position; for `end`, its extent over the whole event."""
    actions: tuple[str, ...]
    """Class names, the most frequent first."""


def get_violent_classes(degrees: Mapping[str, float]) -> list[str]:
    """Return the classes whose value in `degrees` is above the midpoint of the lowest and the highest."""
    midpoint = (min(degrees.values()) + max(degrees.values())) / 2
    return [name for name, degree in degrees.items() if degree > midpoint]
