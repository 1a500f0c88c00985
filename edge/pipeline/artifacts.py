"""Computes the files that a bundle needs besides its networks: reference outputs and INT8 scale tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from edge.config.loader import save_yaml
from edge.core.types import UInt8Array
from edge.errors import SourceError, add_path_to_errors
from edge.inference.factory import get_runner_class, list_cpu_backends
from edge.inference.reference import ReferenceOutputs
from edge.inference.scale_table import ScaleTable, find_scale_table
from edge.models.bundle import Bundle
from edge.models.manifest import DETECTOR_ROLES, NetworkRole
from edge.preprocessing.flow import NetworkFlow
from edge.preprocessing.preprocessor import CpuPreprocessor, NetworkInput
from edge.utils.concurrency import get_cpu_count
from edge.utils.filesystem import DEMO_CLIP, compute_sha256
from edge.utils.progress import ProgressCallback
from edge.video.file import FileSource

CALIBRATION_FRAME_COUNT = 400
"""Enough for stable scales, whatever the length of the footage."""
MOTION_WARM_UP_S = 1.0
"""Flow is computed only for this long before each calibration frame."""
REFERENCE_START_TIMES_S = (6.0, 1.0)
"""A fight and a calm scene in the demo clip."""
REFERENCE_WARM_UP_STEP_COUNT = 4


def get_reference_outputs(bundle: Bundle, role: NetworkRole) -> ReferenceOutputs:
    """Load the reference outputs of the `role` network of `bundle`, or compute them if it has none."""
    spec = bundle.get_spec(role)
    return ReferenceOutputs.load(spec) or ReferenceOutputs.compute(spec, _build_reference_inputs(bundle, role))


def write_bundle_artifacts(bundle: Bundle, clip_paths: Sequence[Path], progress: ProgressCallback) -> int:
    """Write scale tables calibrated on `clip_paths`, and reference outputs, into the directory of `bundle`.

    An existing scale never decreases: a site's footage has few fights, whose activations a narrower range would
    saturate. Returns the number of calibration frames.
    """
    from edge.inference.range_collector import RangeCollector  # imports onnx, which is slow to load

    specs = [bundle.get_spec(role) for role in DETECTOR_ROLES]
    previous_tables = [find_scale_table(spec) for spec in specs]
    collectors = [RangeCollector(spec) for spec in specs]
    clip_paths = clip_paths[:: len(clip_paths) // CALIBRATION_FRAME_COUNT + 1]
    with _open_cpu_flow(bundle) as flow:
        for done_count, path in enumerate(clip_paths, 1):
            preprocessor = CpuPreprocessor(bundle.manifest, flow)
            with add_path_to_errors(path):
                for inputs in _sample_inputs(preprocessor, path, CALIBRATION_FRAME_COUNT // len(clip_paths)):
                    for collector, network_input in zip(collectors, inputs, strict=True):
                        collector.add_input(network_input.planes)
            progress(done_count, len(clip_paths), path.name)
    frame_count = collectors[0].frame_count
    if not frame_count:
        raise SourceError("the footage is too short to give a calibration frame")

    for spec, collector, previous_table in zip(specs, collectors, previous_tables, strict=True):
        min_scales = previous_table.scales if previous_table else {}
        layers = tuple(
            (name, max(scale, min_scales.get(name, 0))) for name, scale in collector.compute_scales().items()
        )
        table = ScaleTable(version=1, sha256=compute_sha256(spec.path), frames=frame_count, layers=layers)
        save_yaml(spec.scales_path, table)
    for role in bundle.manifest.networks:
        get_reference_outputs(bundle, role).save(bundle.get_spec(role))
    return frame_count


@contextmanager
def _open_cpu_flow(bundle: Bundle) -> Iterator[NetworkFlow | None]:
    """Yield the flow network of `bundle` on a CPU backend, or None if the bundle uses DIS."""
    if not bundle.manifest.flow:
        yield None
        return
    runner_class = get_runner_class(list_cpu_backends()[0])
    with runner_class(bundle.get_spec("flow"), get_cpu_count()) as runner:
        yield NetworkFlow(lambda images: runner.infer([images])[0])


def _sample_inputs(
    preprocessor: CpuPreprocessor, path: Path, max_count: int
) -> Iterator[tuple[NetworkInput, NetworkInput]]:
    """Yield up to `max_count` pairs of spatial and temporal inputs, evenly spaced over the clip at `path`."""
    with FileSource(path) as source:
        interval_s = (source.declared_duration_s or max_count) / max_count
        due_s = interval_s / 2
        for frame in source:
            if frame.time_s <= due_s - MOTION_WARM_UP_S:
                continue
            inputs = preprocessor.build_inputs(frame)
            if inputs and frame.time_s >= due_s:
                due_s += interval_s
                yield inputs


def _build_reference_inputs(bundle: Bundle, role: NetworkRole) -> list[UInt8Array]:
    """Return an input of the `role` network for each of `REFERENCE_START_TIMES_S`."""
    reference_inputs = []
    for start_s in REFERENCE_START_TIMES_S:
        with _open_cpu_flow(bundle) as flow, FileSource(DEMO_CLIP) as source:
            preprocessor = CpuPreprocessor(bundle.manifest, flow)
            pairs = filter(None, (preprocessor.build_inputs(frame) for frame in source if frame.time_s >= start_s))
            spatial_input, temporal_input = next(islice(pairs, REFERENCE_WARM_UP_STEP_COUNT, None))
        step = preprocessor.motion_history.newest_step
        assert step
        planes_by_role = {
            "spatial": spatial_input.planes,
            "temporal": temporal_input.planes,
            "flow": [step.later[None], step.earlier[None]],
        }
        reference_inputs.append(np.concatenate(planes_by_role[role]))
    return reference_inputs
