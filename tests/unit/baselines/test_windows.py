import numpy as np

from edge.baselines.windows import iter_windows
from edge.video.frame import Frame


def create_frames(indices, side_px=8):
    return [Frame.from_bgr(np.zeros((side_px, side_px, 3), np.uint8), index / 10) for index in indices]


def test_windows_partition_frames_between_gaps():
    windows = iter_windows(create_frames([*range(100), *range(200, 203), *range(300, 350)]))
    assert [(window.times_s[0], len(window)) for window in windows] == [(0, 30), (3, 30), (6, 40), (30, 50)]


def test_window_ends_at_resolution_change():
    windows = iter_windows(create_frames(range(10)) + create_frames(range(10, 15), side_px=16))
    assert [(window.source_wh, len(window)) for window in windows] == [((8, 8), 10), ((16, 16), 5)]
