"""Runs the candidates in alternating rounds, and summarizes their trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from edge.benchmark.process import run_in_subprocess
from edge.benchmark.trial import Trial
from edge.errors import UsageError
from edge.models.bundle import Bundle
from edge.models.manifest import Manifest
from edge.utils.progress import ProgressCallback

WARM_UP_FRAME_COUNT = 10

TrialFunction = Callable[[Path, Trial], Trial]
"""Processes a video file and fills in the trial. It must be picklable."""


@dataclass(frozen=True)
class ThroughputResult:
    """One candidate's medians over the rounds. Memory is the maximum."""

    name: str
    backend: str
    analysed_count: int
    fps: float
    fps_by_round: list[float]
    limit_fps: float
    """With only decoding and the detectors; 0 for a peer."""
    latency_p50_ms: float
    latency_p99_ms: float
    first_result_s: float
    peak_memory_mb: float
    power_w: float | None
    """The whole module's power draw at full load; None except on a Jetson."""
    stage_durations_ms: dict[str, float]


def prepare_peers(bundle: Bundle) -> dict[str, TrialFunction]:
    """Export the networks. Return the stock peer and, if compatible, the peer with the detectors of `bundle`."""
    stock_directories, bundle_directories = run_in_subprocess(partial(_export_peer_models, bundle))
    peers: dict[str, TrialFunction] = {"peer": partial(_run_peer_trial, stock_directories, None)}
    if bundle_directories:
        peers["peer with our networks"] = partial(_run_peer_trial, bundle_directories, bundle.manifest)
    return peers


def run_rounds(
    candidates: Mapping[str, TrialFunction], video_path: Path, round_count: int, progress: ProgressCallback
) -> list[ThroughputResult]:
    """Run each of `candidates` on `video_path` once per round, each time in a new process."""
    trials: dict[str, list[Trial]] = {name: [] for name in candidates}
    schedule = list(candidates) * round_count
    for index, name in enumerate(schedule):
        progress(index, len(schedule), name)
        trials[name].append(run_in_subprocess(partial(candidates[name], video_path, Trial())))
    return [summarize_trials(name, trials[name]) for name in candidates]


def summarize_trials(name: str, trials: Sequence[Trial]) -> ThroughputResult:
    """Aggregate the `trials` of the candidate `name`, without the first `WARM_UP_FRAME_COUNT` frames of each."""
    result_times = [trial.result_times_unix_s[WARM_UP_FRAME_COUNT:] for trial in trials]
    if len(result_times[0]) < 2:
        raise UsageError(
            f"too few frames were analysed to time them: {len(trials[0].result_times_unix_s)}, "
            f"expected at least {WARM_UP_FRAME_COUNT + 2}; increase --seconds"
        )
    fps_by_round = [(len(times) - 1) / (times[-1] - times[0]) for times in result_times]
    percentiles_s = [np.percentile(trial.latencies_s[WARM_UP_FRAME_COUNT:], (50, 99)) for trial in trials]
    p50_s, p99_s = np.median(percentiles_s, axis=0)
    power_samples_w = [sample for trial in trials for sample in trial.power_samples_w]
    return ThroughputResult(
        name=name,
        backend=trials[0].backend,
        analysed_count=len(trials[0].result_times_unix_s),
        fps=median(fps_by_round),
        fps_by_round=fps_by_round,
        limit_fps=median(trial.limit_fps for trial in trials),
        latency_p50_ms=1000 * float(p50_s),
        latency_p99_ms=1000 * float(p99_s),
        first_result_s=median(trial.result_times_unix_s[0] - trial.start_unix_s for trial in trials),
        peak_memory_mb=max(trial.peak_memory_mb for trial in trials),
        power_w=median(power_samples_w) if power_samples_w else None,
        stage_durations_ms={
            stage: 1000
            * median(float(np.mean(trial.stage_durations_s[stage][WARM_UP_FRAME_COUNT:])) for trial in trials)
            for stage in trials[0].stage_durations_s
        },
    )


# The peer modules import torch, which only the subprocesses may load.
def _export_peer_models(bundle: Bundle) -> tuple[list[Path], list[Path]]:
    from edge.benchmark.peer_export import export_bundle_detectors, export_stock_detector

    return [export_stock_detector()] * 2, export_bundle_detectors(bundle)


def _run_peer_trial(model_directories: list[Path], manifest: Manifest | None, video_path: Path, trial: Trial) -> Trial:
    from edge.benchmark.peer import run_peer_trial

    return run_peer_trial(model_directories, manifest, video_path, trial)
