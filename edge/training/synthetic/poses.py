"""Key poses of a 1.75 m body. A pose is an array of `ROW_NAMES` x 3, so poses are blended by plain arithmetic.

Offsets are (forward, left, up) in metres. Angles are (lean forward, lean right, turn left) in radians.

- hips: the offset from standing.
- spine, head: angles.
- left, right: the offsets of the wrists from the base of the neck.
- left_foot, right_foot: the offsets from the positions that the gait gives.
- stick: the direction of a stick in the right hand.
- stance: (ratio of the walking arm swing, lead of the left foot, half the distance between the feet).
"""

from collections.abc import Sequence

import numpy as np

from edge.training.synthetic.projection import Float64Array

ROW_NAMES = ("hips", "spine", "head", "left", "right", "left_foot", "right_foot", "stick", "stance")
HIPS, SPINE, HEAD, LEFT, RIGHT, LEFT_FOOT, RIGHT_FOOT, STICK, STANCE = range(len(ROW_NAMES))


def derive_pose(base: Float64Array, wrists: Sequence[float] = (), **rows: Sequence[float]) -> Float64Array:
    """Return a copy of `base` with `rows` replaced. `wrists` sets the left wrist, and mirrors it to the right."""
    pose = base.copy()
    if wrists:
        pose[LEFT] = wrists
        pose[RIGHT] = (wrists[0], -wrists[1], wrists[2])
    for name, value in rows.items():
        pose[ROW_NAMES.index(name)] = value
    return pose


def mirror_pose(pose: Float64Array) -> Float64Array:
    """Return `pose` with left and right swapped. The stance is kept, so that the feet do not slide."""
    mirrored = pose[[HIPS, SPINE, HEAD, RIGHT, LEFT, RIGHT_FOOT, LEFT_FOOT, STICK, STANCE]]
    mirrored[:STANCE, 1] *= -1
    mirrored[[SPINE, HEAD], 2] *= -1
    return mirrored


REST = derive_pose(np.zeros((len(ROW_NAMES), 3)), (0.03, 0.23, -0.59), stick=(0.5, -0.1, -0.8), stance=(1, 0, 0.09))
FOLDED = derive_pose(REST, (0.19, -0.05, -0.26), hips=(0, 0.04, 0), stance=(0, 0.05, 0.12))
PHONE = derive_pose(REST, right=(0.28, -0.04, -0.2), head=(0.45, 0, 0), stance=(0.25, 0, 0.1))
CALL = derive_pose(REST, right=(0.08, -0.12, 0.06), head=(0, 0.15, 0), stance=(0.2, 0.04, 0.1))
POINT = derive_pose(REST, left=(0.48, 0.3, -0.05), spine=(0, 0, 0.2), head=(0, 0, 0.4))
STOOP = derive_pose(REST, (0.1, 0.16, -0.5), hips=(-0.15, 0, -0.15), spine=(0.9, 0, 0))
RUN = derive_pose(REST, (0.16, 0.2, -0.33), hips=(0.04, 0, -0.03), spine=(0.17, 0, 0))
WAVE_IN = derive_pose(REST, right=(0.15, -0.22, 0.4), spine=(0, -0.05, 0), stance=(0.3, 0, 0.1))
WAVE_OUT = derive_pose(WAVE_IN, right=(0.12, -0.55, 0.3), spine=(0, -0.03, -0.05))
HAND_UP = derive_pose(REST, right=(0.1, -0.27, 0.32), spine=(-0.05, 0, -0.2))
HIGH_FIVE = derive_pose(REST, right=(0.36, 0, 0.33), spine=(0.1, 0, 0.3), hips=(0.05, 0, 0))
SHAKE_UP = derive_pose(REST, right=(0.36, 0, -0.33), spine=(0.1, 0, 0.25))
SHAKE_DOWN = derive_pose(SHAKE_UP, right=(0.36, 0, -0.41), head=(0.2, 0, 0))
ARMS_OPEN = derive_pose(REST, (0.36, 0.42, -0.18))
HUG = derive_pose(REST, left=(0.4, 0.1, -0.25), right=(0.4, -0.1, -0.05), spine=(0.1, -0.12, 0))

GUARD = derive_pose(REST, hips=(0, 0, -0.07), spine=(0.17, 0, -0.2), stick=(0.3, -0.2, 0.9), stance=(0, 0.17, 0.15))
GUARD = derive_pose(GUARD, left=(0.33, 0.1, -0.02), right=(0.2, -0.13, -0.02))
SQUARED = derive_pose(GUARD, (0.22, 0.28, -0.36), hips=(0, 0, -0.04), spine=(0.1, 0, 0))
COCKED = derive_pose(GUARD, right=(-0.1, -0.35, 0), spine=(0.02, 0.12, -0.75), hips=(-0.07, 0, -0.08))
CROSS = derive_pose(GUARD, right=(0.68, 0.02, 0.12), left=(0.1, 0.2, -0.2), spine=(0.4, -0.1, 0.75))
CROSS = derive_pose(CROSS, hips=(0.13, 0, -0.08))
HOOK = derive_pose(CROSS, right=(0.55, -0.3, 0.15), spine=(0.25, -0.1, 0.2))
HOOKED = derive_pose(CROSS, right=(0.35, 0.28, -0.1), spine=(0.5, -0.25, 1.0))
SNAPPED = derive_pose(GUARD, (0.24, 0.36, -0.1), spine=(-0.35, 0.2, -0.5), head=(-0.5, 0.3, -0.6))
COVER = derive_pose(GUARD, (0.2, 0.09, 0.13), spine=(0.65, 0.25, -0.4), hips=(-0.12, 0, -0.17), head=(0.4, 0, 0))
DOUBLED = derive_pose(GUARD, (0.02, 0.12, -0.33), spine=(0.85, 0, 0.2), hips=(-0.2, 0, -0.13))
REELING = derive_pose(GUARD, left=(0.3, 0.5, 0.1), right=(0, -0.6, -0.2), spine=(-0.4, -0.15, 0.3), head=(0.3, 0, 0))
LOADED = derive_pose(GUARD, (0.17, 0.22, -0.14), hips=(-0.08, 0, -0.1), spine=(0.08, 0, 0))
PUSH = derive_pose(GUARD, (0.6, 0.17, -0.02), hips=(0.15, 0, -0.1), spine=(0.45, 0, 0))
KNEE = derive_pose(GUARD, right_foot=(0.35, 0, 0.45), spine=(0, 0, 0), hips=(0.03, 0, -0.02))
KICK = derive_pose(KNEE, right_foot=(1.15, 0.1, 0.85), spine=(-0.45, -0.15, 0.3), right=(-0.1, -0.42, -0.35))
LOW_KICK = derive_pose(KICK, right_foot=(1.05, 0.25, 0.42), spine=(-0.2, -0.3, 0.6), left=(0.2, 0.5, -0.1))
CLINCH = derive_pose(GUARD, left=(0.45, 0.15, 0.03), right=(0.42, -0.17, -0.15), spine=(0.45, -0.15, 0))
DRIVE = derive_pose(CLINCH, spine=(0.85, -0.3, 0.3), hips=(-0.1, 0, -0.17), right=(0.4, -0.2, -0.25))
WRENCH = derive_pose(CLINCH, spine=(0.2, -0.45, 0.8), hips=(-0.08, 0.1, -0.12), left=(0.25, 0.32, -0.15))
DRAGGED = derive_pose(CLINCH, spine=(0.65, 0.5, -0.5), hips=(0, -0.1, -0.15), left=(0.3, 0.45, 0.1))
RAISED = derive_pose(COCKED, right=(0, -0.25, 0.4), stick=(-0.8, -0.1, 0.5), spine=(-0.15, 0.1, -0.6))
SWINGING = derive_pose(CROSS, right=(0.45, -0.15, 0.35), stick=(0.4, 0, 0.9), spine=(0.2, 0, 0.1))
SWUNG = derive_pose(CROSS, right=(0.5, 0.1, -0.25), stick=(0.9, 0.3, -0.2), spine=(0.55, -0.1, 0.7))
WOUND = derive_pose(COCKED, right=(-0.05, -0.45, -0.05), stick=(-0.5, -0.8, 0.3))
SWIPING = derive_pose(HOOK, right=(0.5, -0.3, -0.1), stick=(0.8, -0.5, 0.15))
SWIPED = derive_pose(HOOKED, stick=(0.3, 0.9, 0))

STAR = derive_pose(REST, (0.02, 0.4, 0.5), hips=(0, 0, 0.05), stance=(0, 0, 0.36))
SPREAD = derive_pose(REST, (0.02, 0.72, -0.02), stance=(0, 0, 0.22))
SQUAT = derive_pose(REST, (0.55, 0.18, -0.05), hips=(-0.2, 0, -0.4), spine=(0.45, 0, 0), stance=(0, 0, 0.2))
SWAY = derive_pose(REST, left=(0.1, 0.5, 0.35), right=(0.3, -0.05, -0.3), spine=(0.1, 0.3, 0.5), hips=(0, 0.14, -0.08))
STEP_UP = derive_pose(SWAY, right_foot=(0.3, 0, 0.35), spine=(0.15, -0.1, -0.4))
