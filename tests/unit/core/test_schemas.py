from edge.core.events import Event
from edge.core.schemas import serialize_event

EVENT = Event("new", "id", "gate", 1.23449, None, score=0.500001, top_score=0.75, box=(0, 0, 1, 1), actions=("kick",))


def test_serialize_event_keeps_score_above_threshold():
    assert serialize_event(EVENT)["score"] == 0.5001


def test_serialize_event_rounds_time_to_milliseconds():
    assert serialize_event(EVENT)["start_time"] == 1.234
