import pytest

from edge.benchmark.runner import summarize_trials
from edge.benchmark.trial import Trial
from edge.errors import UsageError


def test_summarize_trials_excludes_warm_up_frames():
    trial = Trial(
        start_unix_s=100,
        result_times_unix_s=[102 + index for index in range(10)] + [112 + index / 50 for index in range(101)],
        latencies_s=[1] * 10 + [0.004] * 101,
        stage_durations_s={"flow": [1] * 10 + [0.001] * 101},
    )
    result = summarize_trials("candidate", [trial])
    assert result.fps == pytest.approx(50)
    assert result.latency_p99_ms == pytest.approx(4)
    assert result.first_result_s == pytest.approx(2)
    assert result.stage_durations_ms == pytest.approx({"flow": 1})


def test_summarize_trials_rejects_too_few_frames():
    with pytest.raises(UsageError, match="increase --seconds"):
        summarize_trials("candidate", [Trial(result_times_unix_s=list(range(11)))])
