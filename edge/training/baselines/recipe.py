"""The training settings of a baseline method."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from edge.config.loader import StrictModel, load_yaml, validate_model
from edge.core.types import BaselineMethod

METHOD_DEFAULTS: dict[BaselineMethod, dict[str, float]] = {
    "tubes": {"steps": 400, "learning_rate": 1.5e-3},
    "valdnet": {"steps": 360, "batch": 4, "learning_rate": 5e-4, "interval": 2},
    "material-derivative": {"steps": 600, "batch": 32},
    "radon": {},
}


class BaselineRecipe(StrictModel):
    """The schema of a recipe for `edge-train --method`."""

    version: Literal[1] = 1
    weights: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """The data sets to use, with their sampling weights. If empty, all are used with equal weights."""
    steps: int = Field(default=1, ge=1)
    batch: int = Field(default=8, ge=2, le=1024)
    learning_rate: float = Field(default=1e-3, gt=0, le=1)
    seed: int = Field(default=0, ge=0)
    pretrained: bool = True
    classes: Literal["two", "actions"] = "two"
    interval: int = Field(default=1, ge=1, le=3)
    """ValdNet: the number of frames that each flow image spans."""
    cell: Literal["gru", "lstm"] = "gru"
    """ValdNet: the recurrent layer."""
    classifier: Literal["svm", "knn"] = "svm"
    """Radon: the classifier of the histograms."""


def load_baseline_recipe(method: BaselineMethod, path: Path | None, steps: int | None) -> BaselineRecipe:
    """Return the defaults of `method`, overridden by the file at `path` and then by `steps`, where given."""
    overrides = load_yaml(path, BaselineRecipe).model_dump(exclude_unset=True) if path else {}
    if steps:
        overrides["steps"] = steps
    return validate_model(METHOD_DEFAULTS[method] | overrides, BaselineRecipe, str(path))
