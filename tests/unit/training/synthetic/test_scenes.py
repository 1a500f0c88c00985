from dataclasses import replace

import numpy as np
import pytest

from edge.training.synthetic.demo import DEMO_FIGHT_S, create_demo_scene
from edge.training.synthetic.random_scenes import create_random_scene
from edge.training.synthetic.skeleton import compute_joints_m

VIOLENT_ACTIONS = {"shove", "grapple", "punch", "kick", "melee"}
CALM_ACTIONS = {"idle", "run", "walk", "high-five", "wave", "fight-pose"}


@pytest.fixture(scope="module")
def demo_scene():
    return create_demo_scene()


def test_rendered_frame_has_requested_format():
    frame = create_random_scene(np.random.default_rng(1), True, (201, 131)).render_frame(1.0)
    assert frame.image_bgr.shape == (131, 201, 3)
    assert (frame.image_bgr.dtype, frame.xyxy.dtype) == (np.uint8, np.float32)


def test_rendered_frame_depends_only_on_seed_and_time():
    used_scene, fresh_scene = (create_random_scene(np.random.default_rng(1), True) for _ in range(2))
    used_scene.render_frame(2.0)
    actual = used_scene.render_frame(1.0)
    expected = fresh_scene.render_frame(1.0)
    assert np.array_equal(actual.image_bgr, expected.image_bgr)
    assert np.array_equal(actual.xyxy, expected.xyxy)
    assert actual.actions == expected.actions


@pytest.mark.parametrize("seed", range(8))
def test_box_matches_drawn_figure(seed):
    scene = create_random_scene(np.random.default_rng(seed), True)
    white_bgr = np.full_like(scene.backdrop_bgr, 255)
    # The second fighter never holds a stick, which the box would exclude.
    frame = replace(scene, figures=scene.figures[1:2], backdrop_bgr=white_bgr, shadow_darkness=0).render_frame(1.5)
    ys, xs = np.nonzero(frame.image_bgr.min(axis=2) < 235)
    assert np.allclose(frame.xyxy[0], [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1.5)


@pytest.mark.parametrize("has_fight", [True, False])
def test_only_fight_scene_has_violent_labels(has_fight):
    rng = np.random.default_rng(0)
    all_actions = set()
    for _ in range(50):
        scene = create_random_scene(rng, has_fight)
        for time_s in (0, 1.4, scene.duration_s):
            frame = scene.render_frame(time_s)
            assert len(frame.xyxy) == len(frame.actions)
            assert sum(action in VIOLENT_ACTIONS for action in frame.actions) == 2 * has_fight
            all_actions.update(frame.actions)
    assert all_actions >= VIOLENT_ACTIONS if has_fight else all_actions == CALM_ACTIONS


def test_demo_is_violent_only_during_fight(demo_scene):
    start_s, end_s = DEMO_FIGHT_S
    for time_s in np.arange(0.1, demo_scene.duration_s, 0.5).tolist():
        assert bool(VIOLENT_ACTIONS & set(demo_scene.render_frame(time_s).actions)) == (start_s < time_s < end_s)


def test_demo_joints_move_continuously(demo_scene):
    times_s = np.arange(0, demo_scene.duration_s, 0.01).tolist()
    for figure in demo_scene.figures[:3]:
        joints_m = np.array([compute_joints_m(figure.animation, time_s, figure.scale) for time_s in times_s])
        assert np.abs(np.diff(joints_m, axis=0)).max() < 0.2
