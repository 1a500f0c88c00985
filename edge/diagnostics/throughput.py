"""Loads the model and measures its throughput on the demo clip."""

import time
from collections.abc import Callable, Iterator

from edge.diagnostics.result import CheckResult
from edge.errors import EdgeError
from edge.pipeline.recognizer import Recognizer
from edge.pipeline.results import Summary
from edge.utils.filesystem import DEMO_CLIP

MAX_UTILIZATION = 0.7
"""The ratio of the measured throughput that cameras may use: their frames are larger, and must not queue."""


def check_throughput(load_recognizer: Callable[[], Recognizer], camera_count: int) -> Iterator[CheckResult]:
    """Check that the model loads, is fast enough for `camera_count` cameras, and detects the demo's fight."""
    try:
        with load_recognizer() as recognizer:
            yield CheckResult("Backend", f"model {recognizer.bundle.name}, {recognizer.backend}")
            start_s = time.perf_counter()
            (summary,) = (message for message in recognizer.run(DEMO_CLIP) if isinstance(message, Summary))
            throughput_hz = summary.analysed / (time.perf_counter() - start_s)
    except EdgeError as error:
        detail, _, remedy = str(error).partition("; ")
        yield CheckResult("Backend", detail, "problem", remedy or "see docs/jetson.md")
        return
    camera_rate_hz = summary.analysed / summary.duration_s
    max_camera_count = int(MAX_UTILIZATION * throughput_hz / camera_rate_hz)
    detail = (
        f"{throughput_hz:.0f} analysed frames a second on the demo clip; estimated camera capacity: {max_camera_count}"
    )
    if max_camera_count < max(camera_count, 1):
        yield CheckResult(
            "Speed", detail, "problem", "stop other processes, raise the power mode, or use fewer cameras"
        )
    else:
        yield CheckResult("Speed", detail)
    if not summary.violent:
        yield CheckResult("Verdict", "the demo's fight was not detected", "warning", "check the model and its settings")
