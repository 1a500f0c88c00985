"""Trains the verifier, and computes the soft labels that it gives the temporal detector."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.special import expit

from edge.datasets.clips import Clip
from edge.training.recipe import VerifierRecipe
from edge.training.verifier.classifier import WindowSet, fit_classifier, fit_fight_logit
from edge.training.verifier.export import export_verifier
from edge.training.verifier.features import WindowEncoder
from edge.training.verifier.rendered import render_clip
from edge.utils.progress import ProgressFactory


def collect_windows(clips: Sequence[Clip], recipe: VerifierRecipe, progress_factory: ProgressFactory) -> WindowSet:
    """Encode the peak windows of `clips`, and the augmented windows that `recipe` asks for."""
    emphasized_clips = [clip for clip in clips if not recipe.weights or clip.dataset in recipe.weights]
    clips = [*clips, *map(render_clip, range(recipe.rendered_scenes))]
    owners: list[Clip] = []
    features = []
    with WindowEncoder(recipe.blocks, recipe.encoder_weights) as extractor:
        for variant in range(1 + recipe.augmentations):
            variant_clips = emphasized_clips if variant else clips
            features += extractor.extract_features(variant_clips, variant, progress_factory("Encoding windows"))
            owners += variant_clips
    return WindowSet.from_clip_features(owners, features)


def train_verifier(windows: WindowSet, recipe: VerifierRecipe, path: Path) -> None:
    """Fit the classifier on `windows`, and write the verifier's graph to `path`."""
    export_verifier(recipe.blocks, fit_classifier(windows, recipe.weights), path)


def compute_soft_labels(windows: WindowSet, dataset_weights: Mapping[str, float]) -> dict[Path, float]:
    """Return the highest fight probability of each clip's `windows`, by path.

    Each fold is scored by a classifier fitted on the other folds: one that had seen a clip would repeat its label.
    """
    soft_labels: dict[Path, float] = {}
    for fold in {clip.fold for clip in windows.clips}:
        row = fit_fight_logit(windows.select_rows([clip.fold != fold for clip in windows.clips]), dataset_weights)
        held_out = windows.select_rows([clip.fold == fold for clip in windows.clips])
        for clip, probability in zip(held_out.clips, expit(held_out.features @ row[:-1] + row[-1]), strict=True):
            soft_labels[clip.path] = max(float(np.round(probability, 4)), soft_labels.get(clip.path, 0))
    return soft_labels
