"""Builds the animations of single people and of pairs."""

import cmath
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from edge.training.synthetic.keyframes import PoseTrack, smoothstep
from edge.training.synthetic.moves import ATTACKS, GREETINGS, SOLO_ACTIONS, WORKOUTS, PairKeyframe
from edge.training.synthetic.poses import GUARD, HIPS, REST, mirror_pose
from edge.training.synthetic.projection import Float64Array
from edge.training.synthetic.skeleton import Animation, Trajectory

_SWAY_AMPLITUDES = np.array([0.03, 0.09, 0.15, 0.05, 0.05, 0, 0, 0.1, 0])[:, None]
"""One for each row of a pose."""


def animate_solo(rng: Generator, action: str, start_m: complex, velocity_mps: complex, duration_s: float) -> Animation:
    """Animate a person who walks or runs from `start_m` at `velocity_mps`, or stands there and faces that way."""
    is_moving = action in ("walk", "run")
    is_sparring = action == "fight-pose"
    key_poses, interval_s = SOLO_ACTIONS[action]
    is_mirrored = rng.random() < 0.5
    interval_s *= rng.uniform(0.8, 1.3)
    track = PoseTrack()
    for index in range(int(duration_s / interval_s) + 3):
        pose = key_poses[index % 2 if action == "wave" else rng.integers(len(key_poses))]
        track.add_keyframe((index - 0.5) * interval_s, mirror_pose(pose) if is_mirrored else pose)
    heading = cmath.phase(velocity_mps)
    phase = rng.uniform(0, math.tau)

    def get_position(time_s: float) -> tuple[complex, float]:
        drift = math.sin(time_s * (2.3 if is_sparring else 0.6) + phase)
        if is_moving:
            return start_m + velocity_mps * (time_s + 0.06j * drift), heading
        return start_m + cmath.rect(0.2 * drift * is_sparring, phase), heading + 0.15 * drift

    return _create_animation(
        rng,
        get_position,
        track,
        lambda _: action,
        intensity=0.9 if is_sparring else 0.3,
        gait_cycle_s=0.7 if action == "run" or is_sparring else 1.05,
        is_running=action == "run",
    )


def animate_workout(rng: Generator, kind: str, position_m: complex, duration_s: float) -> Animation:
    """Animate a person who does the `kind` of `WORKOUTS` near `position_m`."""
    action, key_poses, interval_s = WORKOUTS[kind]
    first_index = int(rng.integers(len(key_poses)))
    time_scale = rng.uniform(0.8, 1.4)
    track = PoseTrack()
    for index in range(int(duration_s / (interval_s * time_scale)) + 3):
        track.add_keyframe((index - 0.5) * interval_s * time_scale, key_poses[(first_index + index) % len(key_poses)])
    heading = rng.uniform(0, math.tau)
    phase = rng.uniform(0, math.tau)
    drift_m = rng.uniform(0, 0.3)

    def get_position(time_s: float) -> tuple[complex, float]:
        drift = math.sin(2.1 * time_s + phase)
        return position_m + cmath.rect(drift_m * drift, phase), heading + 2 * drift_m * drift

    return _create_animation(rng, get_position, track, lambda _: action, intensity=1.0, gait_cycle_s=0.6)


def animate_fight(rng: Generator, actions: Sequence[str], center_m: complex, duration_s: float) -> list[Animation]:
    """Animate two people who fight throughout, with attacks sampled from `actions`. The first one swings any stick."""
    # Mostly in profile to the camera, so that one fighter rarely occludes the other for long.
    axis = rng.normal(0, 0.65) + math.pi * rng.integers(2)
    timeline = PairTimeline(center_m, axis, start_s=rng.uniform(-1.2, -0.4), pose=GUARD, gap_m=1.1)
    while timeline.end_s < duration_s + 0.5:
        timeline.add_attack(rng, actions[int(rng.integers(len(actions)))])
    return timeline.create_animations(rng, intensity=rng.uniform(0.7, 1.2), gait_cycle_s=0.5)


def animate_greeting(rng: Generator, kind: str, center_m: complex, duration_s: float) -> list[Animation]:
    """Animate two people who do the `kind` of `GREETINGS` around `center_m`."""
    action, keyframes = GREETINGS[kind]
    is_sparring = kind == "spar"
    time_scale = rng.uniform(0.85, 1.25)
    axis = rng.normal(0, 0.8)
    timeline = PairTimeline(
        center_m, axis, start_s=rng.uniform(-0.8, 0), pose=GUARD if is_sparring else REST, gap_m=1.4
    )
    while timeline.end_s < duration_s:
        for interval_s, pose, gap_m in keyframes:
            rotation = interval_s * rng.uniform(-1, 1) * (0.6 if is_sparring else 0.08)
            timeline.add_keyframe(action, 0, (interval_s * time_scale, pose, pose, gap_m, 0), rotation)
    if is_sparring:
        return timeline.create_animations(rng, intensity=0.9, gait_cycle_s=0.6)
    return timeline.create_animations(rng, intensity=0.3, gait_cycle_s=0.95)


class PairTimeline:
    """The keyframes of two people who face each other across `center_m`. `axis` is person 0's heading in radians."""

    def __init__(self, center_m: complex, axis: float, start_s: float, pose: Float64Array, gap_m: float) -> None:
        self.end_s = start_s
        self.tracks = (PoseTrack(), PoseTrack())
        self._origin_m = center_m
        self._center_m = center_m
        self._axis = axis
        self._placements: list[tuple[complex, float, float]] = []
        self._actions: list[str] = []
        self.add_keyframe("idle", 0, (0, pose, pose, gap_m, 0))

    def add_keyframe(self, action: str, attacker: int, keyframe: PairKeyframe, rotation: float = 0.0) -> None:
        """Append `keyframe`, labelled `action`, for person `attacker` (0 or 1). The axis turns by `rotation`."""
        interval_s, attacker_pose, defender_pose, gap_m, travel_m = keyframe
        self.end_s += interval_s
        self._axis += rotation
        self._center_m += cmath.rect(-travel_m if attacker else travel_m, self._axis)
        self.tracks[attacker].add_keyframe(self.end_s, attacker_pose)
        self.tracks[1 - attacker].add_keyframe(self.end_s, defender_pose)
        self._placements.append((self._center_m, self._axis, gap_m))
        self._actions.append(action)

    def add_attack(self, rng: Generator, action: str, attacker: int | None = None, rotation_gain: float = 1.0) -> None:
        """Append a random variant of `action`. The default `attacker` tends to drive the pair back to its origin."""
        if attacker is None:
            displacement_m = ((self._center_m - self._origin_m) * cmath.rect(1, -self._axis)).real
            attacker = 0 if action == "melee" else int(displacement_m + rng.uniform(-0.35, 0.35) > 0)
        time_scale = rng.uniform(0.85, 1.3)
        is_mirrored = action != "melee" and rng.random() < 0.4
        angular_velocity = rotation_gain * rng.uniform(-1, 1) * (1.8 if action == "grapple" else 0.8)
        variant = ATTACKS[action][rng.integers(len(ATTACKS[action]))]
        for interval_s, attacker_pose, defender_pose, gap_m, travel_m in variant:
            if is_mirrored:
                attacker_pose, defender_pose = mirror_pose(attacker_pose), mirror_pose(defender_pose)
            self._center_m += (self._origin_m - self._center_m) * interval_s * 0.8
            keyframe = (interval_s * time_scale, attacker_pose, defender_pose, gap_m, travel_m * rng.uniform(0.6, 1.3))
            self.add_keyframe(action, attacker, keyframe, angular_velocity * interval_s)

    def create_animations(self, rng: Generator, intensity: float, gait_cycle_s: float) -> list[Animation]:
        """Return both people's animations, with sway of `intensity` and about `gait_cycle_s` for two steps."""
        return [
            _create_animation(
                rng, partial(self._get_position, person), track, self._get_action, intensity, gait_cycle_s
            )
            for person, track in enumerate(self.tracks)
        ]

    def _get_action(self, time_s: float) -> str:
        index, _ = self.tracks[0].find_interval(time_s)
        return self._actions[index]

    def _get_position(self, person: int, time_s: float) -> tuple[complex, float]:
        index, progress = self.tracks[0].find_interval(time_s)
        # Only half eased, as a body keeps some of its momentum from one keyframe to the next.
        progress = (progress + smoothstep(progress)) / 2
        start_center_m, start_axis, start_gap_m = self._placements[index - 1]
        end_center_m, end_axis, end_gap_m = self._placements[index]
        center_m = start_center_m + (end_center_m - start_center_m) * progress
        gap_m = start_gap_m + (end_gap_m - start_gap_m) * progress
        heading = start_axis + (end_axis - start_axis) * progress + math.pi * person
        return center_m - cmath.rect(gap_m / 2, heading), heading


def _create_animation(
    rng: Generator,
    get_position: Trajectory,
    track: PoseTrack,
    get_action: Callable[[float], str],
    intensity: float,
    gait_cycle_s: float,
    is_running: bool = False,
) -> Animation:
    """Add a periodic gait, and random sway of `intensity`, so that no pose is held or repeated exactly."""
    sway_rates = rng.uniform(3, 9, REST.shape) * intensity
    sway_phases = rng.uniform(0, math.tau, REST.shape)
    sway_amplitudes = _SWAY_AMPLITUDES * np.full(3, intensity)
    sway_amplitudes[HIPS, 2] *= intensity
    gait_cycle_s *= rng.uniform(0.9, 1.1)
    initial_phase = rng.random()

    def get_pose(time_s: float) -> Float64Array:
        sway: Float64Array = sway_amplitudes * np.sin(sway_rates * time_s + sway_phases)
        return track.interpolate_pose(time_s) + sway

    return Animation(
        get_position,
        get_pose,
        get_action,
        get_gait_phase=lambda time_s: time_s / gait_cycle_s + initial_phase,
        get_gait_time=lambda gait_phase: (gait_phase - initial_phase) * gait_cycle_s,
        is_running=is_running,
    )
