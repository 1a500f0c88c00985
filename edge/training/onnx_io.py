"""ONNX export that preserves weight names, and strict loading of weights back into a module."""

import copy
import io
import json
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from edge.errors import UsageError

FP16_SUFFIX = ".fp16"
OPSET_VERSION = 17
MIN_SHARED_CONSTANT_BYTES = 1000
MAX_LISTED_NAMES = 10


def export_onnx(
    network: nn.Module, input_shape: tuple[int, ...], path: Path, *, metadata_key: str, metadata: Mapping[str, Any]
) -> None:
    """Write `network` to `path`, with the uint8 input `images` and the output `output0`.

    Batch norms stay separate and each weight keeps its state dict name, so that `read_onnx_weights` can recover
    them; the backends fold the batch norms. Convolution kernels are stored in FP16.

    Args:
        input_shape: Shape of one input, without the batch axis. The exported batch size is 1.
        metadata_key: Name of the ONNX metadata property that stores `metadata` as JSON.
    """
    network = copy.deepcopy(network).cpu().eval()
    example_input = torch.zeros(1, *input_shape, dtype=torch.uint8)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (example_input,),
            buffer,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["output0"],
            opset_version=OPSET_VERSION,
            do_constant_folding=False,
            # The TorchScript exporter names nodes after their modules, and INT8 calibration selects layers by name.
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    _convert_kernels_to_fp16(model.graph)
    _deduplicate_constants(model.graph)
    output_axes = model.graph.output[0].type.tensor_type.shape.dim
    for axis, size in zip(output_axes, network(example_input).shape, strict=True):
        axis.dim_value = size
    helper.set_model_props(model, {metadata_key: json.dumps(metadata)})
    onnx.save(model, path)


def read_onnx_weights(path: Path, metadata_key: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the metadata that `export_onnx` stored under `metadata_key`, and the weights by name."""
    model = onnx.load(path)
    properties = {entry.key: entry.value for entry in model.metadata_props}
    if metadata_key not in properties:
        raise UsageError(f"{path}: not made by edge-train; start from the .pt file that it was exported from")
    arrays = {
        tensor.name.removesuffix(FP16_SUFFIX): numpy_helper.to_array(tensor) for tensor in model.graph.initializer
    }
    for node in model.graph.node:
        # The exporter stores equal tensors once, and aliases the duplicates with Identity nodes.
        if node.op_type == "Identity" and node.input[0] in arrays:
            arrays[node.output[0]] = arrays[node.input[0]]
    return json.loads(properties[metadata_key]), {name: torch.tensor(array) for name, array in arrays.items()}


def load_weights(
    module: nn.Module, weights: Mapping[str, Tensor], source: Path, optional_names: Collection[str] = ()
) -> None:
    """Copy `weights`, which were read from the file `source`, into `module`.

    Raises:
        UsageError: A weight is unexpected, has the wrong shape, or is missing and not in `optional_names`.
    """
    expected = module.state_dict()
    # ONNX omits the batch norms' step counters, which do not affect the output.
    required = {name for name in expected if not name.endswith("num_batches_tracked")}.difference(optional_names)
    mismatches = {
        "missing": required - weights.keys(),
        "unexpected": weights.keys() - expected.keys(),
        "wrong shape": {
            f"{name} (expected {tuple(expected[name].shape)}, got {tuple(tensor.shape)})"
            for name, tensor in weights.items()
            if name in expected and tensor.shape != expected[name].shape
        },
    }
    problems = [f"{kind}: {_format_names(names)}" for kind, names in mismatches.items() if names]
    if problems:
        raise UsageError(f"{source}: the weights do not match the network; {'; '.join(problems)}")
    module.load_state_dict({**expected, **weights})


def _format_names(names: Collection[str]) -> str:
    listed = ", ".join(sorted(names)[:MAX_LISTED_NAMES])
    return f"{listed} and {len(names) - MAX_LISTED_NAMES} more" if len(names) > MAX_LISTED_NAMES else listed


def _convert_kernels_to_fp16(graph: onnx.GraphProto) -> None:
    """Halve the file size: store each 4-D initializer in FP16, behind a Cast to FP32."""
    for tensor in graph.initializer:
        if len(tensor.dims) == 4 and tensor.data_type == TensorProto.FLOAT:
            name = tensor.name
            fp16_name = name + FP16_SUFFIX
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), fp16_name))
            graph.node.insert(0, helper.make_node("Cast", [fp16_name], [name], to=TensorProto.FLOAT))


def _deduplicate_constants(graph: onnx.GraphProto) -> None:
    """Replace each repetition of a large constant, which the exporter writes at every use, with an Identity node."""
    first_outputs: dict[bytes, str] = {}
    for node in graph.node:
        if node.op_type != "Constant":
            continue
        value = node.attribute[0].SerializeToString()
        if len(value) > MIN_SHARED_CONSTANT_BYTES:
            first_output = first_outputs.setdefault(value, node.output[0])
            if first_output != node.output[0]:
                node.CopyFrom(helper.make_node("Identity", [first_output], list(node.output), node.name))
