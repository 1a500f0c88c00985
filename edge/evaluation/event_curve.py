"""Event recall and false events per hour, as functions of the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.evaluation.detection_cache import ClipDetections
from edge.evaluation.replay import compute_observations, compute_replay_totals, count_events
from edge.models.manifest import Manifest

CURVE_THRESHOLDS = tuple(percent / 100 for percent in (*range(50, 90, 2), *range(90, 100)))


@dataclass(frozen=True)
class EventPoint:
    threshold: float
    recall: float
    """The ratio of the fight clips that raise an event."""
    false_event_count: int
    false_events_per_hour: float


@dataclass(frozen=True)
class EventCurve:
    fight_count: int
    normal_s: float
    points: list[EventPoint]
    """In ascending order of threshold."""
    current_point: EventPoint
    """The point at the threshold in use."""


def compute_event_curve(clips: Sequence[ClipDetections], manifest: Manifest) -> EventCurve | None:
    """Replay `clips` at `CURVE_THRESHOLDS` and at the threshold of `manifest`. Return None without both labels."""
    normal_clips = [item for item in clips if not item.clip.is_fight]
    normal_s = sum(item.duration_s for item in normal_clips)
    fights = compute_observations([item for item in clips if item.clip.is_fight], manifest)
    if not (fights and normal_s):
        return None
    normal = compute_observations(normal_clips, manifest)
    points = {}
    for threshold in sorted({*CURVE_THRESHOLDS, manifest.events.threshold}):
        fight_totals = compute_replay_totals(fights, manifest.apply_threshold(threshold))
        recall = sum(totals.event_count > 0 for totals in fight_totals) / len(fights)
        false_event_count = count_events(normal, manifest, threshold)
        points[threshold] = EventPoint(threshold, recall, false_event_count, 3600 * false_event_count / normal_s)
    return EventCurve(len(fights), normal_s, list(points.values()), points[manifest.events.threshold])
