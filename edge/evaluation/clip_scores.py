"""The result of each clip, as a row of a table."""

from dataclasses import dataclass
from typing import Literal

from edge.evaluation.replay import ClipResult

Outcome = Literal["detected", "miss", "false_alarm", "calm"]
_OUTCOME_BY_LABEL_AND_EVENT: dict[tuple[bool, bool], Outcome] = {
    (True, True): "detected",
    (True, False): "miss",
    (False, True): "false_alarm",
    (False, False): "calm",
}


@dataclass(frozen=True)
class ClipScore:
    """The field names are also the columns of the CSV file and the keys of the JSON output."""

    path: str
    start_s: float | None
    end_s: float | None
    label: Literal["fight", "normal"]
    dataset: str
    group: str
    fold: int | None
    duration_s: float
    score: float | None
    """The peak score; None if the clip is undecided."""
    events: int
    first_alarm_s: float | None
    """Seconds from the first frame of the file at `path`."""
    actions: str
    """The actions that the events name, separated by spaces."""
    outcome: Outcome | Literal["undecided"]
    """An undecided fight is a miss. An undecided normal clip is not reported as calm."""


def summarize_clip(result: ClipResult) -> ClipScore:
    """Return the row of `result`."""
    clip = result.clip
    start_s = clip.segment.start_s if clip.segment else None
    outcome = _OUTCOME_BY_LABEL_AND_EVENT[clip.is_fight, bool(result.events)]
    return ClipScore(
        path=str(clip.listed_path),
        start_s=start_s,
        end_s=clip.segment.end_s if clip.segment else None,
        label="fight" if clip.is_fight else "normal",
        dataset=clip.dataset,
        group=clip.group,
        fold=clip.fold,
        duration_s=round(result.duration_s, 2),
        score=round(result.score, 6) if result.timeline else None,
        events=len(result.events),
        first_alarm_s=None if result.first_alarm_s is None else round((start_s or 0) + result.first_alarm_s, 2),
        actions=" ".join(dict.fromkeys(name for event in result.events for name in event.actions)),
        outcome="undecided" if outcome == "calm" and not result.timeline else outcome,
    )
