import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.baselines.tubes import (
    compute_dynamic_image,
    compute_rank_coefficients,
    find_motion_regions,
    link_tubes,
    select_moving_groups,
)


@pytest.fixture
def background(create_texture):
    return np.dstack([create_texture(256)[:128, :192] // 2] * 3)


@given(st.integers(2, 30))
def test_rank_coefficients_equal_summed_differences_of_running_means(count):
    means = np.tril(np.ones((count, count))) / np.arange(1, count + 1)[:, None]
    expected = sum(means[later] - means[earlier] for later in range(count) for earlier in range(later))
    assert compute_rank_coefficients(count) == pytest.approx(expected, abs=1e-4)


def test_only_moving_person_forms_tube(background):
    images = [background.copy() for _ in range(20)]
    for index, image in enumerate(images):
        image[40:80, 20 + index : 36 + index] = 255
    bystander_box = [140, 40, 160, 80]
    walker_boxes = {start: [22 + start, 40, 38 + start, 80] for start in range(0, 20, 5)}
    segment_boxes = []
    for start, walker_box in walker_boxes.items():
        regions = find_motion_regions(compute_dynamic_image(images[start : start + 5]))
        segment_boxes.append(select_moving_groups(np.float32([walker_box, bystander_box]), regions))
    (tube,) = link_tubes(segment_boxes)
    assert [box.tolist() for box in tube.values()] == list(walker_boxes.values())


def test_still_segment_has_no_motion_region(background):
    assert find_motion_regions(compute_dynamic_image([background] * 5)).shape == (0, 4)


def test_tube_ends_after_three_missed_segments():
    box = np.float32([[0, 0, 10, 20]])
    no_box = box[:0]
    tubes = link_tubes([box, no_box, no_box, box, no_box, no_box, no_box, box])
    assert [list(tube) for tube in tubes] == [[0, 3], [7]]
