"""ValdNet's input: twelve frames, each with its optical flow to a later frame."""

import numpy as np

from edge.baselines.features import FeatureExtractor, Instance, sample_indices
from edge.baselines.windows import Window
from edge.preprocessing.encodings import render_color_wheel
from edge.preprocessing.flow import DisFlow
from edge.preprocessing.letterbox import convert_to_rgb_planes
from edge.preprocessing.motion_history import convert_to_gray

SIDE_PX = 128
FRAME_COUNT = 12


class ValdNetExtractor(FeatureExtractor):
    """The planes are the RGB frames, then the colour-coded flow from each to the frame `interval` frames later."""

    shape = (2 * FRAME_COUNT * 3, SIDE_PX, SIDE_PX)

    def __init__(self, interval: int) -> None:
        self._interval = interval
        self._flow = DisFlow()

    def extract_instances(self, window: Window) -> list[Instance]:
        frame_planes = []
        flow_planes = []
        for index in sample_indices(0, len(window) - 1 - self._interval, FRAME_COUNT):
            earlier = window.resize_image(index, (SIDE_PX, SIDE_PX))
            later = window.resize_image(index + self._interval, (SIDE_PX, SIDE_PX))
            interval_s = window.times_s[index + self._interval] - window.times_s[index]
            # `compute_flow` doubles its vectors for half-resolution images, but these are at full resolution.
            flow = self._flow.compute_flow(convert_to_gray(earlier), convert_to_gray(later)) / 2
            frame_planes.append(convert_to_rgb_planes(earlier))
            flow_planes.append(render_color_wheel(flow / (SIDE_PX * interval_s)).transpose(2, 0, 1))
        return [Instance(np.concatenate([*frame_planes, *flow_planes]))]
