"""Hard negative mining: raises the sampling weight of the normal snippets that a detector scores as violent."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from edge.training.data.dataset import DetectionDataset, collate_samples
from edge.training.data.snippets import SnippetRef
from edge.training.detector.loss import FULL_PRESENCE
from edge.training.detector.network import YoloNetwork
from edge.utils.progress import ProgressCallback

SAMPLES_PER_SNIPPET = 3
HARD_NEGATIVE_GAIN = 6.0
"""A snippet's weight is multiplied by 1 + this gain times its mean violence score."""


@torch.inference_mode()
def mine_hard_negatives(
    network: YoloNetwork,
    snippets: Sequence[SnippetRef],
    create_dataset: Callable[[SnippetRef], DetectionDataset],
    progress: ProgressCallback,
) -> list[SnippetRef]:
    """Return `snippets` with higher weights for the false positives of `network`.

    `create_dataset` returns a dataset that samples only the given snippet.
    """
    device = next(network.eval().parameters()).device
    reweighted = []
    for done_count, snippet in enumerate(snippets, 1):
        mean_violence = 0.0
        if not snippet.is_fight and snippet.has_motion and snippet.weight:
            dataset = create_dataset(snippet)
            samples = [dataset[SAMPLES_PER_SNIPPET * done_count + offset] for offset in range(SAMPLES_PER_SNIPPET)]
            planes = collate_samples(samples)["planes"]
            scores = network(planes.to(device).contiguous(memory_format=torch.channels_last))[:, 4:]
            violence = scores[:, dataset.violent_class_mask].sum(dim=1) / scores.sum(dim=1).clamp(min=FULL_PRESENCE)
            mean_violence = float(violence.amax(dim=1).mean())
        reweighted.append(replace(snippet, weight=snippet.weight * (1 + HARD_NEGATIVE_GAIN * mean_violence)))
        progress(done_count, len(snippets), "")
    return reweighted
