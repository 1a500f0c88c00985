"""Saves event curves, ROC curves, score timelines and the pooling sweep as PNG files."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge.decision.pooling import VIOLENCE_THRESHOLD
from edge.evaluation.event_curve import EventCurve
from edge.evaluation.metrics import BinaryMetrics
from edge.evaluation.replay import ClipResult
from edge.evaluation.report import SWEEP_CACHE_SIZES, SweepRow, group_by_dataset
from edge.utils.text import escape_unprintable

TIMELINE_COUNT_PER_CLASS = 8
TIMELINE_COLUMN_COUNT = 4
FIGHT_COLOR = "#c62828"
NORMAL_COLOR = "#1565c0"
_LINE_STYLES = ("-", "--", ":", "-.")
_SWEEP_AXIS_LABELS = {"balanced_accuracy": "balanced accuracy", "recall": "recall", "auc": "AUC"}
_RC_PARAMS: Any = {"text.parse_math": False, "font.size": 9}
"""Math text is off, because a file name may contain dollar signs."""


@rc_context(_RC_PARAMS)
def plot_event_curves(curves_by_model: Mapping[str, EventCurve], path: Path) -> None:
    """Save to `path` each model's event recall against its false events per hour, over the range of thresholds."""
    figure = Figure((7, 5), layout="constrained")
    axes = figure.subplots()
    for model_name, curve in curves_by_model.items():
        current = curve.current_point
        legend_text = (
            f"{model_name}, threshold {current.threshold:g}: {current.recall:.0%} of {curve.fight_count} fights, "
            f"{current.false_event_count} false in {curve.normal_s / 60:.1f} min"
        )
        rates = [point.false_events_per_hour for point in curve.points]
        recalls = [point.recall for point in curve.points]
        (line,) = axes.plot(
            rates, recalls, ".-", drawstyle="steps-pre", label=escape_unprintable(legend_text), clip_on=False
        )
        axes.plot(current.false_events_per_hour, current.recall, "o", color=line.get_color(), ms=10, clip_on=False)
    axes.set(
        title="Events at thresholds from 0.5 to 0.99 (large dot: the threshold in use)",
        xlabel="false events per hour of normal clips",
        ylabel="fights that raise an event",
        xlim=(0, max(axes.get_xlim()[1], 1)),
        ylim=(0, 1),
    )
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=120)


@rc_context(_RC_PARAMS)
def plot_roc(results_by_model: Mapping[str, Sequence[ClipResult]], path: Path) -> None:
    """Save to `path` a panel for each model, with the ROC curve of each data set that has both classes."""
    figure = Figure((5.5 * len(results_by_model), 5.5), layout="constrained")
    panels = figure.subplots(1, len(results_by_model), squeeze=False)[0]
    for axes, (model_name, model_results) in zip(panels, results_by_model.items(), strict=True):
        axes.plot([0, 1], [0, 1], ":", color="gray", label="chance")
        for dataset, results in group_by_dataset(model_results).items():
            labels = np.array([result.clip.is_fight for result in results])
            if labels.all() or not labels.any():
                continue
            scores = np.array([result.score for result in results])
            metrics = BinaryMetrics(labels, scores)
            legend_text = escape_unprintable(f"{dataset}: AUC {metrics.compute_auc():.2f}")
            (line,) = axes.plot(*metrics.compute_roc(), label=legend_text)
            false_positive_rate = (scores[~labels] > VIOLENCE_THRESHOLD).mean()
            axes.plot(false_positive_rate, metrics.compute_recall(), "o", color=line.get_color())
        title = escape_unprintable(f"{model_name}: ROC of clips' peak scores (dots: score above 0.5)")
        axes.set(title=title, xlabel="false positive rate", ylabel="recall")
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=120)


@rc_context(_RC_PARAMS)
def plot_timelines(results_by_model: Mapping[str, Sequence[ClipResult]], path: Path) -> None:
    """Save to `path` the score over time of each model's worst clips of both classes, and of its best fights."""
    panels = [
        (f"{model_name}: " if len(results_by_model) > 1 else "", result)
        for model_name, results in results_by_model.items()
        for result in _select_timeline_clips(results)
    ]
    row_count = math.ceil(len(panels) / TIMELINE_COLUMN_COUNT)
    figure = Figure((3.2 * TIMELINE_COLUMN_COUNT, 0.7 + 1.7 * row_count), layout="constrained")
    figure.suptitle("The lowest-scoring fights, the highest-scoring normal clips, the best fights. Events are shaded.")
    figure.supxlabel("seconds")
    for index, (title_prefix, result) in enumerate(panels):
        axes = figure.add_subplot(row_count, TIMELINE_COLUMN_COUNT, index + 1)
        _draw_timeline(axes, result, title_prefix)
        if index % TIMELINE_COLUMN_COUNT == 0:
            axes.set_ylabel("score")
    figure.savefig(path, dpi=110)


def _select_timeline_clips(results: Sequence[ClipResult]) -> list[ClipResult]:
    ascending = sorted(results, key=lambda result: result.score)
    fights = [result for result in ascending if result.clip.is_fight]
    worst_normal = [result for result in reversed(ascending) if not result.clip.is_fight][:TIMELINE_COUNT_PER_CLASS]
    best_fights = fights[TIMELINE_COUNT_PER_CLASS:][-TIMELINE_COLUMN_COUNT:]
    return fights[:TIMELINE_COUNT_PER_CLASS] + worst_normal + best_fights


def _draw_timeline(axes: Axes, result: ClipResult, title_prefix: str) -> None:
    color = FIGHT_COLOR if result.clip.is_fight else NORMAL_COLOR
    axes.plot(*np.reshape(result.timeline, (-1, 2)).T, color=color)
    axes.axhline(VIOLENCE_THRESHOLD, color="gray", linestyle=":")
    for event in result.events:
        axes.axvspan(event.start_time, event.end_time or result.duration_s, color="orange", alpha=0.25)
    label = "fight" if result.clip.is_fight else "normal"
    if not result.timeline:
        label += ", undecided"
    segment = result.clip.segment
    name = result.clip.listed_path.name + (f" from {segment.start_s:g} s" if segment else "")
    title = f"{title_prefix}{name[-26:]} ({label})"
    axes.set_title(escape_unprintable(title), color=color, fontsize=8)
    axes.set(xlim=(0, result.duration_s), ylim=(-0.03, 1.03))


@rc_context(_RC_PARAMS)
def plot_sweep(rows_by_model: Mapping[str, Sequence[SweepRow]], path: Path) -> None:
    """Save to `path` a panel for each metric, plotted against cache size for each model and pooling."""
    figure = Figure((13, 4.5), layout="constrained")
    figure.suptitle("Pooling and cache size. Hollow markers: some clips were too short to fill the cache.")
    panels = figure.subplots(1, len(_SWEEP_AXIS_LABELS))
    for axes, (metric_name, axis_label) in zip(panels, _SWEEP_AXIS_LABELS.items(), strict=True):
        for model_index, (model_name, rows) in enumerate(rows_by_model.items()):
            line_style = _LINE_STYLES[model_index % len(_LINE_STYLES)]
            for pooling_index, pooling in enumerate(dict.fromkeys(row.pooling for row in rows)):
                color = f"C{pooling_index}"
                points = [row for row in rows if row.pooling == pooling and getattr(row, metric_name)]
                cache_sizes = [row.cache_size for row in points]
                values = [getattr(row, metric_name).value for row in points]
                legend_text = escape_unprintable(f"{model_name} ({rows[0].encoding}), {pooling}")
                axes.plot(cache_sizes, values, line_style, color=color, label=legend_text)
                face_colors = ["white" if row.undecided else color for row in points]
                axes.scatter(cache_sizes, values, c=face_colors, edgecolors=color, zorder=3)
        axes.set(xscale="log", xlabel="cache size", ylabel=axis_label)
        axes.set_xticks(SWEEP_CACHE_SIZES, map(str, SWEEP_CACHE_SIZES))
        axes.minorticks_off()
    figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=110)
