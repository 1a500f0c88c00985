"""The files of `edge-eval --out`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields
from pathlib import Path

from edge.evaluation.clip_scores import ClipScore, summarize_clip
from edge.evaluation.model_evaluation import ModelEvaluation
from edge.evaluation.replay import ClipResult
from edge.outputs.csv import iter_csv_chunks
from edge.utils.filesystem import refuse_overwrite

SCORES_FILENAME = "scores.csv"
EVENTS_FILENAME = "events.png"
ROC_FILENAME = "roc.png"
TIMELINES_FILENAME = "timelines.png"
SWEEP_FILENAME = "sweep.png"

logger = logging.getLogger(__name__)


def prepare_output_directory(output_directory: Path, input_paths: Sequence[Path]) -> None:
    """Create `output_directory`. Raises `UsageError` if an output file would overwrite one of `input_paths`."""
    for filename in (SCORES_FILENAME, EVENTS_FILENAME, ROC_FILENAME, TIMELINES_FILENAME, SWEEP_FILENAME):
        refuse_overwrite(output_directory / filename, input_paths)
    output_directory.mkdir(parents=True, exist_ok=True)


def save_output_files(evaluations: Mapping[str, ModelEvaluation], output_directory: Path) -> list[str]:
    """Save the scores and plots of `evaluations`, keyed by model name, in `output_directory`. Return the filenames."""
    from edge.evaluation import plots  # imported on use, since Matplotlib slows the start

    results_by_model = {name: evaluation.results for name, evaluation in evaluations.items()}
    write_clip_scores(results_by_model, output_directory / SCORES_FILENAME)
    plots.plot_roc(results_by_model, output_directory / ROC_FILENAME)
    plots.plot_timelines(results_by_model, output_directory / TIMELINES_FILENAME)
    filenames = [SCORES_FILENAME, ROC_FILENAME, TIMELINES_FILENAME]
    if curves := {name: item.event_curve for name, item in evaluations.items() if item.event_curve}:
        plots.plot_event_curves(curves, output_directory / EVENTS_FILENAME)
        filenames.append(EVENTS_FILENAME)
    else:
        logger.info("%s needs both fight and normal clips", EVENTS_FILENAME)
    if sweeps := {name: item.sweep_rows for name, item in evaluations.items() if item.sweep_rows}:
        plots.plot_sweep(sweeps, output_directory / SWEEP_FILENAME)
        filenames.append(SWEEP_FILENAME)
    return filenames


def write_clip_scores(results_by_model: Mapping[str, Sequence[ClipResult]], path: Path) -> None:
    """Write to `path` a CSV row for each model and clip of `results_by_model`."""
    header = ["model", *(field.name for field in fields(ClipScore))]
    rows = ((name, *astuple(summarize_clip(item))) for name, results in results_by_model.items() for item in results)
    with path.open("wb") as file:
        file.writelines(iter_csv_chunks(header, rows))
