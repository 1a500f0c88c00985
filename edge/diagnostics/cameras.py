"""Reads a few seconds from each camera, and checks its frame rate."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from edge.config.pipeline import MIN_CAMERA_RATE_HZ
from edge.diagnostics.result import CheckResult
from edge.errors import EdgeError
from edge.video.device import list_device_modes
from edge.video.factory import open_source
from edge.video.source import Source

PROBE_DURATION_S = 3.0
POLL_INTERVAL_S = 0.1


def check_cameras(
    source_factories: Sequence[Callable[[], Source]], device_paths: Sequence[Path]
) -> Iterator[CheckResult]:
    """List the capture modes of `device_paths`, then probe the source that each of `source_factories` opens.

    Without `source_factories`, the devices that have a capture mode are probed; a USB camera also has one without.
    """
    capture_devices = {path: modes for path in device_paths if (modes := list_device_modes(path))}
    for path, modes in capture_devices.items():
        yield CheckResult(str(path), modes)
    if not source_factories and not capture_devices:
        yield CheckResult("Cameras", "none found", "warning", "connect one, or name one with --camera or --config")
    for create_source in source_factories or [partial(open_source, path) for path in capture_devices]:
        try:
            with create_source() as source:
                yield _probe_source(source)
        except EdgeError as error:
            yield CheckResult("Camera", str(error), "problem", "correct its source")


def _probe_source(source: Source) -> CheckResult:
    probe_finished = threading.Event()
    if source.is_live:
        threading.Thread(target=_stop_on_failure, args=(source, probe_finished), daemon=True).start()
    times_s: list[float] = []
    for frame in source:
        times_s.append(frame.time_s)
        width, height = frame.size_wh
        if frame.time_s - times_s[0] >= PROBE_DURATION_S:
            break
    stats = source.get_stats()
    probe_finished.set()
    if len(times_s) < 2 or times_s[-1] == times_s[0]:
        remedy = "check its cable, address and credentials, and that no other process is using it"
        return CheckResult(source.name, stats.problem or "no frames", "problem", remedy)
    rate_hz = (stats.frame_count - 1) / times_s[-1]
    detail = f"{width}x{height} at {rate_hz:.0f} frames a second"
    if rate_hz < MIN_CAMERA_RATE_HZ:
        return CheckResult(source.name, detail, "warning", "add light, or set it to 10 frames a second or more")
    return CheckResult(source.name, detail)


def _stop_on_failure(source: Source, probe_finished: threading.Event) -> None:
    """A live source would otherwise reconnect indefinitely."""
    while not (source.get_stats().problem or probe_finished.wait(POLL_INTERVAL_S)):
        pass
    source.stop()
