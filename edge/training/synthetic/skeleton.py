"""Computes 3D joints from a trajectory and a pose. Ground positions are complex numbers, x + iy in metres."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge.training.synthetic.keyframes import smoothstep
from edge.training.synthetic.projection import Float64Array

Trajectory = Callable[[float], tuple[complex, float]]
"""Maps a time in seconds to a ground position and a heading in radians."""

_AXIAL_JOINTS = ("pelvis", "waist", "neck", "head", "face", "hair", "back", "stick")
_LIMB_JOINTS = ("shoulder", "elbow", "wrist", "fist", "hip", "knee", "ankle", "toe")
_JOINT_NAMES = (*_AXIAL_JOINTS, *(f"{side}_{joint}" for side in "lr" for joint in _LIMB_JOINTS))
JOINT_INDEX = {name: index for index, name in enumerate(_JOINT_NAMES)}


@dataclass(frozen=True)
class Animation:
    """One person's movement, as functions of the time in seconds."""

    get_position: Trajectory
    get_pose: Callable[[float], Float64Array]
    get_action: Callable[[float], str]
    get_gait_phase: Callable[[float], float]
    """Returns the fractional number of gait cycles, of two steps each."""
    get_gait_time: Callable[[float], float]
    """The inverse of `get_gait_phase`."""
    is_running: bool = False


def compute_joints_m(animation: Animation, time_s: float, scale: float) -> Float64Array:
    """Return the world positions at `time_s` of the joints in `JOINT_INDEX`, for a body `scale` times 1.75 m tall."""
    position_m, heading = animation.get_position(time_s)
    facing = cmath.rect(scale, heading)
    hips, spine, head, left, right, left_foot, right_foot, stick, stance = animation.get_pose(time_s).tolist()
    gait_phase = animation.get_gait_phase(time_s)

    feet_m = []
    lifts_m = []
    for side, phase_offset in ((1, 0.0), (-1, 0.5)):
        ground_m, lift_m = _compute_foot(animation, gait_phase, side * complex(stance[1], stance[2]), phase_offset)
        feet_m.append((ground_m - position_m) / facing)
        lifts_m.append(lift_m)
    foot_spread_m = feet_m[0] - feet_m[1]
    arm_swing_m = math.tanh(foot_spread_m.real * 1.3) * 0.24 * stance[0]
    if animation.is_running:
        pelvis_drop_m = 0.035 * math.cos(4 * math.pi * (gait_phase - 0.15))
    else:
        pelvis_drop_m = min(0.09 * abs(foot_spread_m) ** 2, 0.15)

    pelvis = np.array([hips[0], hips[1] + 0.15 * (lifts_m[1] - lifts_m[0]) * stance[0], 0.94 + hips[2] - pelvis_drop_m])
    hip_axes = _compute_axes(spine[0] * 0.7, spine[1] * 0.6, spine[2] * 0.5 - arm_swing_m * 0.4)
    chest_axes = _compute_axes(spine[0] * 1.2, spine[1] * 1.2, spine[2] + arm_swing_m * 0.6)
    head_axes = _compute_axes(spine[0] * 0.6 + head[0], spine[1] + head[1], spine[2] * 0.3 + head[2])
    waist = pelvis + 0.24 * hip_axes[2]
    neck = waist + 0.28 * chest_axes[2]
    head_center = neck + 0.17 * head_axes[2] + 0.02 * head_axes[0]
    face = head_center + (0.025, 0, -0.03) @ head_axes
    hair = head_center + (-0.025, 0, 0.025) @ head_axes
    back = neck + (-0.17, 0, -0.16) @ chest_axes
    joints = [pelvis, waist, neck, head_center, face, hair, back, neck]  # The stick is set once the fist is known.

    for side, wrist_offset, foot_offset, foot_m, lift_m in (
        (1, left, left_foot, feet_m[0], lifts_m[0]),
        (-1, right, right_foot, feet_m[1], lifts_m[1]),
    ):
        shoulder = neck + (0, side * 0.18, -0.045) @ chest_axes
        wrist_target = neck + wrist_offset + (-side * arm_swing_m, 0, max(-side * arm_swing_m, 0) * 0.4)
        arm = _solve_two_bone_ik(shoulder.tolist(), wrist_target.tolist(), 0.28, (-0.6, side * 0.45, -0.65))
        fist = [wrist + 0.25 * (wrist - elbow) for elbow, wrist in zip(arm[1], arm[2], strict=True)]
        hip = pelvis + side * 0.085 * hip_axes[1]
        ankle_target = [foot_m.real + foot_offset[0], foot_m.imag + foot_offset[1], 0.07 + lift_m + foot_offset[2]]
        leg = _solve_two_bone_ik(hip.tolist(), ankle_target, 0.435, (1, side * 0.15, 0.3))
        foot_pitch = 1.4 * foot_offset[2] - 3 * min(lift_m, 0.3) - 0.15
        x, y, z = leg[2]
        toe = [x + 0.16 * math.cos(foot_pitch), y + side * 0.03, z + 0.16 * math.sin(foot_pitch)]
        joints += [*arm, fist, *leg, toe]

    local_m = np.array(joints)
    stick_m = np.array(stick) * 0.7 / max(math.hypot(*stick), 0.3)
    local_m[JOINT_INDEX["stick"]] = local_m[JOINT_INDEX["r_fist"]] + stick_m
    local_to_world = np.array([[facing.real, facing.imag, 0], [-facing.imag, facing.real, 0], [0, 0, scale]])
    return np.asarray(local_m @ local_to_world + (position_m.real, position_m.imag, 0))


def _compute_foot(
    animation: Animation, gait_phase: float, offset_m: complex, phase_offset: float
) -> tuple[complex, float]:
    """Return a foot's ground position and height. It is fixed between steps, so any trajectory yields footwork."""
    cycle_index, cycle_phase = divmod(gait_phase + phase_offset, 1.0)
    contact_ratio = 0.3 if animation.is_running else 0.56
    footprints_m = []
    for step in (0, 1):
        contact_s = animation.get_gait_time(cycle_index + step - phase_offset + contact_ratio / 2)
        position_m, heading = animation.get_position(contact_s)
        footprints_m.append(position_m + offset_m * cmath.rect(1, heading))
    swing = max(cycle_phase - contact_ratio, 0.0) / (1 - contact_ratio)
    step_m = footprints_m[1] - footprints_m[0]
    lift_m = min(abs(step_m) * 0.2, 0.42 if animation.is_running else 0.13) * math.sin(math.pi * swing**0.75)
    progress = (swing + 2 * smoothstep(swing)) / 3 if animation.is_running else smoothstep(swing)
    return footprints_m[0] + step_m * progress, lift_m


def _compute_axes(lean: float, tilt: float, turn: float) -> Float64Array:
    """Return the forward, left and up axes, as rows, of a body part that turns about its own inclined axis."""
    cos_lean, sin_lean = math.cos(lean), math.sin(lean)
    cos_tilt, sin_tilt = math.cos(tilt), math.sin(tilt)
    cos_turn, sin_turn = math.cos(turn), math.sin(turn)
    forward = (
        cos_lean * cos_turn + sin_lean * sin_tilt * sin_turn,
        cos_tilt * sin_turn,
        cos_lean * sin_tilt * sin_turn - sin_lean * cos_turn,
    )
    left = (
        sin_lean * sin_tilt * cos_turn - cos_lean * sin_turn,
        cos_tilt * cos_turn,
        sin_lean * sin_turn + cos_lean * sin_tilt * cos_turn,
    )
    return np.array([forward, left, (sin_lean * cos_tilt, -sin_tilt, cos_lean * cos_tilt)])


def _solve_two_bone_ik(
    root: list[float], target: list[float], bone_m: float, pole: tuple[float, ...]
) -> list[list[float]]:
    """Return the root, middle and end joints of a limb that reaches for `target` and bends towards `pole`."""
    distance_m = math.dist(root, target) + 1e-9
    x, y, z = ((target[axis] - root[axis]) / distance_m for axis in range(3))
    half_length_m = min(distance_m / 2, bone_m * 0.995)
    pole_projection = x * pole[0] + y * pole[1] + z * pole[2]
    u, v, w = pole[0] - pole_projection * x, pole[1] - pole_projection * y, pole[2] - pole_projection * z
    bend = math.sqrt((bone_m**2 - half_length_m**2) / (u * u + v * v + w * w + 0.01))
    x, y, z = x * half_length_m, y * half_length_m, z * half_length_m
    middle = [root[0] + x + u * bend, root[1] + y + v * bend, root[2] + z + w * bend]
    return [root, middle, [root[0] + 2 * x, root[1] + 2 * y, root[2] + 2 * z]]
