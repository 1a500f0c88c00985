"""Converts a noisy score to stable events, by hysteresis and minimum durations.

idle -> candidate   the score exceeds `threshold`
candidate -> idle   it falls to `threshold` or below
candidate -> open   it has stayed above for `start_s`: emits `new`, then `update` at intervals of `update_s`
open -> idle        it has stayed at or below `release` for `end_s`: emits `end`
"""

import math
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from edge.config.pipeline import EventsConfig
from edge.core.events import Action, Event
from edge.core.types import Box
from edge.core.verification import Verification
from edge.decision.fight_box import FightTrack, locate_fight

_TIME_TOLERANCE_S = 1e-4
"""Absorbs the rounding errors of timestamps, so that three steps of 0.1 s reach 0.3 s."""


@dataclass
class CandidateEvent:
    """A run of high scores. It is an open event once `last_emitted_s` is set."""

    onset_s: float
    start_time: float
    """`onset_s` on the clock that events report."""
    last_active_s: float
    """When the score was last above `release`."""
    track: FightTrack = field(default_factory=FightTrack)
    verified_action: str | None = None
    top_score: float = 0.0
    last_emitted_s: float | None = None
    action_counts: Counter[str] = field(default_factory=Counter)
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


class EventStateMachine:
    """The event state of one stream."""

    def __init__(self, config: EventsConfig, camera_name: str) -> None:
        self.threshold = config.threshold
        """The score above which a candidate starts. It may change between updates."""
        self._config = config
        self._camera_name = camera_name
        self._candidate: CandidateEvent | None = None
        self._last_end_s = -math.inf
        self._score = 0.0
        self._box: Box = (0, 0, 0, 0)
        self._action_names: list[str] = []

    @property
    def has_open_event(self) -> bool:
        """Whether `new` has been emitted without its `end`."""
        return self._candidate is not None and self._candidate.last_emitted_s is not None

    @property
    def onset_s(self) -> float | None:
        """The frame time at which the candidate or the open event began; None while idle."""
        return self._candidate.onset_s if self._candidate else None

    def update(
        self,
        time_s: float,
        event_time: float,
        score: float,
        violent_actions: Sequence[Action],
        verification: Verification | None = None,
    ) -> list[Event]:
        """Advance to the frame at `time_s`, and return the events that its `score` causes.

        `event_time` is the same instant on the clock that events report. `violent_actions` has the most violent first.
        If `score` includes a `verification`, the candidate began at its onset, and its action names the event first.
        """
        self._score = score
        if violent_actions:
            self._box, self._action_names = locate_fight(violent_actions)
        if score <= self.threshold and not self.has_open_event:
            self._candidate = None
            return []

        if self._candidate is None:
            self._candidate = self._create_candidate(time_s, event_time, verification)
            if verification and not violent_actions:
                self._box = verification.box
        candidate = self._candidate
        if violent_actions or candidate.top_score == 0:
            candidate.track.add_box(self._box)
        if violent_actions or not candidate.action_counts:
            candidate.action_counts.update(self._action_names)
        candidate.top_score = max(candidate.top_score, score)

        if score > self._config.release:
            candidate.last_active_s = time_s
        elif _has_elapsed(self._config.end_s, candidate.last_active_s, time_s):
            self._last_end_s = time_s
            return self.close_event()

        if candidate.last_emitted_s is None:
            if _has_elapsed(self._config.start_s, candidate.onset_s, time_s):
                candidate.last_emitted_s = time_s
                return [self._build_event("new", candidate)]
        elif candidate.last_active_s >= time_s and _has_elapsed(
            self._config.update_s, candidate.last_emitted_s, time_s
        ):
            candidate.last_emitted_s = time_s
            return [self._build_event("update", candidate)]
        return []

    def close_event(self) -> list[Event]:
        """Return to idle. Return the `end` of the open event, if there is one."""
        events = [self._build_event("end", self._candidate)] if self._candidate and self.has_open_event else []
        self._candidate = None
        return events

    def _create_candidate(self, time_s: float, event_time: float, verification: Verification | None) -> CandidateEvent:
        if verification is None or verification.logit is None:
            return CandidateEvent(time_s, event_time, last_active_s=time_s)
        onset_s = max(verification.onset_s, self._last_end_s)
        return CandidateEvent(onset_s, event_time - (time_s - onset_s), time_s, verified_action=verification.action)

    def _build_event(self, event_type: Literal["new", "update", "end"], candidate: CandidateEvent) -> Event:
        has_ended = event_type == "end"
        duration_s = candidate.last_active_s - candidate.onset_s
        names = [candidate.verified_action, *(name for name, _ in candidate.action_counts.most_common())]
        return Event(
            type=event_type,
            id=candidate.id,
            camera=self._camera_name,
            start_time=candidate.start_time,
            end_time=candidate.start_time + duration_s if has_ended else None,
            score=self._score,
            top_score=candidate.top_score,
            box=candidate.track.compute_box() if has_ended else self._box,
            actions=tuple(dict.fromkeys(filter(None, names))),
        )


def _has_elapsed(duration_s: float, since_s: float, time_s: float) -> bool:
    return time_s - since_s + _TIME_TOLERANCE_S >= duration_s
