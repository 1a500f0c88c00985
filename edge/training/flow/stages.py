"""Training of the narrow LiteFlowNet that a recipe describes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from edge.training.data.snippets import SnippetRef
from edge.training.flow.dataset import FlowDataset
from edge.training.flow.network import FlowArchitecture, LiteFlowNet
from edge.training.recipe import FlowSchedule
from edge.training.trainer import CHECKPOINT_CACHE, Batch, train_network
from edge.utils.progress import ProgressFactory

UNIT_PX = 4.0
"""People move a few pixels between frames, whereas the published network's unit is 20 pixels."""
LEVEL_2_START_RATIO = 0.1
"""The ratio of the steps after which level 2 is trained too. It costs more than all coarser levels together."""
REAL_FOOTAGE_START_RATIO = 0.4


def train_flow_network(
    schedule: FlowSchedule, snippets: Sequence[SnippetRef], progress_factory: ProgressFactory
) -> LiteFlowNet:
    """Train a LiteFlowNet from random weights, on image pairs that are synthetic or taken from `snippets`."""
    torch.manual_seed(schedule.seed)
    network = LiteFlowNet(
        FlowArchitecture(schedule.width, schedule.finest, schedule.coarsest, UNIT_PX, normalised=True, guided=True)
    )
    dataset = FlowDataset(snippets, schedule.seed, int(REAL_FOOTAGE_START_RATIO * schedule.steps * schedule.batch))

    def compute_losses(batch: Batch, completed_ratio: float) -> dict[str, Tensor]:
        finest_level = max(schedule.finest, 2 if completed_ratio > LEVEL_2_START_RATIO else 3)
        flows = network.compute_pyramid_flows(batch["images"], finest_level)
        *intermediate_errors, final_error = (_compute_endpoint_error(flow, batch["flow"]) for flow in flows)
        return {"flow": 3 * final_error, "coarser": 0.6 * torch.stack(intermediate_errors).sum()}

    snippet_key = [(snippet.path.name, snippet.weight) for snippet in snippets]
    checkpoint_path = CHECKPOINT_CACHE.get_path(schedule, snippet_key, suffix=".pt")
    progress = progress_factory("Training, flow")
    return train_network(network, dataset, compute_losses, schedule, checkpoint_path, progress)


def _compute_endpoint_error(flow: Tensor, target: Tensor) -> Tensor:
    """Return the mean Charbonnier endpoint error. Moving pixels count double, or limbs would be predicted as still."""
    target = functional.avg_pool2d(target, target.shape[2] // flow.shape[2])
    errors = (flow - target).square().sum(dim=1).add(0.003).sqrt()
    return (errors * (0.5 + 0.5 * (target != 0).any(dim=1))).mean()
