"""Equations 3 and 4 of the paper, against values computed by hand."""

import numpy as np

from edge.preprocessing.encodings import compute_silhouette, render_color_wheel, smooth_image


def test_smooth_image_applies_the_binomial_kernel():
    impulse = np.zeros((7, 7), np.uint8)
    impulse[3, 3] = 160
    assert smooth_image(impulse)[2:5, 2:5].tolist() == [[10, 20, 10], [20, 40, 20], [10, 20, 10]]


def test_silhouette_is_flow_times_inverted_difference():
    flow_rgb = np.array([[[255, 100, 0], [255, 255, 255], [50, 150, 250], [9, 9, 9]]], np.uint8)
    earlier = np.array([[100, 7, 204, 0]], np.uint8)
    later = np.array([[151, 7, 102, 255]], np.uint8)
    # The differences 51, 0, 102 and 255 give the factors 4/5, 1, 3/5 and 0.
    expected = [[[204, 80, 0], [255, 255, 255], [30, 90, 150], [0, 0, 0]]]
    assert compute_silhouette(flow_rgb, earlier, later).tolist() == expected


def test_color_wheel_maps_velocity_on_a_fixed_scale():
    velocity = np.array([[[0, 0], [0.5, 0], [-5, 0], [0.1, 0]]], np.float32)
    assert render_color_wheel(velocity).tolist() == [[[255, 255, 255], [255, 0, 0], [0, 255, 255], [255, 204, 204]]]


def test_color_wheel_keeps_noise_white():
    assert render_color_wheel(np.full((4, 4, 2), 1e-3, np.float32)).min() >= 254
