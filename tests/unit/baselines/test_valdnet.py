import cv2
import numpy as np
import pytest

from edge.baselines.valdnet import ValdNetExtractor
from edge.baselines.windows import Window
from edge.preprocessing.encodings import render_color_wheel


@pytest.mark.parametrize("interval", [1, 2, 3])
def test_extractor_pairs_each_frame_with_its_flow(create_texture, interval):
    texture = cv2.GaussianBlur(create_texture(256), (0, 0), 1.5)
    images = [np.dstack([texture[:128, 60 - index : 188 - index]] * 3) for index in range(12 + interval)]
    window = Window(images, [index / 25 for index in range(len(images))], (128, 128))
    (instance,) = ValdNetExtractor(interval).extract_instances(window)
    frame_planes, flow_planes = instance.planes.reshape(2, 12, 3, 128, 128)
    expected_flow_rgb = render_color_wheel(np.float32([[[25 / 128, 0]]]))[0, 0]
    assert np.array_equal(frame_planes[:, 0], np.array(images)[:12, ..., 0])
    assert np.median(flow_planes, axis=(0, 2, 3)) == pytest.approx(expected_flow_rgb, abs=6)
