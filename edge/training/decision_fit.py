"""Fits the fusion, decision and event settings on the validation clips."""

import logging
import math
from collections.abc import Sequence
from itertools import compress

import numpy as np
from sklearn.linear_model import LogisticRegression

from edge.decision.activation import MIN_ACTIVATION
from edge.decision.pooling import VIOLENCE_THRESHOLD
from edge.evaluation.detection_cache import ClipDetections
from edge.evaluation.metrics import BinaryMetrics
from edge.evaluation.replay import ClipObservations, compute_observations, compute_replay_totals, find_lowest_threshold
from edge.models.manifest import Manifest
from edge.training.recipe import FitTarget, Recipe

SEARCH_SPACE: dict[FitTarget, list[dict[str, dict[str, object]]]] = {
    "cutoff": [{"decision": {"cutoff": cutoff}} for cutoff in (0.03, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7)],
    "fusion": [{"fusion": {"spatial_weight": weight}} for weight in (0.03, 0.1, 0.3, 1.0)],
    "cache": [
        {"decision": {"pooling": pooling, "cache_size": size}} for pooling in ("mean", "median") for size in (6, 10, 14)
    ],
}
MIN_IMPROVEMENT = 0.005
"""A smaller improvement on the validation fold is noise, so the recipe's value is kept."""
MIN_SLOPE = 1.0
MAX_SLOPE = 20.0
MAX_OFFSET = 0.8

logger = logging.getLogger(__name__)


def fit_decision_settings(recipe: Recipe, manifest: Manifest, detections: Sequence[ClipDetections]) -> Manifest:
    """Return `manifest` with the settings named in `recipe.fit` fitted on `detections`, and with its `fight_levels`."""
    is_fight = [clip_detections.clip.is_fight for clip_detections in detections]
    manifest = _search_settings(recipe.fit, manifest, detections, is_fight)
    observations = compute_observations(detections, manifest)
    if "sigmoid" in recipe.fit:
        manifest = _fit_sigmoid(manifest, observations, is_fight)
    fight_levels = sorted(find_lowest_threshold([clip], manifest) for clip in compress(observations, is_fight))
    if "alarm" in recipe.fit:
        normal_clips = [clip for clip, label in zip(observations, is_fight, strict=True) if not label]
        no_false_alarm_threshold = find_lowest_threshold(normal_clips, manifest)
        recall_threshold = fight_levels[-math.ceil(recipe.alarm_recall * len(fight_levels))] - 0.001
        threshold = max(VIOLENCE_THRESHOLD, min(no_false_alarm_threshold, recall_threshold))
        manifest = manifest.apply_overrides({"events": {"threshold": round(threshold, 3)}})
    return manifest.apply_overrides({"fight_levels": fight_levels})


def _search_settings(
    targets: Sequence[FitTarget], manifest: Manifest, detections: Sequence[ClipDetections], is_fight: list[bool]
) -> Manifest:
    """Maximize AUC by coordinate search; or balanced accuracy, if a fixed sigmoid fixes the operating point."""

    def compute_metric(candidate: Manifest) -> float:
        totals = compute_replay_totals(compute_observations(detections, candidate), candidate)
        metrics = BinaryMetrics(is_fight, [clip.peak_score or 0.0 for clip in totals])
        return metrics.compute_auc() if "sigmoid" in targets else metrics.compute_balanced_accuracy()

    for target, overrides in SEARCH_SPACE.items():
        if target in targets:
            best = max(map(manifest.apply_overrides, overrides), key=compute_metric)
            if compute_metric(best) > compute_metric(manifest) + MIN_IMPROVEMENT:
                manifest = best
    return manifest


def _fit_sigmoid(manifest: Manifest, observations: Sequence[ClipObservations], is_fight: list[bool]) -> Manifest:
    """Calibrate a clip's peak score to its fight probability under equal class priors (Platt scaling)."""
    peaks = [
        MIN_ACTIVATION if clip.peak_pooled_activation is None else clip.peak_pooled_activation
        for clip in compute_replay_totals(observations, manifest)
    ]
    # Sample weights of 10 equal C=10 or alpha=0.1, and no such parameter exists in every scikit-learn version.
    regression = LogisticRegression(class_weight="balanced")
    regression.fit(np.reshape(peaks, (-1, 1)), is_fight, sample_weight=np.full(len(peaks), 10.0))
    slope = float(regression.coef_[0, 0])
    if slope < MIN_SLOPE:
        logger.warning(
            "the model barely separates the validation clips (fitted slope %.2f, minimum %g), so the sigmoid is not "
            "fitted; train for more steps, or on more clips",
            slope,
            MIN_SLOPE,
        )
        return manifest
    offset = float(np.clip(-float(regression.intercept_[0]) / slope, -MAX_OFFSET, MAX_OFFSET))
    return manifest.apply_overrides(
        {"decision": {"slope": round(min(slope, MAX_SLOPE), 2), "offset": round(offset, 3)}}
    )
