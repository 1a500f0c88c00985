"""The keyframe sequences of each action."""

from edge.training.synthetic import poses
from edge.training.synthetic.poses import GUARD, REST, mirror_pose
from edge.training.synthetic.projection import Float64Array

PairKeyframe = tuple[float, Float64Array, Float64Array, float, float]
"""Seconds since the previous keyframe, the attacker's pose, the defender's pose, the gap between the two in metres,
and the distance in metres that both travel in the direction that the attacker faces."""

_KICK_RECOVERY: list[PairKeyframe] = [
    (0.17, poses.KNEE, poses.DOUBLED, 1.3, 0.17),
    (0.18, GUARD, poses.COVER, 1.25, 0.15),
]
ATTACKS: dict[str, list[list[PairKeyframe]]] = {
    "punch": [
        [
            (0.17, poses.COCKED, GUARD, 1.05, 0),
            (0.13, poses.CROSS, GUARD, 0.98, 0.08),
            (0.17, GUARD, poses.SNAPPED, 1.1, 0.17),
        ],
        [
            (0.2, poses.COCKED, poses.SQUARED, 1.05, 0),
            (0.11, poses.HOOK, GUARD, 0.88, 0.08),
            (0.13, poses.HOOKED, poses.SNAPPED, 0.95, 0.1),
            (0.22, GUARD, poses.COVER, 1.15, 0.15),
        ],
        [(0.18, poses.CROSS, poses.COVER, 1.0, 0.1), (0.2, mirror_pose(poses.CROSS), poses.SNAPPED, 0.95, 0.15)],
    ],
    "kick": [
        [
            (0.15, poses.LOADED, GUARD, 1.25, 0),
            (0.16, poses.KNEE, GUARD, 1.1, 0.05),
            (0.13, kick, poses.SQUARED, 1.02, 0.05),
            *_KICK_RECOVERY,
        ]
        for kick in (poses.KICK, poses.LOW_KICK)
    ],
    "shove": [
        [
            (0.26, poses.LOADED, poses.SQUARED, 0.65, 0),
            (0.16, poses.PUSH, poses.REELING, 0.9, 0.22),
            (0.28, poses.SQUARED, mirror_pose(poses.REELING), 1.45, 0.35),
            (0.22, poses.SQUARED, poses.SQUARED, 1.15, 0.12),
        ]
    ],
    "grapple": [
        [(0.24, poses.CLINCH, poses.CLINCH, 0.7, 0), (0.3, poses.WRENCH, poses.DRAGGED, 0.62, -0.22)],
        [(0.25, poses.DRIVE, poses.CLINCH, 0.8, 0.15), (0.3, poses.DRIVE, poses.WRENCH, 0.65, 0.35)],
    ],
    "melee": [
        [
            (0.3, backswing, GUARD, 1.45, -0.05),
            (0.12, swing, poses.COVER, 1.3, 0.08),
            (0.11, follow_through, reaction, 1.25, 0.1),
            (0.25, GUARD, poses.REELING, 1.5, 0.17),
        ]
        for backswing, swing, follow_through, reaction in (
            (poses.RAISED, poses.SWINGING, poses.SWUNG, poses.COVER),
            (poses.WOUND, poses.SWIPING, poses.SWIPED, poses.DOUBLED),
        )
    ],
}
"""The variants of each violent action."""

GREETINGS: dict[str, tuple[str, list[tuple[float, Float64Array, float]]]] = {
    "high-five": ("high-five", [(0.6, poses.HAND_UP, 1.2), (0.25, poses.HIGH_FIVE, 1.0), (0.6, REST, 1.1)]),
    "handshake": (
        "idle",
        [(0.7, poses.SHAKE_UP, 0.9), *[(0.22, poses.SHAKE_DOWN, 0.9), (0.22, poses.SHAKE_UP, 0.9)] * 5],
    ),
    "hug": ("idle", [(0.7, poses.ARMS_OPEN, 0.85), (0.7, poses.HUG, 0.32), (1.5, poses.HUG, 0.3), (0.9, REST, 0.8)]),
    "talk": ("idle", [(0.8, REST, 1.0), (0.9, poses.PHONE, 1.0), (1.2, REST, 1.05)]),
    "spar": ("fight-pose", [(0.5, GUARD, 1.7), (0.5, mirror_pose(GUARD), 1.5), (0.6, GUARD, 1.9)]),
}
"""Harmless actions of two people: the label, and keyframes of (seconds, both people's pose, gap in metres)."""

WORKOUTS: dict[str, tuple[str, list[Float64Array], float]] = {
    "boxing": (
        "fight-pose",
        [GUARD, poses.CROSS, GUARD, mirror_pose(poses.CROSS), poses.COCKED, poses.HOOK, poses.HOOKED],
        0.19,
    ),
    "kickboxing": ("fight-pose", [GUARD, poses.CROSS, GUARD, poses.KNEE, poses.KICK, poses.KNEE], 0.2),
    "jumping-jacks": ("wave", [REST, poses.SPREAD, poses.STAR, poses.SPREAD], 0.22),
    "squats": ("idle", [REST, poses.SQUAT, poses.STAR, poses.STOOP], 0.5),
    "dancing": (
        "wave",
        [
            poses.SWAY,
            mirror_pose(poses.SWAY),
            poses.STEP_UP,
            poses.ARMS_OPEN,
            mirror_pose(poses.STEP_UP),
            poses.HAND_UP,
        ],
        0.3,
    ),
}
"""Vigorous but harmless actions of one person: the label, the cycle of poses, and the seconds between poses."""

SOLO_ACTIONS: dict[str, tuple[list[Float64Array], float]] = {
    "idle": ([REST, REST, poses.FOLDED, poses.PHONE, poses.CALL, poses.POINT, poses.STOOP], 1.8),
    "walk": ([REST] * 6 + [poses.PHONE, poses.CALL], 4.0),
    "run": ([poses.RUN], 4.0),
    "wave": ([poses.WAVE_IN, poses.WAVE_OUT], 0.28),
    "fight-pose": ([GUARD, GUARD, mirror_pose(GUARD)], 0.6),
}
"""For each label, the poses to sample from and the seconds between poses."""
