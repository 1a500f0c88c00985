import numpy as np
import pytest

from edge.core.geometry import apply_privacy_masks, compute_iou, compute_zone_mask

SCREEN = ((0.4, 0.1), (0.6, 0.1), (0.6, 0.6), (0.4, 0.6))
# In a frame of 100 x 100: a person on the screen, one standing in front of it, and one beside it.
PEOPLE = np.array([(45, 20, 55, 60), (45, 10, 55, 90), (0, 10, 10, 90)], np.float32)


def test_zone_mask_keeps_person_in_front_of_ignored_area():
    assert compute_zone_mask(PEOPLE, (100, 100), zones=(), ignore=(SCREEN,)).tolist() == [False, True, True]


def test_zone_mask_keeps_person_whose_center_is_in_zone():
    assert compute_zone_mask(PEOPLE * 3, (300, 300), zones=(SCREEN,), ignore=()).tolist() == [True, True, False]


def test_iou_matches_known_overlaps():
    others = np.array([(0, 0, 10, 10), (5, 0, 15, 10), (20, 20, 30, 30), (3, 3, 3, 3)], np.float32)
    assert compute_iou(others[:1], others)[0] == pytest.approx([1, 1 / 3, 0, 0])


def test_privacy_mask_covers_polygon_with_border():
    image = np.full((100, 100, 3), 255, np.uint8)
    masked = apply_privacy_masks(image, [SCREEN])
    assert not masked[10:61, 39:62].any()
    assert masked[:, :37].all()
    assert image.all()
