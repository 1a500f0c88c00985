"""Detector weights: export to ONNX, and loading from ONNX or from an Ultralytics checkpoint."""

from dataclasses import asdict, replace
from pathlib import Path

import torch
from timm.models import adapt_input_conv
from torch import nn
from ultralytics.nn.tasks import load_checkpoint

from edge.core.types import Size
from edge.errors import UsageError
from edge.inference.onnx_transforms import ARCHITECTURE_KEY
from edge.training.detector.network import PROBE_SIDE_PX, Architecture, YoloNetwork
from edge.training.onnx_io import export_onnx, load_weights, read_onnx_weights

_FIRST_KERNEL_NAME = "model.0.conv.weight"


def export_detector(network: YoloNetwork, input_wh: Size, path: Path) -> None:
    """Write `network` and its architecture to the ONNX file `path`, for inputs of `input_wh` pixels."""
    width, height = input_wh
    input_shape = (network.architecture.channels, height, width)
    export_onnx(network, input_shape, path, metadata_key=ARCHITECTURE_KEY, metadata=asdict(network.architecture))


def restore_detector(path: Path) -> YoloNetwork:
    """Rebuild the detector that `export_detector` wrote to `path`. A mismatched weight raises `UsageError`."""
    architecture, weights = read_onnx_weights(path, ARCHITECTURE_KEY)
    network = YoloNetwork(Architecture(**architecture))
    load_weights(network, weights, path, optional_names=_find_unused_weights(network))
    return network


def load_ultralytics_checkpoint(path: Path, architecture: Architecture) -> YoloNetwork:
    """Build a detector from the backbone and neck of the `.pt` file at `path`, with a new head.

    `architecture` gives the channel and class counts. A mismatched weight raises `UsageError`.
    """
    try:
        checkpoint_model = load_checkpoint(str(path))[0]
    except Exception:  # Unpickling can raise any exception.
        raise UsageError(f"{path}: not an Ultralytics checkpoint") from None
    zero_level = architecture.rest if architecture.channels > 3 else 0
    network = YoloNetwork(replace(architecture, body=checkpoint_model.yaml, rest=zero_level))
    head_prefix = f"model.{len(checkpoint_model.model) - 1}."
    weights = {
        name: adapt_input_conv(architecture.channels, tensor) if name == _FIRST_KERNEL_NAME else tensor
        for name, tensor in checkpoint_model.float().state_dict().items()
        if not name.startswith(head_prefix)
    }
    load_weights(network.body, weights, path)
    return network


def _find_unused_weights(network: YoloNetwork) -> set[str]:
    """Return the weight names of the layers that a forward pass never calls, which the exporter omits.

    Some timm backbones keep such layers after pruning, such as the final normalization of ConvNeXt.
    """
    layers = {name: module for name, module in network.named_modules() if not list(module.children())}
    called_layers: set[nn.Module] = set()
    hooks = [layer.register_forward_pre_hook(lambda module, _: called_layers.add(module)) for layer in layers.values()]
    with torch.no_grad():
        network.eval()(torch.zeros(1, network.architecture.channels, PROBE_SIDE_PX, PROBE_SIDE_PX))
    network.train()
    for hook in hooks:
        hook.remove()
    return {
        weight_name
        for name, layer in layers.items()
        if layer not in called_layers
        for weight_name in layer.state_dict(prefix=f"{name}.")
    }
