import copy

import numpy as np
import pytest

pytest.importorskip("torch", reason="needs the train extra")

import timm
import torch
from torch.nn import functional
from torchvision.ops import roi_align

from edge.baselines.comparison import measure_clips
from edge.baselines.registry import Baseline
from edge.datasets.clips import read_clips
from edge.errors import UsageError
from edge.training.baselines import pipeline
from edge.training.baselines.bags import build_bags, select_most_violent
from edge.training.baselines.networks import NearestNeighbors
from edge.training.baselines.recipe import BaselineRecipe
from edge.training.baselines.tube_network import BACKBONE, Cfam, InflatedConvolution, TubeNetwork, pool_rois
from edge.training.trainer import train_network
from edge.utils.progress import create_null_progress
from tests.support.processes import run_ffmpeg


@pytest.fixture(scope="module")
def clip_list(fight_clip, calm_clip, tmp_path_factory):
    """One second of a fight and one of walking, both in a training fold."""
    directory = tmp_path_factory.mktemp("baseline-clips")
    fight, calm = (run_ffmpeg("-ss", 2, "-t", 1, "-i", clip, directory / clip.name) for clip in (fight_clip, calm_clip))
    path = directory / "clips.csv"
    path.write_text(f"path,label,action,fold\n{fight},fight,punch,2\n{calm},normal,walk,2\n")
    return path


def train_and_score(method, options, clip_list, directory):
    """Return the trained model's manifest, and its scores for the fight and for the calm clip."""
    recipe = BaselineRecipe(batch=2, pretrained=False, **options)
    pipeline.train_baseline(method, clip_list, recipe, None, directory, create_null_progress)
    baseline = Baseline.open(method, directory)
    measurements = measure_clips(baseline, read_clips(clip_list), create_null_progress(""), "onnxruntime")
    return baseline.manifest, [measurement.score for measurement in measurements]


def test_inflated_convolution_equals_3d_convolution():
    torch.manual_seed(0)
    layer = InflatedConvolution(torch.nn.Conv2d(2, 4, 3, 2, 1), frame_count=8, temporal_stride=2)
    torch.nn.init.normal_(layer.weight)
    clips = torch.randn(2, 8, 2, 6, 6)
    padded = functional.pad(clips.transpose(1, 2), (0, 0, 0, 0, 1, 1), "replicate")
    expected = functional.conv3d(padded, layer.weight.view(4, 3, 2, 3, 3).transpose(1, 2), None, 2, (0, 1, 1))
    assert torch.allclose(layer(clips.flatten(0, 1)), expected.transpose(1, 2).flatten(0, 1), atol=1e-5)


def test_roi_pooling_matches_torchvision():
    features = torch.arange(192.0).view(1, 2, 8, 12).sin()
    box = torch.tensor([[0.1, 0.2, 0.7, 0.9]])
    expected = roi_align(features, [box * torch.tensor([12, 8, 12, 8])], 4, sampling_ratio=2, aligned=True)
    assert torch.allclose(pool_rois(features, box), expected, atol=1e-5)


def test_channel_attention_starts_as_identity():
    features = torch.tensor([[1.0, 0], [0, 2]]).view(1, 2, 1, 2)
    assert Cfam(4).apply_attention(features).equal(features)


def test_channel_attention_follows_gram_matrix():
    fusion = Cfam(4)
    torch.nn.init.ones_(fusion.alpha)
    features = torch.tensor([[1.0, 0], [0, 2]]).view(1, 2, 1, 2)
    diagonal = torch.tensor([1.0, 4]).sigmoid()
    expected = torch.stack([1 + diagonal[0], 2 - 2 * diagonal[0], 1 - diagonal[1], 2 + 2 * diagonal[1]])
    assert torch.allclose(fusion.apply_attention(features).flatten(), expected)


def test_bag_is_represented_by_most_violent_instance():
    logits = torch.tensor([[0.0, 1], [5, 9], [2, 0], [3, 0]])
    assert select_most_violent(logits, torch.tensor([3, 1]), torch.tensor([False, True])).tolist() == [[5, 9], [3, 0]]


def test_nearest_neighbors_vote_for_local_label():
    features = np.arange(40, dtype=np.float32)[:, None]
    classifier = NearestNeighbors(features, [False] * 20 + [True] * 20, np.ones(40, np.float32))
    fight_probabilities = classifier(torch.tensor([[0], [39]])).softmax(dim=1)[:, 1]
    assert fight_probabilities.tolist() == pytest.approx([0.5 / 16, 15.5 / 16])


def test_tube_network_loads_2d_or_3d_backbone_kernels(tmp_path):
    state = timm.create_model(BACKBONE).state_dict()
    state["conv_stem.weight"] = torch.randn(32, 3, 3, 3, 3)
    torch.save(state, tmp_path / "backbone.pt")
    network = TubeNetwork(2, pretrained=False)
    network.load_backbone_weights(tmp_path / "backbone.pt")
    assert network.clip.layers[0].weight[:, 6:].equal(state["conv_stem.weight"][:, :, 2])
    assert torch.allclose(3 * network.clip.layers[2][0].conv.weight[:, :32], state["blocks.0.0.conv.weight"])


def test_tube_network_rejects_other_state_dict(tmp_path):
    torch.save({}, tmp_path / "backbone.pt")
    with pytest.raises(UsageError, match="not a state dict"):
        TubeNetwork(2, pretrained=False).load_backbone_weights(tmp_path / "backbone.pt")


@pytest.mark.parametrize(
    ("method", "options", "expected_classes"),
    [
        ("radon", {}, ["normal", "fight"]),
        ("material-derivative", {"steps": 40, "classes": "actions"}, ["walk", "punch"]),
    ],
)
def test_trained_model_separates_training_clips(method, options, expected_classes, clip_list, tmp_path):
    manifest, (fight_score, calm_score) = train_and_score(method, options, clip_list, tmp_path / "model")
    assert list(manifest.classes) == expected_classes
    assert 0 < calm_score < 0.5 < fight_score < 1


def test_exported_knn_weights_both_labels_equally(clip_list, tmp_path):
    # With fewer instances than neighbours, all of them vote.
    _, scores = train_and_score("radon", {"classifier": "knn"}, clip_list, tmp_path / "model")
    assert scores == pytest.approx([0.5, 0.5])


@pytest.fixture(scope="module", params=["valdnet", "tubes"])
def training_run(request, clip_list, tmp_path_factory):
    """One training step of a network that is too slow to train to convergence here.

    Contains the network before and after it, its batch, and the fight clip's instances and exported score.
    """
    run = {}

    def record_training(network, dataset, objective, recipe, checkpoint_path, progress, collate):
        run["initial"] = copy.deepcopy(network)
        run["batch"] = collate([dataset[index] for index in range(recipe.batch)])
        run["trained"] = train_network(network, dataset, objective, recipe, checkpoint_path, progress, collate).cpu()
        return run["trained"]

    def record_bags(*arguments):
        bags = build_bags(*arguments)
        run["fight_planes"] = torch.tensor(np.array(bags[0].load_instances()))
        return bags

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "train_network", record_training)
        patch.setattr(pipeline, "build_bags", record_bags)
        options = {"cell": "lstm", "interval": 3} if request.param == "valdnet" else {}
        _, scores = train_and_score(request.param, options, clip_list, tmp_path_factory.mktemp("model"))
    return run | {"fight_score": scores[0]}


@torch.no_grad()
def test_training_step_lowers_loss(training_run):
    batch = training_run["batch"]
    losses = []
    for name in ("initial", "trained"):
        torch.manual_seed(0)  # Both networks get the same dropout mask.
        logits = copy.deepcopy(training_run[name]).train()(batch["planes"])
        bag_logits = select_most_violent(logits, batch["sizes"], torch.tensor([False, True]))
        losses.append(functional.cross_entropy(bag_logits, batch["labels"]).item())
    assert losses[1] < losses[0] - 1e-3


@torch.no_grad()
def test_exported_model_scores_like_trained_network(training_run):
    probabilities = training_run["trained"].eval()(training_run["fight_planes"]).softmax(dim=1)
    assert training_run["fight_score"] == pytest.approx(probabilities[:, 1].max().item(), abs=1e-3)
