"""The scene of the demo clip: a fight on a station forecourt."""

import cmath
import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from edge.core.types import UInt8Array
from edge.training.synthetic import poses
from edge.training.synthetic.backdrop import Backdrop
from edge.training.synthetic.choreography import PairTimeline, animate_solo
from edge.training.synthetic.figure import Figure
from edge.training.synthetic.keyframes import smoothstep
from edge.training.synthetic.projection import Float64Array, PinholeCamera
from edge.training.synthetic.scene import Scene
from edge.training.synthetic.skeleton import Animation

DEMO_FIGHT_S = (5.0, 9.5)
"""The start and the end of the fight."""
_DURATION_S = 14.0
_WALK_MPS = 0.9
_ATTACKS = (("shove", 0), ("punch", 1), ("punch", 1), ("kick", 0), ("grapple", 1), ("punch", 0))
"""Each action with the index of its attacker."""


def create_demo_scene() -> Scene:
    """Return 14 seconds at 640x360 that are calm except during `DEMO_FIGHT_S`."""
    rng = np.random.default_rng(3)
    camera = PinholeCamera((640, 360), pitch_deg=16, distance_m=11, person_height_ratio=0.39)
    left_fighter, right_fighter = _animate_fighters(rng)
    people = [
        (_add_entry_and_exit(left_fighter, side=-1), (50, 55, 195)),
        (_add_entry_and_exit(right_fighter, side=1), (175, 105, 45)),
        (_animate_bystander(rng), (70, 185, 225)),
        (animate_solo(rng, "walk", -0.5 + 3.2j, 1.15, _DURATION_S), (95, 135, 70)),
        (animate_solo(rng, "walk", 15.5 + 1.9j, -1.15, _DURATION_S), (225, 225, 225)),
    ]
    figures = [
        Figure(np.random.default_rng(seed), animation, top_bgr=top_bgr)
        for seed, (animation, top_bgr) in enumerate(people, start=6)
    ]
    backdrop_bgr = _render_forecourt(rng, camera)
    return Scene(_DURATION_S, camera, backdrop_bgr, figures, shadow_offset=0.5 + 0.3j, shadow_darkness=0.3)


def _animate_fighters(rng: Generator) -> list[Animation]:
    """Animate `_ATTACKS` and a final shove, time-scaled to fill `DEMO_FIGHT_S`."""
    start_s, _ = DEMO_FIGHT_S
    timeline = PairTimeline(center_m=-0.6j, axis=0, start_s=start_s, pose=poses.SQUARED, gap_m=1.0)
    for action, attacker in _ATTACKS:
        timeline.add_attack(rng, action, attacker, rotation_gain=0.5)
    timeline.add_keyframe("shove", 1, (0.25, poses.PUSH, poses.REELING, 1.2, 0.15))
    for track in timeline.tracks:
        track.times_s = np.interp(track.times_s, (start_s, timeline.end_s), DEMO_FIGHT_S).tolist()
    return timeline.create_animations(rng, intensity=1.0, gait_cycle_s=0.5)


def _animate_bystander(rng: Generator) -> Animation:
    """Animate a person who waves, and then stands still."""
    waving = animate_solo(rng, "wave", -3.3 + 2.6j, 0.5 - 1j, _DURATION_S)

    def get_pose(time_s: float) -> Float64Array:
        rest_weight = smoothstep((time_s - 3.4) / 0.8)
        return (1 - rest_weight) * waving.get_pose(time_s) + rest_weight * poses.REST

    return replace(waving, get_pose=get_pose, get_action=lambda time_s: "wave" if time_s < 3.8 else "idle")


def _add_entry_and_exit(fighter: Animation, side: int) -> Animation:
    """Make `fighter` walk in from `side` (-1 left, 1 right) before the fight, and turn and walk away after it."""
    start_s, end_s = DEMO_FIGHT_S
    gait_times_s = [-10, start_s, end_s, 30]
    gait_phases = np.cumsum([0.3 * side, (start_s + 10) / 1.1, (end_s - start_s) / 0.5, (30 - end_s) / 1.1])
    exit_direction = cmath.rect(1, math.pi / 2 - side * (math.pi / 2 + 0.15))
    _, final_heading = fighter.get_position(end_s)
    exit_rotation = (cmath.phase(exit_direction) - final_heading) % math.tau

    def get_position(time_s: float) -> tuple[complex, float]:
        position_m, heading = fighter.get_position(time_s)
        entry_s = _compute_ramp_s(start_s - time_s)
        exit_s = _compute_ramp_s(time_s - end_s - 0.5)
        offset_m = _WALK_MPS * (side * entry_s + exit_direction * exit_s)
        return position_m + offset_m, heading + exit_rotation * smoothstep((time_s - end_s) / 1.2)

    def get_pose(time_s: float) -> Float64Array:
        fight_weight = smoothstep((time_s - start_s + 0.3) / 0.4) * smoothstep((end_s + 0.5 - time_s) / 0.6)
        return fight_weight * fighter.get_pose(time_s) + (1 - fight_weight) * poses.REST

    return Animation(
        get_position,
        get_pose,
        get_action=lambda time_s: fighter.get_action(time_s) if start_s <= time_s < end_s else "walk",
        get_gait_phase=lambda time_s: float(np.interp(time_s, gait_times_s, gait_phases)),
        get_gait_time=lambda gait_phase: float(np.interp(gait_phase, gait_phases, gait_times_s)),
    )


def _compute_ramp_s(time_s: float) -> float:
    """Return a ramp that is 0 until `time_s` is 0, and whose slope then rises to 1 over 0.6 s."""
    return max(time_s, 0) ** 2 / 1.2 if time_s < 0.6 else time_s - 0.3


def _render_forecourt(rng: Generator, camera: PinholeCamera) -> UInt8Array:
    """Draw a facade, three planters, a bench and a lamp post."""
    wood_bgr = np.array([62.0, 104, 150])
    iron_bgr = np.full(3, 62.0)
    backdrop = Backdrop(rng, camera, np.array([172.0, 182, 190]), tile_m=0.7, joint_gain=0.82)
    backdrop.draw_facade(rng, 4.6, np.array([150.0, 178, 208]), np.array([150.0, 122, 88]), spacing_m=2.2)
    for x in (-4.3, 0.9, 4.6):
        backdrop.draw_box(x, 3.9, (0.9, 0.5, 0.45), np.array([140.0, 145, 148]))
        backdrop.draw_bush(rng, x, 4.0, 0.8, radius_m=0.55, leaf_count=70)
    for x in (-2.6, -1.4):
        backdrop.draw_box(x, 3.9, (0.06, 0.4, 0.42), iron_bgr)
    backdrop.draw_box(-2, 4.3, (1.6, 0.05, 0.28), wood_bgr, z0=0.55)
    backdrop.draw_box(-2, 3.9, (1.6, 0.4, 0.06), wood_bgr, z0=0.42)
    backdrop.draw_box(3.0, 3.7, (0.1, 0.1, 4.0), iron_bgr)
    return backdrop.image
