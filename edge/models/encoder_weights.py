"""The large verifier's encoder weights, which are too large to ship.

The shipped graph holds the classifier, and declares the encoder's tensors as ONNX external data. This module
downloads the published weights, quantizes the matrices to INT8 and writes that data file into the cache.
"""

import logging
import math
import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.core.types import Float32Array
from edge.errors import BundleError
from edge.models.spec import ModelSpec
from edge.utils.cache import DiskCache, get_cache_directory
from edge.utils.filesystem import compute_sha256, write_atomically

REPOSITORY = "facebook/vjepa2-vitl-fpc64-256"
REVISION = "b3c1679b7c34d3255ef3547f27c7b226aefab26f"
WEIGHTS_FILENAME = "model.safetensors"
WEIGHTS_SHA256 = "25466aef85727d16546c6cf8c99f12fcfad9cbca8225d45f23685e2e025b786b"
ENCODER_PREFIX = "encoder."
"""Of the graph's tensors that are external."""
SCALE_SUFFIX = ".scale"
WEIGHT_LIMIT = 63
"""Weights use 7 bits, so that the 16-bit sums of x86 CPUs without VNNI cannot saturate."""
_HUB_MODULES = {"proj": "attention.proj", "fc1": "mlp.fc1", "fc2": "mlp.fc2", "norm1": "norm1", "norm2": "norm2"}
_CACHE = DiskCache("large-verifier", 1)

logger = logging.getLogger(__name__)


def add_encoder_weights(spec: ModelSpec, weights_directory: Path | None) -> ModelSpec:
    """Return `spec` for a copy of its graph that has the encoder's weights beside it, creating that copy once.

    The published weights are read from `weights_directory`, or else downloaded and deleted after the conversion.
    Raises `BundleError` if they cannot be obtained.
    """
    graph_path = _CACHE.get_path(compute_sha256(spec.path), WEIGHTS_SHA256, prefix=f"{spec.path.stem}-", suffix=".onnx")
    if not graph_path.exists():
        _write_graph(spec.path, graph_path, weights_directory)
    return replace(spec, path=graph_path)


def get_published_weights(weights_directory: Path | None) -> Path:
    """Return the path of the verified weights file: in `weights_directory`, or downloaded into the cache."""
    path = weights_directory / WEIGHTS_FILENAME if weights_directory else _download_weights()
    if not path.is_file() or compute_sha256(path) != WEIGHTS_SHA256:
        if not weights_directory:
            shutil.rmtree(get_cache_directory("downloads"))
        raise BundleError(f"{path} is not {WEIGHTS_FILENAME} of {REPOSITORY} (SHA-256 {WEIGHTS_SHA256})")
    return path


def read_encoder_tensor(get_hub_tensor: Callable[[str], Float32Array], name: str) -> Float32Array:
    """Return the parameter `name` of our encoder, such as `blocks.3.qkv.weight`, from the published tensors."""
    *path, module, kind = name.split(".")
    if module == "patch":
        tensor = get_hub_tensor(f"encoder.embeddings.patch_embeddings.proj.{kind}")
        return tensor.reshape(len(tensor), -1) if kind == "weight" else tensor
    layer = f"encoder.layer.{path[-1]}"
    if module == "qkv":
        return np.concatenate(
            [get_hub_tensor(f"{layer}.attention.{part}.{kind}") for part in ("query", "key", "value")]
        )
    return get_hub_tensor(f"{layer}.{_HUB_MODULES[module]}.{kind}")


def open_published_weights(path: Path) -> Callable[[str], Float32Array]:
    """Return a function that reads one tensor of the file at `path` by name."""
    from safetensors import safe_open

    def get_hub_tensor(name: str) -> Float32Array:
        # A file that stayed mapped would count 1 GB towards the resident memory of the process.
        with safe_open(path, "numpy") as file:
            tensor: Float32Array = file.get_tensor(name)
        return tensor

    return get_hub_tensor


def _download_weights() -> Path:
    from huggingface_hub import hf_hub_download

    logger.warning("downloading the large verifier's encoder (1.3 GB) from huggingface.co/%s", REPOSITORY)
    try:
        directory = get_cache_directory("downloads")
        return Path(hf_hub_download(REPOSITORY, WEIGHTS_FILENAME, revision=REVISION, cache_dir=directory, token=False))
    except Exception as error:  # The errors of the hub client and of its HTTP library have no common base class.
        reason = str(error).partition("\n")[0]
        remedy = f"set verifier_weights to a directory that holds its {WEIGHTS_FILENAME}"
        raise BundleError(f"cannot download {REPOSITORY} ({reason}); {remedy}") from None


def _write_graph(source_path: Path, graph_path: Path, weights_directory: Path | None) -> None:
    """Graphs with the same encoder share one data file, so a new classifier needs no new download."""
    import onnx

    model = onnx.load(source_path, load_external_data=False)
    tensors = [tensor for tensor in model.graph.initializer if tensor.data_location == onnx.TensorProto.EXTERNAL]
    tensors.sort(key=lambda tensor: tensor.name)
    data_path = _CACHE.get_path(WEIGHTS_SHA256, [tensor.name for tensor in tensors], prefix="encoder-", suffix=".bin")
    offset = 0
    for tensor in tensors:
        length = math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for key, value in {"location": data_path.name, "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        offset += length
    if not data_path.exists():
        get_hub_tensor = open_published_weights(get_published_weights(weights_directory))
        with write_atomically(data_path) as temporary_path, temporary_path.open("wb") as file:
            file.writelines(_convert_tensor(get_hub_tensor, tensor.name).tobytes() for tensor in tensors)
            file.flush()
            os.fsync(file.fileno())  # A file that a power cut left empty would silently reject every fight.
        shutil.rmtree(get_cache_directory("downloads"))
    with write_atomically(graph_path) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())


def _convert_tensor(get_hub_tensor: Callable[[str], Float32Array], name: str) -> NDArray[Any]:
    """A block's matrix is stored transposed, as INT8, with one scale for each output channel."""
    tensor = read_encoder_tensor(get_hub_tensor, name.removeprefix(ENCODER_PREFIX).removesuffix(SCALE_SUFFIX))
    if tensor.ndim == 1 or ".patch." in name:
        return tensor
    scales: Float32Array = np.abs(tensor).max(axis=1) / np.float32(WEIGHT_LIMIT)
    return scales if name.endswith(SCALE_SUFFIX) else np.round(tensor.T / scales).astype(np.int8)
