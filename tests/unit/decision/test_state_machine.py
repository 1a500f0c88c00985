import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.config.pipeline import EventsConfig
from edge.core.events import Action
from edge.decision.state_machine import EventStateMachine

PUNCH = Action("punch", (10, 10, 30, 70), 0.6, True)


def collect_events(scores, actions=(PUNCH,), get_event_time=lambda time_s: time_s):
    """Feed `scores` at 10 Hz, close the stream, and return all events."""
    state_machine = EventStateMachine(EventsConfig(start_s=0.3, end_s=2, release=0.4), "door")
    events = []
    for index, score in enumerate(scores):
        events += state_machine.update(index / 10, get_event_time(index / 10), score, actions)
    return events + state_machine.close_event()


def test_state_machine_reports_the_life_cycle_of_a_fight():
    events = collect_events([0.1] * 10 + [0.7] * 15 + [0.9] + [0.7] * 9 + [0.1] * 30)
    assert [event.type for event in events] == ["new", "update", "update", "end"]
    assert len({event.id for event in events}) == 1
    assert (events[0].start_time, events[0].end_time, events[0].top_score) == (1.0, None, 0.7)
    assert (events[-1].end_time, events[-1].top_score, events[-1].actions) == (pytest.approx(3.4), 0.9, ("punch",))


def test_state_machine_ignores_peaks_shorter_than_start_s():
    assert collect_events([0.1, 0.9, 0.9, 0.9, 0.1] * 5) == []


def test_state_machine_keeps_one_event_through_short_drops():
    events = collect_events([0.9] * 5 + [0.45, 0.55] * 40 + [0.0] * 15 + [0.9] * 5)
    assert [event.type for event in events if event.type != "update"] == ["new", "end"]


def test_event_duration_ignores_a_backward_clock_step():
    end = collect_events([0.9] * 21, get_event_time=lambda time_s: 1.8e9 + time_s - 3600 * (time_s > 1))[-1]
    assert (end.start_time, end.end_time) == (1.8e9, 1.8e9 + 2)


def test_event_box_covers_only_actions_adjacent_to_the_most_violent():
    adjacent = Action("kick", (35, 5, 60, 72), 0.5, True)
    distant = Action("shove", (300, 10, 320, 70), 0.2, True)
    event = collect_events([0.9] * 5, [PUNCH, adjacent, distant])[0]
    assert (event.box, event.actions) == ((10, 5, 60, 72), ("punch", "kick"))


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 30)), max_size=12))
def test_events_are_well_formed_for_any_scores(runs):
    events = collect_events([score for score, length in runs for _ in range(length)])
    assert re.fullmatch("(nu*e)*", "".join(event.type[0] for event in events))
    ends = [event for event in events if event.type == "end"]
    assert all(event.end_time - event.start_time >= 0.299 and event.top_score > 0.5 for event in ends)
    assert all(later.start_time - earlier.end_time >= 2 for earlier, later in pairwise(ends))
