"""Trains a baseline on labelled clips, and writes its model directory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from edge.baselines.comparison import ComparisonRow, compute_comparison_rows, measure_clips
from edge.baselines.registry import MANIFEST_FILENAME, NETWORK_FILENAME, Baseline, BaselineManifest
from edge.baselines.scorer import compute_logit, open_extractor
from edge.config.loader import save_yaml
from edge.core.types import BaselineMethod
from edge.datasets.clips import Clip, read_clips
from edge.datasets.folds import TRAINING_FOLDS, VALIDATION_FOLD
from edge.datasets.selection import select_clips
from edge.errors import UsageError
from edge.models.training_clips import compute_clip_fingerprint, write_training_fingerprints
from edge.training.baselines.bags import (
    Bag,
    BagDataset,
    build_bags,
    collate_bags,
    compute_bag_weights,
    select_most_violent,
)
from edge.training.baselines.networks import AccelerationLstm, LinearSvm, NearestNeighbors, SoftmaxWrapper, ValdNet
from edge.training.baselines.recipe import BaselineRecipe
from edge.training.baselines.tube_network import TubeNetwork
from edge.training.onnx_io import export_onnx
from edge.training.trainer import CHECKPOINT_CACHE, Batch, train_network
from edge.utils.filesystem import compute_sha256, create_directory_atomically
from edge.utils.progress import ProgressFactory

RECIPE_METADATA_KEY = "edge_avd_method_recipe"
_MIN_SLOPE = 1e-3


def train_baseline(
    method: BaselineMethod,
    data_path: Path,
    recipe: BaselineRecipe,
    start_path: Path | None,
    output_directory: Path,
    progress_factory: ProgressFactory,
) -> list[ComparisonRow]:
    """Train `method` on the clips at `data_path`, and write the model to `output_directory`.

    `start_path` is an optional state dict for the 3D branch of `tubes`. Returns the metrics on the validation fold,
    on which the score is calibrated; none if that fold lacks either label.
    """
    if start_path and method != "tubes":
        raise UsageError("of the baseline methods, only tubes takes --from: weights for its 3D branch")
    if recipe.classes == "actions" and method == "radon":
        raise UsageError("radon has two classes only")
    clips = [clip for clip in read_clips(data_path) if clip.action or recipe.classes == "two"]
    training_clips = select_clips(clips, TRAINING_FOLDS, list(recipe.weights))
    validation_clips = select_clips(clips, [VALIDATION_FOLD], list(recipe.weights))

    with create_directory_atomically(output_directory) as directory:
        with open_extractor(method, recipe.interval) as extractor:
            bags = build_bags(training_clips, extractor, (method, recipe.interval), progress_factory("Reading clips"))
        if len({bag.clip.is_fight for bag in bags}) < 2:
            qualifier = " that name an action" if recipe.classes == "actions" else ""
            raise UsageError(f"{data_path}: the training folds (2 to 4) need both fight and normal clips{qualifier}")
        classes = _collect_classes(bags, recipe)
        if method == "radon":
            network = _fit_classifier(recipe, bags)
        else:
            network = _train_classifier(method, recipe, bags, classes, start_path, progress_factory)

        network_path = directory / NETWORK_FILENAME
        export_onnx(
            SoftmaxWrapper(network),
            extractor.shape,
            network_path,
            metadata_key=RECIPE_METADATA_KEY,
            metadata=recipe.model_dump(),
        )
        manifest = BaselineManifest(
            version=1, method=method, sha256=compute_sha256(network_path), classes=classes, interval=recipe.interval
        )
        manifest, rows = _calibrate_score(Baseline(directory, manifest), validation_clips, progress_factory)
        save_yaml(directory / MANIFEST_FILENAME, manifest)
        fingerprints = {compute_clip_fingerprint(clip.path) for clip in (*training_clips, *validation_clips)}
        write_training_fingerprints(directory, fingerprints)
    return rows


def _get_class_name(clip: Clip, recipe: BaselineRecipe) -> str:
    if recipe.classes == "actions":
        return clip.action
    return "fight" if clip.is_fight else "normal"


def _collect_classes(bags: Sequence[Bag], recipe: BaselineRecipe) -> dict[str, bool]:
    """Return whether each class is violent, sorted by that and then by name."""
    is_violent = {_get_class_name(bag.clip, recipe): bag.clip.is_fight for bag in bags}
    return dict(sorted(is_violent.items(), key=lambda item: (item[1], item[0])))


def _fit_classifier(recipe: BaselineRecipe, bags: Sequence[Bag]) -> nn.Module:
    """Fit the SVM or the k-NN classifier. Each instance has its bag's label and an equal part of its weight."""
    instances = [bag.load_instances() for bag in bags]
    bag_sizes = [len(planes) for planes in instances]
    features = np.concatenate(instances).reshape(sum(bag_sizes), -1).astype(np.float32)
    is_fight = np.repeat([bag.clip.is_fight for bag in bags], bag_sizes).tolist()
    bag_weights = compute_bag_weights(bags, [int(bag.clip.is_fight) for bag in bags], recipe.weights)
    weights = np.repeat(bag_weights / bag_sizes, bag_sizes)
    classifier_class = LinearSvm if recipe.classifier == "svm" else NearestNeighbors
    return classifier_class(features, is_fight, (weights / weights.mean()).astype(np.float32))


def _create_network(
    method: BaselineMethod, recipe: BaselineRecipe, class_count: int, start_path: Path | None
) -> nn.Module:
    if method == "material-derivative":
        return AccelerationLstm(class_count)
    if method == "valdnet":
        return ValdNet(recipe.cell, class_count, recipe.pretrained)
    network = TubeNetwork(class_count, recipe.pretrained)
    if start_path:
        network.load_backbone_weights(start_path)
    return network


def _train_classifier(
    method: BaselineMethod,
    recipe: BaselineRecipe,
    bags: Sequence[Bag],
    classes: dict[str, bool],
    start_path: Path | None,
    progress_factory: ProgressFactory,
) -> nn.Module:
    """Train a neural network by multiple-instance learning: each bag's loss is that of its most violent instance."""
    torch.manual_seed(recipe.seed)
    network = _create_network(method, recipe, len(classes), start_path)
    labels = [list(classes).index(_get_class_name(bag.clip, recipe)) for bag in bags]

    def compute_losses(batch: Batch, completed_ratio: float) -> dict[str, Tensor]:
        violent_class_mask = torch.tensor(list(classes.values()), device=batch["labels"].device)
        logits = select_most_violent(network(batch["planes"]).float(), batch["sizes"], violent_class_mask)
        return {"classes": functional.cross_entropy(logits, batch["labels"], label_smoothing=0.05)}

    bag_keys = [(bag.path.name, bag.clip.dataset) for bag in bags]
    start_checksum = compute_sha256(start_path) if start_path else None
    checkpoint_path = CHECKPOINT_CACHE.get_path(method, recipe, bag_keys, labels, classes, start_checksum, suffix=".pt")
    dataset = BagDataset(bags, labels, recipe.weights, recipe.seed)
    return train_network(
        network, dataset, compute_losses, recipe, checkpoint_path, progress_factory("Training"), collate_bags
    )


def _calibrate_score(
    baseline: Baseline, clips: Sequence[Clip], progress_factory: ProgressFactory
) -> tuple[BaselineManifest, list[ComparisonRow]]:
    """Fit `slope` and `offset` by Platt scaling on `clips`, so that both labels are equally likely at 0.5."""
    manifest = baseline.manifest
    is_fight = [clip.is_fight for clip in clips]
    if len(set(is_fight)) < 2:
        return manifest, []
    measurements = measure_clips(baseline, clips, progress_factory("Measuring"))
    logits = compute_logit([measurement.score for measurement in measurements])[:, None]
    regression = LogisticRegression(class_weight="balanced").fit(logits, is_fight)
    slope = float(regression.coef_[0, 0])
    if slope > _MIN_SLOPE:
        offset = float(regression.intercept_[0])
        manifest = manifest.model_copy(update={"slope": round(slope, 4), "offset": round(offset, 4)})
        scores = regression.predict_proba(logits)[:, 1].tolist()
        measurements = [replace(item, score=score) for item, score in zip(measurements, scores, strict=True)]
    return manifest, compute_comparison_rows(manifest.method, measurements)
