"""The raw measurements of one run of one candidate."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from edge.utils.jetson import read_power_watts

POWER_SAMPLE_INTERVAL_S = 0.1

# The stage names are keys of `stages_ms` in the JSON output.
DECODE_STAGE = "decode"
PREPROCESSING_STAGE = "scale, flow, silhouette"
SPATIAL_STAGE = "spatial detector"
TEMPORAL_STAGE = "temporal detector"
DECISION_STAGE = "fusion, decision"


@dataclass
class Trial:
    """Created in the parent process and filled in by the subprocess."""

    start_unix_s: float = field(default_factory=time.time)
    """Set before the subprocess starts, so that its imports are included."""
    result_times_unix_s: list[float] = field(default_factory=list)
    """When the result of each analysed frame was ready."""
    latencies_s: list[float] = field(default_factory=list)
    stage_durations_s: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    peak_memory_mb: float = 0.0
    limit_fps: float = 0.0
    backend: str = ""
    power_samples_w: list[float] = field(default_factory=list)

    @contextmanager
    def time_stage(self, name: str) -> Iterator[None]:
        """Append the duration of the block to `stage_durations_s[name]`."""
        start_s = time.perf_counter()
        yield
        self.stage_durations_s[name].append(time.perf_counter() - start_s)

    @contextmanager
    def sample_power(self) -> Iterator[None]:
        """On a Jetson, append the module's power draw to `power_samples_w` while the block runs."""
        stop_event = threading.Event()

        def collect_samples() -> None:
            while (power_w := read_power_watts()) is not None and not stop_event.wait(POWER_SAMPLE_INTERVAL_S):
                self.power_samples_w.append(power_w)

        with ThreadPoolExecutor(1) as executor:
            executor.submit(collect_samples)
            try:
                yield
            finally:
                stop_event.set()
