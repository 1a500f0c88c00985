"""LiteFlowNet weights: export to ONNX, loading from ONNX, and running them on training samples."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from torch.utils.data import get_worker_info

from edge.core.types import Float32Array, Size, UInt8Array
from edge.inference.factory import get_runner_class, list_cpu_backends
from edge.inference.runner import Runner
from edge.models.spec import ModelSpec
from edge.preprocessing.flow import NetworkFlow
from edge.training.flow.network import FlowArchitecture, LiteFlowNet
from edge.training.onnx_io import export_onnx, load_weights, read_onnx_weights
from edge.utils.concurrency import get_cpu_count

FLOW_ARCHITECTURE_KEY = "edge_avd_flow_design"


def export_flow_network(network: LiteFlowNet, input_wh: Size, path: Path) -> None:
    """Write `network` and its architecture to the ONNX file `path`, for image pairs of `input_wh` pixels."""
    width, height = input_wh
    metadata = asdict(network.architecture)
    export_onnx(network, (2, height, width), path, metadata_key=FLOW_ARCHITECTURE_KEY, metadata=metadata)


def restore_flow_network(path: Path) -> LiteFlowNet:
    """Rebuild the network that `export_flow_network` wrote to `path`. A mismatched weight raises `UsageError`."""
    architecture, weights = read_onnx_weights(path, FLOW_ARCHITECTURE_KEY)
    network = LiteFlowNet(FlowArchitecture(**architecture))
    load_weights(network, weights, path)
    return network


def create_training_flow(path: Path) -> NetworkFlow:
    """Return an optical flow that runs the network at `path` on images of any size, in any process.

    The file's input size is fixed and training crops are smaller, so the network is exported again for each size.
    """

    @cache
    def get_runner(process_id: int, height: int, width: int) -> Runner:
        with TemporaryDirectory() as directory:
            resized_path = Path(directory) / path.name
            export_flow_network(restore_flow_network(path), (width, height), resized_path)
            spec = ModelSpec(resized_path, (2, height, width), "fp32")
            # A forked data loader cannot use the thread pool of its parent's backend.
            if get_worker_info():
                return get_runner_class("onnxruntime")(spec, 1)
            return get_runner_class(list_cpu_backends()[0])(spec, get_cpu_count())

    def run_network(gray_images: Sequence[UInt8Array]) -> Float32Array:
        flow: Float32Array = get_runner(os.getpid(), *gray_images[0].shape[1:]).infer([gray_images])[0]
        return flow

    return NetworkFlow(run_network)
