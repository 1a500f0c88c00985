"""Finds settings that are valid, but with which a camera raises no event."""

import numpy as np

from edge.config.site import CameraSettings
from edge.core.geometry import apply_privacy_masks
from edge.decision.pooling import compute_score
from edge.models.manifest import Manifest

MAX_THRESHOLD = 0.99
HIGH_THRESHOLD = 0.95
"""Below this, the validation fights prove nothing: a model may have few, and a config may change their scores."""
MAX_START_S = 60.0
"""No fight holds the score above the threshold for longer without a pause."""
MIN_SCORED_RATIO = 0.02
"""Of the zones' area. A polygon that is drawn around the whole picture usually leaves a thin margin."""
_RASTER_SIZE_PX = 100


def find_alarm_obstacles(settings: CameraSettings, manifest: Manifest) -> dict[str, str]:
    """Return, by the key at fault, each reason why a camera with `settings` cannot alarm with `manifest`'s model."""
    obstacles = {}
    threshold = settings.threshold or manifest.events.threshold
    top_fight_level = max(HIGH_THRESHOLD, *(manifest.active_fight_levels or [1]))
    limit = min(MAX_THRESHOLD, compute_score(1, manifest.decision), top_fight_level)
    if threshold >= limit:
        obstacles["threshold"] = f"the threshold is {threshold:g}; with this model, it must be below {limit:.3g}"
    if manifest.events.start_s > MAX_START_S:
        obstacles["start_s"] = (
            f"events.start_s is {manifest.events.start_s:g} seconds; expected {MAX_START_S:g} or less"
        )
    if settings.ignore or settings.privacy:
        frame = np.ones((_RASTER_SIZE_PX, _RASTER_SIZE_PX), np.uint8)
        zones = frame - apply_privacy_masks(frame, settings.zones) if settings.zones else frame
        scored = apply_privacy_masks(zones, (*settings.ignore, *settings.privacy))
        if scored.sum() < MIN_SCORED_RATIO * zones.sum():
            keys = [key for key in ("ignore", "privacy") if getattr(settings, key)]
            area = "all of its zones" if settings.zones else "the whole picture"
            obstacles[keys[0]] = f"the polygons of {' and '.join(keys)} cover {area}"
    return obstacles
