"""Loads the LiteFlowNet authors' weights, in the layout of sniklaus/pytorch-liteflownet."""

import re
from pathlib import Path

import torch

from edge.errors import UsageError
from edge.training.flow.network import FlowArchitecture, LiteFlowNet
from edge.training.onnx_io import load_weights

LICENSE_NOTICE = (
    "LiteFlowNet's weights are its authors' (Hui, Tang and Loy). They allow non-commercial use only; "
    "commercial use needs their consent: https://github.com/twhui/LiteFlowNet. The model made here holds those weights."
)
_LEVEL_NAMES = ("one", "two", "thr", "fou", "fiv", "six")


def load_published_network(path: Path) -> LiteFlowNet:
    """Load the checkpoint at `path`. Only tensors are unpickled, so the file cannot execute code.

    Raises:
        UsageError: The file is not a state dict, or a weight is missing, unexpected or of the wrong shape.
    """
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        weights = {_convert_weight_name(name): torch.as_tensor(value) for name, value in state.items()}
    except OSError:
        raise
    except Exception:  # Unpickling can raise any exception.
        raise UsageError(f"{path}: not a pytorch-liteflownet checkpoint such as network-sintel.pytorch") from None
    network = LiteFlowNet(FlowArchitecture())
    load_weights(network, weights, path)
    return network


def _convert_weight_name(published_name: str) -> str:
    """Convert `moduleFeatures.moduleOne.0.weight` to `features.0.0.weight`, for example."""
    parts = [re.sub("^(module|net)", "", part).lower() for part in published_name.split(".")]
    return ".".join(str(_LEVEL_NAMES.index(part)) if part in _LEVEL_NAMES else part for part in parts)
