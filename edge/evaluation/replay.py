"""Runs cached detections through fusion and the decision engine, with the same results as the pipeline."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from edge.core.detections import Detections
from edge.core.events import Event
from edge.core.geometry import compute_zone_mask
from edge.datasets.clips import Clip
from edge.decision.activation import ActivationMapper, Observation
from edge.decision.engine import DecisionEngine
from edge.detection.fusion import fuse_detections
from edge.evaluation.detection_cache import ClipDetections
from edge.models.manifest import Manifest

CANDIDATE_THRESHOLDS = [thousandths / 1000 for thousandths in range(500, 1000)]

ClipObservations = list[Observation]
"""One for each analysed frame of a clip."""


@dataclass(frozen=True)
class ClipResult:
    clip: Clip
    duration_s: float
    timeline: list[tuple[float, float]]
    """The time and the score of each frame that has a score."""
    events: list[Event]
    """The `end` message of each event."""
    first_alarm_s: float | None

    @property
    def score(self) -> float:
        """The peak score. An undecided clip scores 0, as in a `Summary`."""
        return max((score for _, score in self.timeline), default=0.0)


@dataclass(frozen=True)
class ReplayTotals:
    """The peaks are None for an undecided clip."""

    peak_score: float | None
    peak_pooled_activation: float | None
    event_count: int


def iter_fused_detections(clip_detections: ClipDetections, manifest: Manifest) -> Iterator[tuple[float, Detections]]:
    """Yield the time and the fused boxes of each frame of `clip_detections`."""
    settings = clip_detections.settings
    for outputs in clip_detections.detector_outputs:
        fused = fuse_detections(outputs.spatial, outputs.temporal, manifest.fusion)
        if settings and (settings.zones or settings.ignore):
            fused = fused[compute_zone_mask(fused.xyxy, clip_detections.size_wh, settings.zones, settings.ignore)]
        yield outputs.time_s, fused


def replay_clip(clip_detections: ClipDetections, manifest: Manifest) -> ClipResult:
    """Return the scores and the events that the settings of `manifest` give on `clip_detections`."""
    mapper = ActivationMapper(manifest.class_degrees, manifest.decision)
    engine = DecisionEngine(manifest, str(clip_detections.clip.path))
    if clip_detections.settings and clip_detections.settings.threshold:
        engine.set_threshold(clip_detections.settings.threshold)
    timeline = []
    events: list[Event] = []
    first_alarm_s = None
    for index, (time_s, detections) in enumerate(iter_fused_detections(clip_detections, manifest)):
        observation = mapper.build_observation(time_s, detections)
        decision = engine.update(replace(observation, verification=clip_detections.verifications.get(index)))
        events += decision.events
        if first_alarm_s is None and decision.has_open_event:
            first_alarm_s = time_s
        if decision.score is not None:
            timeline.append((time_s, decision.score))
    end_events = [event for event in events + engine.flush_events() if event.type == "end"]
    return ClipResult(clip_detections.clip, clip_detections.duration_s, timeline, end_events, first_alarm_s)


def compute_observations(clips: Sequence[ClipDetections], manifest: Manifest) -> list[ClipObservations]:
    """Reduce `clips` to observations without actions.

    This is the slow part of a replay. Its result stays valid when the pooling, sigmoid or event settings change.
    """
    mapper = ActivationMapper(manifest.class_degrees, manifest.decision)
    return [
        [
            Observation(time_s, mapper.compute_frame_activation(detections), verification=clip.verifications.get(index))
            for index, (time_s, detections) in enumerate(iter_fused_detections(clip, manifest))
        ]
        for clip in clips
    ]


def compute_replay_totals(clips: Sequence[ClipObservations], manifest: Manifest) -> list[ReplayTotals]:
    """Return the peaks and the event count of each of `clips` under the settings of `manifest`."""
    return [_replay_observations(observations, manifest) for observations in clips]


def _replay_observations(observations: ClipObservations, manifest: Manifest) -> ReplayTotals:
    engine = DecisionEngine(manifest, "")
    scores = []
    pooled_activations = []
    event_count = 0
    for decision in map(engine.update, observations):
        if decision.score is not None and decision.pooled_activation is not None:
            scores.append(decision.score)
            pooled_activations.append(decision.pooled_activation)
        for event in decision.events:
            event_count += event.type == "new"
    return ReplayTotals(max(scores, default=None), max(pooled_activations, default=None), event_count)


def count_events(clips: Sequence[ClipObservations], manifest: Manifest, threshold: float) -> int:
    """Return the number of events that `clips` raise when `threshold` replaces that of `manifest`."""
    return sum(totals.event_count for totals in compute_replay_totals(clips, manifest.apply_threshold(threshold)))


def find_lowest_threshold(clips: Sequence[ClipObservations], manifest: Manifest, max_event_count: int = 0) -> float:
    """Return the lowest threshold at which `clips` raise at most `max_event_count` events, or 1 if there is none."""
    index = bisect_left(
        CANDIDATE_THRESHOLDS, True, key=lambda threshold: count_events(clips, manifest, threshold) <= max_event_count
    )
    return CANDIDATE_THRESHOLDS[index] if index < len(CANDIDATE_THRESHOLDS) else 1.0
