"""Selects clips by fold and data set."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edge.datasets.clips import Clip
from edge.datasets.folds import FOLD_COUNT, TEST_FOLD, VALIDATION_FOLD
from edge.errors import UsageError
from edge.models.training_clips import TRAINING_CLIPS_FILENAME, compute_clip_fingerprint

logger = logging.getLogger(__name__)


def select_clips(clips: Sequence[Clip], folds: Sequence[int], datasets: Sequence[str] = ()) -> list[Clip]:
    """Return the `clips` that are in `folds` and, unless it is empty, in `datasets`."""
    available = {clip.dataset for clip in clips}
    requested = {name.lower() for name in datasets} or available
    if unknown := requested - available:
        raise UsageError(f"no data set {min(unknown)!r}; the clips are from {', '.join(sorted(available))}")
    return [clip for clip in clips if clip.fold in folds and clip.dataset in requested]


def select_evaluation_clips(
    clips: Sequence[Clip], folds: Sequence[int], datasets: Sequence[str], training_fingerprints: set[str]
) -> list[Clip]:
    """Return the `clips` in `folds` and `datasets` to evaluate a model on.

    If `folds` is empty, select the held-out clips, and exclude each group that has a clip in
    `training_fingerprints`. Otherwise such groups are kept, with a warning.
    """
    selected = select_clips(clips, folds or _get_default_folds(clips), datasets)
    if not selected:
        raise UsageError("no clips are in those folds and data sets; choose others with --fold or --dataset")
    paths = {path for clip in selected for path in (clip.path, clip.listed_path)}
    seen_paths = {path for path in paths if _has_fingerprint(path, training_fingerprints)}
    seen_groups = {clip.group for clip in selected if seen_paths & {clip.path, clip.listed_path}}
    if not seen_groups:
        return selected
    unseen = [clip for clip in selected if clip.group not in seen_groups]
    seen_count = len(selected) - len(unseen)
    if folds:
        logger.warning("%d of these clips were used to fit the model, so the results are optimistic", seen_count)
        return selected
    if not unseen:
        raise UsageError(
            f"all {seen_count} selected clips are in groups that the model was fitted on ({TRAINING_CLIPS_FILENAME}); "
            "give other clips, or include these with --fold"
        )
    logger.info("excluding %d clips that were used to fit the model", seen_count)
    return unseen


def _get_default_folds(clips: Sequence[Clip]) -> Sequence[int]:
    """Return all folds if they were generated; else the test fold or, if it is empty, the validation fold."""
    if any(clip.is_fold_generated for clip in clips):
        return range(FOLD_COUNT)
    if any(clip.fold == TEST_FOLD for clip in clips):
        return [TEST_FOLD]
    logger.info("there are no test clips, so the validation clips (fold %d) are used", VALIDATION_FOLD)
    return [VALIDATION_FOLD]


def _has_fingerprint(path: Path, fingerprints: set[str]) -> bool:
    try:
        return compute_clip_fingerprint(path) in fingerprints
    except OSError:
        return False  # the analysis reports the file as unreadable
