"""Runs one model on labelled clips, with one camera's settings."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.config.site import DEFAULT_SOURCE_SETTINGS, CameraSettings, SourceSettings
from edge.datasets.clips import Clip
from edge.datasets.unreadable import FailureCallback, map_readable_clips
from edge.evaluation.detection_cache import ClipDetections, detect_clips
from edge.evaluation.event_curve import EventCurve, compute_event_curve
from edge.evaluation.replay import ClipResult, replay_clip
from edge.evaluation.report import SweepRow, sweep_pooling
from edge.pipeline.recognizer import Recognizer
from edge.utils.progress import ProgressCallback, create_null_progress


@dataclass(frozen=True)
class ModelEvaluation:
    results: list[ClipResult]
    """One for each readable clip."""
    event_curve: EventCurve | None
    sweep_rows: list[SweepRow]


def evaluate_model(
    recognizer: Recognizer,
    clips: Sequence[Clip],
    settings: CameraSettings,
    progress: ProgressCallback,
    on_failure: FailureCallback,
    *,
    source_settings: SourceSettings = DEFAULT_SOURCE_SETTINGS,
    with_curve: bool = False,
    with_sweep: bool = False,
) -> ModelEvaluation:
    """Evaluate `recognizer` on `clips`, read with `source_settings`, with the areas and threshold of `settings`.

    An unreadable clip is passed to `on_failure` and omitted. `with_curve` and `with_sweep` add those results.
    """
    manifest = recognizer.bundle.manifest.apply_threshold(settings.threshold)

    def detect_clip(clip: Clip) -> ClipDetections:
        return detect_clips(recognizer, [clip], create_null_progress(""), settings, source_settings)[0]

    clip_detections = map_readable_clips(detect_clip, clips, progress, on_failure)
    return ModelEvaluation(
        results=[replay_clip(detections, manifest) for detections in clip_detections],
        event_curve=compute_event_curve(clip_detections, manifest) if with_curve else None,
        sweep_rows=list(sweep_pooling(clip_detections, manifest)) if with_sweep else [],
    )
