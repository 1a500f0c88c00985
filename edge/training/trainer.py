"""The training loop of one network, resumable from its checkpoint."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from timm.utils import ModelEmaV3
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from edge.errors import EdgeError
from edge.utils.cache import DiskCache
from edge.utils.concurrency import get_cpu_count
from edge.utils.filesystem import write_atomically
from edge.utils.progress import ProgressCallback

CHECKPOINT_CACHE = DiskCache("checkpoints", version=1)
CHECKPOINT_INTERVAL_S = 60.0
WEIGHT_DECAY = 0.05
MAX_GRADIENT_NORM = 10.0
MAX_LOADER_WORKERS = 16
WARMUP_RATIO = 0.04
LOSS_AVERAGING_STEPS = 50

NetworkT = TypeVar("NetworkT", bound=nn.Module)
Batch = dict[str, Tensor]
Objective = Callable[[Batch, float], dict[str, Tensor]]
"""Maps a batch and the ratio of completed steps (0 to 1) to the losses by name."""


class TrainingSchedule(Protocol):
    """The recipe keys that the training loop reads. `batch` is the batch size."""

    steps: int
    batch: int
    learning_rate: float


def select_device() -> torch.device:
    """Return the CUDA device if one is available, otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def train_network(
    network: NetworkT,
    dataset: Dataset[Any],
    objective: Objective,
    schedule: TrainingSchedule,
    checkpoint_path: Path,
    progress: ProgressCallback,
    collate: Callable[[list[Any]], Batch] | None = None,
) -> NetworkT:
    """Train `network` with AdamW, and return a copy that holds the exponential moving average (EMA) of its weights.

    Training resumes from `checkpoint_path` if that file exists. `dataset` is read in index order, so a resumed run
    gets the same samples as an uninterrupted one.
    """
    device = select_device()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    ema = ModelEmaV3(network, decay=1 - min(1.0, 5 / schedule.steps))
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = _create_optimizer(parameters)
    components = {"network": network, "ema": ema, "optimizer": optimizer}
    start_step = _load_checkpoint(checkpoint_path, components, device) if checkpoint_path.exists() else 0
    loader = DataLoader(
        dataset,
        schedule.batch,
        sampler=range(start_step * schedule.batch, schedule.steps * schedule.batch),
        num_workers=min(MAX_LOADER_WORKERS, get_cpu_count()) if device.type == "cuda" else 0,
        collate_fn=collate,
    )
    use_bfloat16 = _has_native_bfloat16(device)
    last_checkpoint_s = time.monotonic()
    mean_losses = torch.zeros(())
    for step, batch in enumerate(loader, start_step + 1):
        completed_ratio = step / schedule.steps
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
            named_losses = objective({name: tensor.to(device) for name, tensor in batch.items()}, completed_ratio)
        losses = torch.stack(list(named_losses.values()))
        if not losses.isfinite().all():
            raise EdgeError(f"training diverged at step {step}; lower the recipe's learning_rate")

        optimizer.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
        for group in optimizer.param_groups:
            group["lr"] = schedule.learning_rate * _compute_learning_rate_factor(completed_ratio)
        optimizer.step()
        # step=0 makes the EMA copy the weights. Averaging starts halfway, which excludes the untrained weights.
        ema.update(network, step=None if step > schedule.steps / 2 else 0)

        mean_losses = mean_losses + (losses.detach().cpu() - mean_losses) / min(step - start_step, LOSS_AVERAGING_STEPS)
        progress(step, schedule.steps, "loss: " + ", ".join(map("{} {:.2f}".format, named_losses, mean_losses)))
        if step == schedule.steps or time.monotonic() - last_checkpoint_s > CHECKPOINT_INTERVAL_S:
            _save_checkpoint(checkpoint_path, components, step)
            last_checkpoint_s = time.monotonic()
    averaged_network: NetworkT = ema.module
    return averaged_network


def _has_native_bfloat16(device: torch.device) -> bool:
    """Without hardware support, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def _create_optimizer(parameters: list[nn.Parameter]) -> torch.optim.AdamW:
    """Biases and normalization parameters get no weight decay."""
    groups = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, foreach=True)


def _compute_learning_rate_factor(completed_ratio: float) -> float:
    """Linear warm-up, then cosine decay to 0.02."""
    return min(completed_ratio / WARMUP_RATIO, 0.02 + 0.49 * (1 + math.cos(math.pi * completed_ratio)))


def _save_checkpoint(path: Path, components: Mapping[str, Any], step: int) -> None:
    states = {name: component.state_dict() for name, component in components.items()}
    with write_atomically(path) as temporary_path:
        torch.save({"step": step, **states}, temporary_path)


def _load_checkpoint(path: Path, components: Mapping[str, Any], device: torch.device) -> int:
    """Restore the state of `components`, and return the number of completed steps."""
    checkpoint = torch.load(path, map_location=device, weights_only=True)
    for name, component in components.items():
        component.load_state_dict(checkpoint[name])
    return int(checkpoint["step"])
