"""A trained baseline: a directory with one ONNX network and its manifest."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from edge.config.loader import StrictModel, load_yaml
from edge.core.types import BaselineMethod
from edge.errors import BundleError, UsageError
from edge.models.integrity import verify_checksum

MANIFEST_FILENAME = "method.yaml"
NETWORK_FILENAME = "network.onnx"
SHIPPED_DIRECTORY = Path(__file__).parent / "models"


class BaselineManifest(StrictModel):
    """The schema of method.yaml."""

    version: Literal[1]
    method: BaselineMethod
    sha256: str
    classes: dict[str, bool]
    """Whether each class is violent, in the order of the network's output probabilities."""
    interval: int = Field(default=1, ge=1, le=3)
    """The number of frames that each of ValdNet's flow images spans."""
    slope: float = Field(default=1.0, gt=0)
    offset: float = 0.0
    """The score is sigmoid(`slope` x the logit of the violent classes' total probability + `offset`)."""


@dataclass(frozen=True)
class Baseline:
    """A baseline's model directory and its manifest."""

    directory: Path
    manifest: BaselineManifest

    @classmethod
    def open(cls, method: str, directory: str | os.PathLike[str] | None = None) -> "Baseline":
        """Open the model of `method` in `directory` (default: the shipped one), and verify its checksum."""
        directory = Path(directory or SHIPPED_DIRECTORY / method)
        if not (directory / MANIFEST_FILENAME).exists():
            raise UsageError(f"{directory}: not a model from edge-train --method {method}")
        manifest = load_yaml(directory / MANIFEST_FILENAME, BaselineManifest, BundleError)
        if manifest.method != method:
            raise UsageError(f"{directory} is a model of {manifest.method}, not of {method}")
        verify_checksum(directory / NETWORK_FILENAME, manifest.sha256)
        return cls(directory, manifest)
