"""The records that commands print."""

from dataclasses import dataclass, replace

from edge.core.events import Action, Event
from edge.pipeline.results import Result, Summary


@dataclass(frozen=True)
class SourceFailure:
    """A source that could not be read."""

    source: str
    message: str


@dataclass(frozen=True)
class StateChange:
    """A configured camera's transition to `state`, at the Unix time `time`."""

    camera: str
    state: str
    reason: str
    time: float


@dataclass(frozen=True)
class FrameReport:
    """An analysed frame's score and actions. `time` is Unix time for a live source, and seconds into a file."""

    camera: str
    time: float
    score: float | None
    alarm: bool
    actions: list[Action]

    @classmethod
    def from_result(cls, camera: str, result: Result) -> "FrameReport":
        """Return the report of `result` for the camera named `camera`."""
        actions = [replace(action, activation=round(action.activation, 3)) for action in result.actions]
        return cls(camera, result.frame.unix_s or result.time_s, result.score, result.alarm, actions)


Report = Event | Summary | SourceFailure | StateChange | FrameReport
