import pytest

from edge.config.pipeline import PipelineConfig
from edge.decision.activation import Observation
from edge.decision.engine import Decision, DecisionEngine

PUNCH_ACTIVATION = 0.6


@pytest.fixture
def engine():
    return DecisionEngine(PipelineConfig(), "door")


def feed_fight(engine):
    """Return the decisions on 2 s of punches at 10 Hz. The default window is full at 1.5 s."""
    return [engine.update(Observation(index / 10, PUNCH_ACTIVATION)) for index in range(20)]


def test_engine_is_undecided_until_the_window_is_full(engine):
    assert feed_fight(engine)[:15] == [Decision()] * 15


def test_decision_has_an_onset_before_its_event_opens(engine):
    decisions = feed_fight(engine)[15:]
    assert [decision.onset_s for decision in decisions] == [1.5] * 5
    assert [decision.has_open_event for decision in decisions] == [False, False, False, True, True]
    assert [event.type for decision in decisions for event in decision.events] == ["new"]


def test_engine_restarts_after_a_gap(engine):
    feed_fight(engine)
    decision = engine.update(Observation(60, PUNCH_ACTIVATION))
    assert [event.type for event in decision.events] == ["end"]
    assert (decision.score, decision.has_open_event) == (None, False)


def test_set_threshold_suppresses_events_of_lower_scores(engine):
    engine.set_threshold(0.7)
    assert not any(decision.events for decision in feed_fight(engine))


@pytest.mark.parametrize("source_rate_hz", [4, 5, 7.5])
def test_engine_event_times_do_not_depend_on_the_source_rate(source_rate_hz):
    def get_event(rate_hz):
        engine = DecisionEngine(PipelineConfig(rate_hz=10), "door")
        times_s = [index / rate_hz for index in range(round(12 * rate_hz))]
        observations = [Observation(time_s, PUNCH_ACTIVATION if 3 <= time_s <= 6 else -1) for time_s in times_s]
        (end,) = (event for decision in map(engine.update, observations) for event in decision.events if event.end_time)
        return end.start_time, end.end_time

    assert get_event(source_rate_hz) == pytest.approx(get_event(10), abs=0.3)
