import json

import pytest

from edge.decision.activation import Observation
from edge.outputs.json_lines import format_json_line
from edge.outputs.text import format_text_line
from edge.pipeline.results import RunTotals, Summary

LOW_RATE_REASON = "fewer than 4 distinct frames per second for at least 30.0 s"


def build_summary(peak_score=0.1, low_rate_s=0.0, event_count=0):
    counts = {"frames": 120, "analysed": 119, "rested": 0, "events": event_count, "damaged": 0, "dropped": 0}
    return Summary.from_peak_score("a.mp4", peak_score, duration_s=60, truncated=False, low_rate_s=low_rate_s, **counts)


@pytest.mark.parametrize(
    ("summary", "expected_decided", "expected_reason"),
    [
        (build_summary(), True, ""),
        (build_summary(low_rate_s=1), True, ""),
        (build_summary(low_rate_s=30), False, LOW_RATE_REASON),
        (build_summary(0.9, low_rate_s=30, event_count=1), True, LOW_RATE_REASON),
        (build_summary(None), False, "too few frames close enough in time"),
    ],
)
def test_summary_is_calm_only_without_a_reason(summary, expected_decided, expected_reason):
    record = json.loads(format_json_line(summary))
    line = format_text_line(summary)
    assert (record["decided"], record["reason"]) == (expected_decided, expected_reason)
    assert expected_reason in line
    assert ("calm" in line) == (not expected_reason)


@pytest.mark.parametrize(
    ("times_s", "file_duration_s", "expected"),
    [([0.1, 0.2], 0.3, 0), ([0.1], 0.2, 0), ([1], 2, 2), ([0.1, 0.2], 60.2, 60), ([0.1, 0.2], None, 0)],
    ids=["full rate", "two close frames", "two distant frames", "time-lapse tail", "live"],
)
def test_totals_count_time_that_gave_no_observation(times_s, file_duration_s, expected):
    totals = RunTotals()
    for time_s in times_s:
        totals.add_observation(Observation(time_s, -1))
    assert totals.compute_low_rate_duration(file_duration_s) == pytest.approx(expected)
