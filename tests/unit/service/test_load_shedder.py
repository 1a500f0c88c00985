from collections import Counter
from dataclasses import replace

import pytest

from edge.service.load_shedder import CANDIDATE_HOLD_S, MAX_INTERVAL_S, LoadShedder
from tests.support.service import make_result

CALM = make_result(0)
CANDIDATE = replace(CALM, score=0.45)


@pytest.fixture
def shedder(clock):
    return LoadShedder(10, clock)


def simulate_rates(shedder, clock, results, frame_cost_s, duration_s=20):
    """Return each camera's analysed rate, when one processor serves the 10 Hz cameras of `results` in arrival order."""
    start_s = clock.monotonic()
    ready_times_s = dict.fromkeys(results, start_s)
    counts = Counter()
    while clock.monotonic() < start_s + duration_s:
        name = min(ready_times_s, key=ready_times_s.get)
        arrived_s = ready_times_s[name]
        clock.advance(max(0, arrived_s - clock.monotonic()) + frame_cost_s)
        skip_s = shedder.add_result(name, results[name], clock.monotonic() - arrived_s)
        ready_times_s[name] = max(clock.monotonic(), arrived_s + max(0.1, skip_s))
        counts[name] += 1
    return {name: count / duration_s for name, count in counts.items()}


def test_candidate_keeps_its_rate_under_overload(shedder, clock):
    rates = simulate_rates(shedder, clock, {"fight": CANDIDATE} | dict.fromkeys("abcdefgh", CALM), frame_cost_s=0.04)
    assert rates.pop("fight") > 8  # an equal share is 2.8
    assert min(rates.values()) > 1 / MAX_INTERVAL_S


@pytest.mark.parametrize(("result", "frame_cost_s", "expected_hz"), [(CALM, 0.05, 5), (CANDIDATE, 0.02, 10)])
def test_cameras_share_equally_without_candidate_or_overload(shedder, clock, result, frame_cost_s, expected_hz):
    rates = simulate_rates(shedder, clock, {"first": result} | dict.fromkeys("abc", CALM), frame_cost_s)
    assert list(rates.values()) == pytest.approx([expected_hz] * 4, abs=0.1)


def test_one_late_frame_throttles_no_camera(shedder):
    shedder.add_result("gate", CANDIDATE, 0.5)
    assert shedder.add_result("yard", CALM, 0.5) == 0


def test_throttling_ends_after_the_last_candidate(shedder, clock):
    for _ in range(20):
        shedder.add_result("gate", CANDIDATE, 0.5)
    assert shedder.add_result("yard", CALM, 0.5) == MAX_INTERVAL_S
    clock.advance(CANDIDATE_HOLD_S + 0.1)
    assert shedder.add_result("yard", CALM, 0.5) == 0
