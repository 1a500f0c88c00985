"""Prints evaluation metrics as tables or as JSON Lines."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from edge.cli.console import print_stdout, print_table
from edge.evaluation.clip_scores import ClipScore
from edge.evaluation.metrics import Estimate
from edge.evaluation.report import ALL_DATASETS, DatasetMetrics, OperatingPoint, SweepRow
from edge.outputs.text import format_time
from edge.utils.text import escape_unprintable

if TYPE_CHECKING:
    from edge.baselines.comparison import ComparisonRow

_OPERATING_POINT_HEADER = ["balanced accuracy", "recall", "precision"]
MAX_LISTED_CLIP_COUNT = 20


def print_dataset_metrics(model_name: str, rows: Sequence[DatasetMetrics], as_json: bool) -> None:
    """Print the `rows` of `model_name`, as tables by peak score, by event and at a fixed recall."""
    if as_json:
        _print_json_rows("figures", model_name, rows)
        return
    print_table(
        f"{model_name}: peak score above 0.5, with 95% intervals",
        ["data set", "fights", "normal", "undecided", "AUC", *_OPERATING_POINT_HEADER, "Brier score"],
        [
            _format_cells(
                row.dataset, row.fights, row.normal, row.undecided, row.auc, *_list_estimates(row.by_score), row.brier
            )
            for row in rows
        ],
    )
    print_table(
        f"{model_name}: raises an event",
        ["data set", *_OPERATING_POINT_HEADER, "seconds to alarm", "false alarms", "per hour"],
        [
            _format_cells(row.dataset, *_list_estimates(row.by_event), row.median_alarm_s, *_format_false_alarms(row))
            for row in rows
        ],
    )
    if fight_rows := [row for row in rows if row.score_at_85_recall is not None]:
        print_table(
            f"{model_name}: the level that keeps 85% of the fights",
            ["data set", "peak score", "normal clips that reach it"],
            [
                [row.dataset, f"{row.score_at_85_recall:.3f}", f"{row.normal_at_85_recall} of {row.normal}"]
                for row in fight_rows
            ],
        )


def print_wrong_clips(model_name: str, scores: Sequence[ClipScore], as_json: bool) -> None:
    """Print the misses and the false alarms among the `scores` of `model_name`, the worst first."""
    for outcome, title in (("miss", "misses"), ("false_alarm", "false alarms")):
        rows = [row for row in scores if row.outcome == outcome]
        rows.sort(key=lambda row: row.score or 0.0, reverse=outcome == "false_alarm")
        if as_json:
            _print_json_rows(outcome, model_name, rows)
        elif rows:
            count_text = str(len(rows))
            if len(rows) > MAX_LISTED_CLIP_COUNT:
                count_text = f"the worst {MAX_LISTED_CLIP_COUNT} of {len(rows)}; --out saves all"
            print_table(
                f"{model_name}: {title} ({count_text})",
                ["peak score", "first event", "data set", "clip"],
                list(map(_format_clip_score, rows[:MAX_LISTED_CLIP_COUNT])),
            )


def print_sweep(model_name: str, rows: Sequence[SweepRow], as_json: bool) -> None:
    """Print the `rows` of the pooling sweep of `model_name`."""
    if as_json:
        _print_json_rows("sweep", model_name, rows)
        return
    print_table(
        f"{model_name} ({rows[0].encoding}): peak score above 0.5; undecided clips count as calm",
        ["pooling", "cache", "undecided", "balanced accuracy", "recall", "AUC"],
        [
            _format_cells(row.pooling, row.cache_size, row.undecided, row.balanced_accuracy, row.recall, row.auc)
            for row in rows
        ],
    )


def print_auc_gain(model_name: str, reference_name: str, gain: Estimate, as_json: bool) -> None:
    """Print `gain`, the AUC of `model_name` minus that of `reference_name`."""
    if as_json:
        print_stdout(json.dumps({"type": "gain", "model": model_name, "against": reference_name, "auc": asdict(gain)}))
        return
    difference = f"{gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"
    print_stdout(escape_unprintable(f"{model_name} against {reference_name}, paired: AUC {difference}"))


def print_comparison(rows: "Sequence[ComparisonRow]", as_json: bool) -> None:
    """Print the `rows` of a comparison of methods. The table is ordered by data set."""
    if as_json:
        print_stdout("\n".join(json.dumps({"type": "comparison"} | asdict(row)) for row in rows))
        return
    print_table(
        "Peak score above 0.5, with 95% intervals",
        ["data set", "fights", "normal", "method", "balanced accuracy", "AUC", "CPU s for each s of video"],
        [
            _format_cells(
                row.dataset,
                row.fights,
                row.normal,
                row.method,
                row.balanced_accuracy,
                row.auc,
                f"{row.cpu_s_per_s:.3f}",
            )
            for row in sorted(rows, key=lambda row: (row.dataset == ALL_DATASETS, row.dataset))
        ],
    )


def _print_json_rows(record_type: str, model_name: str, rows: Sequence[DatasetMetrics | SweepRow | ClipScore]) -> None:
    for row in rows:
        print_stdout(json.dumps({"type": record_type, "model": model_name} | asdict(row)))


def _format_clip_score(row: ClipScore) -> list[str]:
    return _format_cells(
        "undecided" if row.score is None else f"{row.score:.3f}",
        None if row.first_alarm_s is None else format_time(row.first_alarm_s),
        row.dataset,
        row.path if row.start_s is None else f"{row.path} from {format_time(row.start_s)}",
    )


def _list_estimates(point: OperatingPoint) -> list[Estimate | None]:
    return [point.balanced_accuracy, point.recall, point.precision]


def _format_false_alarms(metrics: DatasetMetrics) -> tuple[str, str | None]:
    rate = metrics.false_alarms_per_hour
    count_text = f"{metrics.false_alarms} in {metrics.normal_s / 60:.1f} min"
    return count_text, f"{rate.value:.1f} ({rate.low:.1f}-{rate.high:.1f})" if rate else None


def _format_cells(*values: object) -> list[str]:
    return ["-" if value is None else str(value) for value in values]
