from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from edge.preprocessing.tiling import MAX_TILE_COUNT, plan_tiles
from edge.video.frame import Frame, FrameScaler

INPUT_WH = (320, 192)


def make_frame(width, height):
    return Frame.from_bgr(np.full((height, width, 3), 200, np.uint8), 0)


@pytest.mark.parametrize("size_wh", [(360, 360), (352, 288), (640, 480), (640, 360), (720, 360)])
def test_ordinary_aspect_ratio_has_no_tiles(size_wh):
    assert plan_tiles(make_frame(*size_wh), INPUT_WH) is None


@pytest.mark.parametrize(
    ("size_wh", "expected_canvas_wh", "expected_count"), [((1280, 360), (640, 180), 3), ((360, 640), (320, 569), 5)]
)
def test_tiles_keep_the_resolution(size_wh, expected_canvas_wh, expected_count):
    layout = plan_tiles(make_frame(*size_wh), INPUT_WH)
    assert (layout.canvas_wh, len(layout.boxes)) == (expected_canvas_wh, expected_count)


@pytest.mark.parametrize("size_wh", [(780, 360), (1080, 360), (2000, 3), (480, 560), (480, 640), (3, 2000)])
def test_tiles_cover_the_canvas_with_overlap(size_wh):
    layout = plan_tiles(make_frame(*size_wh), INPUT_WH)
    axis = int(layout.is_tall)
    assert len(layout.boxes) <= MAX_TILE_COUNT
    assert (*layout.boxes[0][:2], *layout.boxes[-1][2:]) == (0, 0, *layout.canvas_wh)
    assert all(first[axis + 2] - second[axis] >= 96 for first, second in pairwise(layout.boxes))


def test_tiles_follow_the_display_aspect_ratio():
    assert plan_tiles(replace(make_frame(320, 360), pixel_aspect=2), INPUT_WH) is None
    assert plan_tiles(replace(make_frame(640, 360), quarter_turns=1), INPUT_WH).is_tall


def test_tiles_have_the_privacy_masks_of_the_frame():
    frame = replace(make_frame(1280, 360), masks=(((0.5, 0), (1, 0), (1, 1), (0.5, 1)),))
    tiles = plan_tiles(frame, INPUT_WH).crop_tiles(frame, FrameScaler())
    assert [tile.av_frame.to_ndarray().mean() for tile in tiles] == pytest.approx([200, 100, 0], abs=3)
