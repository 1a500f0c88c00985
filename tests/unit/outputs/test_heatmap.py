import numpy as np

from edge.outputs.heatmap import draw_heatmap
from edge.video.frame import Frame


def test_heatmap_colors_only_the_cells_with_a_value():
    heatmap = np.zeros((120, 120), np.float32)
    heatmap[:30, 90:] = 5
    image = draw_heatmap(Frame.from_bgr(np.full((360, 640, 3), 100, np.uint8), 0), heatmap).astype(int)
    _, green, red = image[50, 1200]
    assert red - green > 150
    assert image[600, 100].tolist() == [100] * 3
