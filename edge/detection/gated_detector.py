"""Runs the temporal detector as the scheduler planned, while keeping inference overlapped with optical flow."""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass

from edge.core.detections import Detections
from edge.detection.detector import SubmitInput
from edge.detection.scheduler import CALM_RUN_COUNT, ScoreGate, TemporalMode
from edge.preprocessing.preprocessor import NetworkInput


@dataclass(frozen=True)
class DeferredRun:
    """An input that is inferred only if the output of `strided_run` turns out not to be calm."""

    network_input: NetworkInput
    strided_run: Future[Detections]


PendingRun = Future[Detections] | DeferredRun | None


class GatedDetector:
    """The temporal detector of one stream, behind its score gate.

    `collect_detections` reads no mutable state, so it may run on another thread than `submit_input`.
    """

    def __init__(self, submit_input: SubmitInput, gate: ScoreGate) -> None:
        self._submit_input = submit_input
        self._gate = gate
        self._strided_runs: deque[Future[Detections]] = deque(maxlen=CALM_RUN_COUNT)

    def submit_input(self, network_input: NetworkInput, mode: TemporalMode) -> PendingRun:
        """Start, defer or skip inference on `network_input` according to `mode`."""
        if mode is TemporalMode.STILL:
            return None
        if mode is TemporalMode.GATED:
            *older_runs, newest_run = self._strided_runs
            if all(self._gate.is_calm(run.result()) for run in older_runs):
                # The newest run may still be in progress, and waiting for it here would delay the next frames' flow.
                return DeferredRun(network_input, newest_run)
        run = self._submit_input(network_input)
        if mode is TemporalMode.STRIDED:
            self._strided_runs.append(run)
        return run

    def collect_detections(self, run: PendingRun) -> Detections | None:
        """Wait for `run`, from `submit_input`. Return its detections, or None if a gate skipped the detector."""
        if isinstance(run, DeferredRun):
            is_calm = self._gate.is_calm(run.strided_run.result())
            run = None if is_calm else self._submit_input(run.network_input)
        return run.result() if run else None
