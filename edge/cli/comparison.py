"""`edge-eval --method`: compares methods on the same clips."""

from dataclasses import replace
from pathlib import Path

from edge.baselines.comparison import compute_comparison_rows, measure_clips
from edge.baselines.registry import Baseline
from edge.cli.console import show_progress_bars
from edge.cli.options import ModelOptions
from edge.cli.tables import print_comparison
from edge.cli.unreadable import UnreadableClips
from edge.core.types import METHODS, TWO_STAGE_METHOD
from edge.datasets.clips import read_clips
from edge.datasets.selection import select_evaluation_clips
from edge.errors import UsageError
from edge.models.resolution import ResolvedConfig
from edge.models.training_clips import read_training_fingerprints


def compare_methods(
    data_path: Path,
    folds: list[int],
    datasets: list[str],
    methods: list[str],
    models: list[str],
    options: ModelOptions,
    as_json: bool,
) -> int:
    """Print one table of metrics for the clips at `data_path` that are in `folds` and `datasets`.

    Each of `methods` is `all`, NAME or NAME=DIRECTORY. `models`, the values of `--model`, are an alternative way
    to give the directories of a single method. Return the exit status.
    """
    labels = [label for text in methods for label in (METHODS if text.lower() == "all" else [text])]
    if models:
        if len(labels) > 1 or "=" in labels[0]:
            raise UsageError("with several methods, give each one's model as --method NAME=DIRECTORY")
        labels = [f"{labels[0]}={model}" for model in models]
    model_by_label = {label: _open_model(label, options) for label in labels}

    training_fingerprints: set[str] = set()
    for model in model_by_label.values():
        directory = model.directory if isinstance(model, Baseline) else model.bundle.directory
        training_fingerprints |= read_training_fingerprints(directory)
    clips = select_evaluation_clips(read_clips(data_path), folds, datasets, training_fingerprints)

    backend = options.resolve_config().config.backend
    rows = []
    unreadable = UnreadableClips(as_json)
    with show_progress_bars() as progress_factory:
        for label, model in model_by_label.items():
            measurements = measure_clips(model, clips, progress_factory(label), backend, unreadable.report_clip)
            clips = [measurement.clip for measurement in measurements]
            rows += compute_comparison_rows(label, measurements)
    print_comparison(rows, as_json)
    return unreadable.report_total()


def _open_model(label: str, options: ModelOptions) -> ResolvedConfig | Baseline:
    method, _, directory = label.partition("=")
    method = method.lower()
    if method == TWO_STAGE_METHOD:
        return replace(options, model=directory or None).resolve_config()
    if method not in METHODS:
        raise UsageError(f"no method {method!r}; expected all, {', '.join(METHODS)}")
    return Baseline.open(method, directory)
