from edge.detection.tile_merge import merge_tile_detections
from edge.preprocessing.tiling import TileLayout
from tests.support.factories import make_detections

WIDE_LAYOUT = TileLayout((544, 180), ((0, 0, 320, 180), (224, 0, 544, 180)))
TALL_LAYOUT = TileLayout((320, 384), ((0, 0, 320, 192), (0, 96, 320, 288), (0, 192, 320, 384)))


def merge_boxes(layout, boxes_by_tile, whole_frame_boxes=()):
    """Return the merged boxes in a source of twice the canvas size."""
    whole_frame, *tiles = (
        make_detections(*((box, {"punch": 0.9}) for box in boxes)) for boxes in (whole_frame_boxes, *boxes_by_tile)
    )
    source_wh = (2 * layout.canvas_wh[0], 2 * layout.canvas_wh[1])
    return merge_tile_detections(layout, source_wh, tiles, [whole_frame]).xyxy.tolist()


def test_merge_of_empty_tiles_is_empty():
    assert merge_boxes(WIDE_LAYOUT, [[], []]) == []


def test_merge_gives_one_box_for_a_person_in_the_overlap():
    assert merge_boxes(WIDE_LAYOUT, [[(254, 20, 284, 120)], [(30, 20, 60, 120)]]) == [[508, 40, 568, 240]]


def test_merge_drops_a_cut_box_that_the_adjacent_tile_contains():
    assert merge_boxes(WIDE_LAYOUT, [[(310, 20, 320, 120)], [(86, 20, 126, 120)]]) == [[620, 40, 700, 240]]


def test_merge_keeps_a_cut_box_that_is_longer_than_the_overlap():
    assert merge_boxes(WIDE_LAYOUT, [[(200, 20, 320, 120)], []]) == [[400, 40, 640, 240]]


def test_merge_keeps_a_box_at_the_edge_of_the_frame():
    assert merge_boxes(WIDE_LAYOUT, [[], [(300, 0, 320, 180)]]) == [[1048, 0, 1088, 360]]


def test_merge_takes_a_person_taller_than_a_tile_from_the_whole_frame():
    person = [100, 100, 400, 700]
    assert merge_boxes(TALL_LAYOUT, [[], [(50, 0, 200, 192)], []], [person]) == [person]
