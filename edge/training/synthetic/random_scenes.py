"""Random scenes for training."""

import cmath
import math

import numpy as np
from numpy.random import Generator

from edge.core.types import Size
from edge.training.synthetic.backdrop import render_random_backdrop
from edge.training.synthetic.choreography import animate_fight, animate_greeting, animate_solo, animate_workout
from edge.training.synthetic.figure import Figure
from edge.training.synthetic.moves import ATTACKS, GREETINGS, WORKOUTS
from edge.training.synthetic.projection import PinholeCamera
from edge.training.synthetic.scene import Scene
from edge.training.synthetic.skeleton import Animation

_DURATION_S = 3.0
_DEFAULT_SIZE_WH = (320, 192)
_UNARMED_ATTACKS = ("punch", "kick", "shove", "grapple")
_WEIGHTED_SOLO_ACTIONS = ("idle", "idle", "walk", "walk", "walk", "run", "run", "wave", "fight-pose")
_WEIGHTED_GREETINGS = (*GREETINGS, "high-five")


def create_random_scene(rng: Generator, has_fight: bool, size_wh: Size = _DEFAULT_SIZE_WH) -> Scene:
    """Return three seconds of one to six people. With `has_fight`, two of them fight in view throughout."""
    height_ratio = _sample_log_uniform(rng, 0.16, 0.66)
    camera = PinholeCamera(size_wh, rng.uniform(5, 40), rng.uniform(7, 11) + 1 / height_ratio, height_ratio)
    person_count = int(rng.integers(2 if has_fight else 1, 5 if height_ratio > 0.45 else 7))
    figures: list[Figure] = []
    occupied_m: list[complex] = []
    if has_fight:
        primary = list(ATTACKS)[rng.integers(len(ATTACKS))]
        secondary = primary if primary == "melee" else _UNARMED_ATTACKS[rng.integers(len(_UNARMED_ATTACKS))]
        occupied_m.append(_sample_position(rng, camera, 1.7, occupied_m))
        first, second = animate_fight(rng, (primary, primary, secondary), occupied_m[0], _DURATION_S)
        figures += [Figure(rng, first, has_stick=primary == "melee"), Figure(rng, second)]
    while len(figures) < person_count:
        occupied_m.append(_sample_position(rng, camera, 0.5, occupied_m))
        for animation in _animate_calm_group(rng, occupied_m[-1], person_count - len(figures)):
            # Some walkers carry a stick, so that a stick alone does not indicate violence.
            has_stick = animation.get_action(0) == "walk" and rng.random() < 0.12
            figures.append(Figure(rng, animation, has_stick))
    return _assemble_scene(rng, camera, figures, _DURATION_S)


def create_workout_scene(
    rng: Generator, kind: str | None = None, size_wh: Size = _DEFAULT_SIZE_WH, duration_s: float = _DURATION_S
) -> Scene:
    """Return one person, or two out of each other's reach, doing the `kind` of `WORKOUTS` (default: a random one)."""
    height_ratio = _sample_log_uniform(rng, 0.2, 0.8)
    camera = PinholeCamera(size_wh, rng.uniform(3, 35), rng.uniform(7, 11) + 1 / height_ratio, height_ratio)
    kind = kind or list(WORKOUTS)[rng.integers(len(WORKOUTS))]
    position_m = _sample_position(rng, camera, 1.7, [])
    offsets_m = [0.0] if "boxing" in kind or rng.random() < 0.5 else [-1.1, 1.1]
    figures = [Figure(rng, animate_workout(rng, kind, position_m + offset_m, duration_s)) for offset_m in offsets_m]
    return _assemble_scene(rng, camera, figures, duration_s)


def create_crowd_scene(rng: Generator, has_fight: bool, size_wh: Size = _DEFAULT_SIZE_WH) -> Scene:
    """Return up to twelve closely spaced people who walk, run or stand. With `has_fight`, two more fight nearby."""
    height_ratio = _sample_log_uniform(rng, 0.09, 0.45)
    camera = PinholeCamera(size_wh, rng.uniform(8, 40), rng.uniform(8, 12) + 1 / height_ratio, height_ratio)
    fighters = animate_fight(rng, _UNARMED_ATTACKS, -1.0, _DURATION_S) if has_fight else []
    figures = [Figure(rng, animation) for animation in fighters]
    mean_heading = rng.uniform(0, math.tau)
    heading_deviation = rng.choice([0.15, 0.6, 3.0])
    idle_probability = rng.choice([0, 0.2, 0.6])
    is_running = rng.random() < 0.12
    for _ in range(rng.integers(4, 13 if height_ratio < 0.2 else 8)):
        midpoint_m = complex(1.5 * has_fight + rng.normal(0, 0.8), rng.normal(0, 1.2))
        action = "idle" if rng.random() < idle_probability else "run" if is_running else "walk"
        speed_mps = rng.uniform(2.3, 3.2) if is_running else rng.uniform(0.5, 1.5)
        heading = mean_heading + rng.normal(0, heading_deviation) + math.pi * (rng.random() < 0.25)
        velocity_mps = cmath.rect(speed_mps, heading)
        start_m = midpoint_m - velocity_mps * _DURATION_S / 2 * (action != "idle")
        figures.append(Figure(rng, animate_solo(rng, action, start_m, velocity_mps, _DURATION_S)))
    return _assemble_scene(rng, camera, figures, _DURATION_S)


def _sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _sample_position(rng: Generator, camera: PinholeCamera, margin_m: float, occupied_m: list[complex]) -> complex:
    """Return a ground point where a person is in view at a usable size, up to 2 m from `occupied_m` if possible."""
    width, height = camera.size_wh
    ys = np.append(rng.uniform(-0.35, 0.6, 23) * camera.distance_m, 0)
    points_px, depths_m = camera.project_points([[(0, y, 0), (0, y, 1.85)] for y in ys])
    feet, heads = points_px[..., 1].T / height
    margin_ratio = 0.07 * (margin_m - 0.8)
    is_usable = (feet < 1 - margin_ratio) & (heads > margin_ratio) & (feet - heads > 0.13) & (feet - heads < 0.75)
    is_usable[-1] = True  # The camera is aimed at y = 0.
    half_widths_m = np.maximum(depths_m[:, 1] * width / 2 / camera.focal_px - margin_m, 0)
    candidates_m = (rng.uniform(-1, 1, len(ys)) * half_widths_m + 1j * ys)[is_usable].tolist()
    return complex(max(candidates_m, key=lambda point: min([2.0] + [abs(point - other) for other in occupied_m])))


def _animate_calm_group(rng: Generator, position_m: complex, max_count: int) -> list[Animation]:
    """Animate one or two people, but at most `max_count`, who are at `position_m` or pass it halfway through."""
    if max_count > 1 and rng.random() < 0.35:
        kind = _WEIGHTED_GREETINGS[rng.integers(len(_WEIGHTED_GREETINGS))]
        return animate_greeting(rng, kind, position_m, _DURATION_S)
    action = _WEIGHTED_SOLO_ACTIONS[rng.integers(len(_WEIGHTED_SOLO_ACTIONS))]
    speed_mps = {"walk": rng.uniform(0.8, 1.5), "run": rng.uniform(2.3, 3.4)}.get(action)
    if speed_mps is None:
        return [animate_solo(rng, action, position_m, cmath.rect(1, rng.uniform(0, math.tau)), _DURATION_S)]
    # Runners stay closer to the x axis, or they would reach the camera.
    heading = math.pi * rng.integers(2) + rng.uniform(-1, 1) * (0.7 if action == "run" else 1.57)
    velocity_mps = cmath.rect(speed_mps, heading)
    routes = [(position_m, velocity_mps)]
    if max_count > 1 and rng.random() < 0.55:
        neighbor_m = position_m + cmath.rect(rng.uniform(0.6, 0.9), heading + rng.uniform(1.1, 2))
        routes.append((neighbor_m, velocity_mps * (1 if rng.random() < 0.55 else -1)))
    return [
        animate_solo(rng, action, midpoint_m - velocity * _DURATION_S / 2, velocity, _DURATION_S)
        for midpoint_m, velocity in routes
    ]


def _assemble_scene(rng: Generator, camera: PinholeCamera, figures: list[Figure], duration_s: float) -> Scene:
    """Add a backdrop that does not occlude `figures`, and random lighting."""
    times_s = np.linspace(0, duration_s, 4)
    visited_m = np.array([figure.animation.get_position(time_s)[0] for figure in figures for time_s in times_s])
    backdrop_bgr = render_random_backdrop(rng, camera, np.stack([visited_m.real, visited_m.imag], axis=1))
    shadow_offset = cmath.rect(rng.uniform(0.1, 0.7), rng.uniform(0, math.tau))
    return Scene(duration_s, camera, backdrop_bgr, figures, shadow_offset, shadow_darkness=rng.uniform(0.1, 0.45))
