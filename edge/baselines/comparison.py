"""Measures the baselines and the two-stage method in the same way: a score and the CPU time for each clip."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from edge.baselines.registry import Baseline
from edge.baselines.scorer import WindowScorer, open_scorer
from edge.baselines.windows import iter_windows
from edge.core.types import Backend
from edge.datasets.clips import Clip
from edge.datasets.unreadable import FailureCallback, map_readable_clips
from edge.errors import add_path_to_errors
from edge.evaluation.metrics import Estimate
from edge.evaluation.report import compute_score_metrics, group_by_dataset
from edge.models.resolution import ResolvedConfig
from edge.pipeline.recognizer import Recognizer
from edge.pipeline.results import Summary
from edge.utils.progress import ProgressCallback
from edge.video.file import FileSource


@dataclass(frozen=True)
class ClipMeasurement:
    """One method's result on one clip."""

    clip: Clip
    score: float
    """The peak score; 0 if the clip is too short to give one."""
    cpu_s: float
    """The CPU time of all threads, from opening the file to its score."""
    duration_s: float


@dataclass(frozen=True)
class ComparisonRow:
    """One method's metrics on one data set. The field names are also the keys of the JSON output."""

    method: str
    dataset: str
    fights: int
    normal: int
    balanced_accuracy: Estimate | None
    auc: Estimate | None
    cpu_s_per_s: float


def measure_clips(
    model: Baseline | ResolvedConfig,
    clips: Sequence[Clip],
    progress: ProgressCallback,
    backend: Backend = "auto",
    on_failure: FailureCallback | None = None,
) -> list[ClipMeasurement]:
    """Score `clips` with `model`. `backend` applies to a baseline; a `ResolvedConfig` has its own.

    With `on_failure`, an unreadable clip is passed to it and omitted.
    """
    with ExitStack() as stack:
        if isinstance(model, ResolvedConfig):
            score_source = partial(_score_with_recognizer, stack.enter_context(Recognizer(model)))
        else:
            score_source = partial(_score_with_baseline, stack.enter_context(open_scorer(model, backend)))
        return map_readable_clips(partial(_measure_clip, score_source), clips, progress, on_failure)


def compute_comparison_rows(method: str, measurements: Sequence[ClipMeasurement]) -> list[ComparisonRow]:
    """Return a row labelled `method` for each data set in `measurements`, and a pooled row if there are several."""
    rows = []
    for dataset, subset in group_by_dataset(measurements).items():
        metrics = compute_score_metrics([item.clip for item in subset], [item.score for item in subset])
        rows.append(
            ComparisonRow(
                method=method,
                dataset=dataset,
                fights=metrics.fight_count,
                normal=metrics.normal_count,
                balanced_accuracy=metrics.operating_point.balanced_accuracy,
                auc=metrics.auc,
                cpu_s_per_s=sum(item.cpu_s for item in subset) / sum(item.duration_s for item in subset),
            )
        )
    return rows


def _score_with_recognizer(recognizer: Recognizer, source: FileSource) -> float:
    return max(message.score for message in recognizer.run(source) if isinstance(message, Summary))


def _score_with_baseline(scorer: WindowScorer, source: FileSource) -> float:
    return max((scorer.score_window(window).score for window in iter_windows(source)), default=0)


def _measure_clip(score_source: Callable[[FileSource], float], clip: Clip) -> ClipMeasurement:
    start_cpu_s = time.process_time()
    with add_path_to_errors(clip.path), FileSource(clip.path) as source:
        score = score_source(source)
    return ClipMeasurement(clip, score, time.process_time() - start_cpu_s, source.get_stats().duration_s)
