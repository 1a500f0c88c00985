"""Scores windows with any baseline."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from edge.baselines.features import FeatureExtractor
from edge.baselines.registry import NETWORK_FILENAME, Baseline, BaselineManifest
from edge.baselines.windows import Window
from edge.core.types import Backend, BaselineMethod, Float32Array
from edge.detection.detector import Detector
from edge.errors import UsageError
from edge.inference.factory import get_runner_class, list_cpu_backends
from edge.inference.runner import Runner
from edge.models.bundle import DEFAULT_MODEL, Bundle
from edge.models.spec import ModelSpec

_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class WindowScore:
    """The result for one window."""

    score: float
    """From 0 to 1; violent above 0.5."""
    action: str
    """The most probable violent class."""
    box: Float32Array | None
    """The `Instance.box` of the most violent instance."""


class WindowScorer:
    """A feature extractor and its network. It runs on one CPU core, and is not thread-safe."""

    def __init__(self, manifest: BaselineManifest, extractor: FeatureExtractor, runner: Runner) -> None:
        self._manifest = manifest
        self._extractor = extractor
        self._runner = runner
        self._violent_class_mask = np.array(list(manifest.classes.values()))

    def score_window(self, window: Window) -> WindowScore:
        """Score `window`. A still one scores 0: no method was trained on one, and some would classify it as a fight."""
        if window.is_still:
            return WindowScore(0.0, "", None)
        instances = self._extractor.extract_instances(window)
        violent_probabilities = np.array(
            [self._runner.infer([[instance.planes]])[0] * self._violent_class_mask for instance in instances],
            np.float64,
        )
        top_index = int(violent_probabilities.sum(axis=1).argmax())
        top_probabilities = violent_probabilities[top_index]
        score = expit(self._manifest.slope * compute_logit(top_probabilities.sum()) + self._manifest.offset)
        # Adding the mask selects a violent class even if all of their probabilities are 0.
        action = list(self._manifest.classes)[(top_probabilities + self._violent_class_mask).argmax()]
        return WindowScore(float(score), action, instances[top_index].box)


def compute_logit(probabilities: ArrayLike) -> NDArray[np.float64]:
    """Return the log odds of `probabilities`, which are clipped so that the result is finite."""
    logits: NDArray[np.float64] = logit(np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
    return logits


@contextmanager
def open_extractor(method: BaselineMethod, interval: int, backend: Backend = "auto") -> Iterator[FeatureExtractor]:
    """Yield the feature extractor of `method`, importing only that method's libraries.

    `interval` applies to ValdNet, and `backend` to the person detector of the tubes.
    """
    cv2.setNumThreads(1)
    if method == "tubes":
        from edge.baselines.tubes import TubeExtractor

        bundle = Bundle.open(DEFAULT_MODEL)
        network = bundle.manifest.spatial
        # The tube classifier was trained on boxes from the unquantized detector.
        spec = replace(bundle.get_spec("spatial"), prefers_int8=False)
        with (
            _create_cpu_runner(spec, backend) as runner,
            closing(Detector([runner], spec, network, bundle.manifest.classes)) as detector,
        ):
            yield TubeExtractor(detector, network.input_wh)
    elif method == "valdnet":
        from edge.baselines.valdnet import ValdNetExtractor

        yield ValdNetExtractor(interval)
    elif method == "material-derivative":
        from edge.baselines.material_derivative import MaterialDerivativeExtractor

        yield MaterialDerivativeExtractor()
    else:
        from edge.baselines.radon import RadonExtractor

        yield RadonExtractor()


@contextmanager
def open_scorer(baseline: Baseline, backend: Backend = "auto") -> Iterator[WindowScorer]:
    """Yield a scorer that runs `baseline` on the CPU `backend`."""
    manifest = baseline.manifest
    with open_extractor(manifest.method, manifest.interval, backend) as extractor:
        # A classifier of one feature plane gains no speed from bfloat16, which could change its nearest neighbours.
        has_image_input = extractor.shape[0] > 1
        spec = ModelSpec(baseline.directory / NETWORK_FILENAME, extractor.shape, "auto" if has_image_input else "fp32")
        with _create_cpu_runner(spec, backend) as runner:
            yield WindowScorer(manifest, extractor, runner)


def _create_cpu_runner(spec: ModelSpec, backend: Backend) -> Runner:
    if backend == "tensorrt":
        raise UsageError("the baseline methods run only on the CPU; omit --backend tensorrt")
    return get_runner_class(list_cpu_backends()[0] if backend == "auto" else backend)(spec, 1)
