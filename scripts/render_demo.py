#!/usr/bin/env python3
"""Renders the clip that `edge-run --demo` analyses."""

from contextlib import closing

from edge.training.synthetic.demo import create_demo_scene
from edge.utils.filesystem import DEMO_CLIP
from edge.video.writer import VideoWriter

RATE_HZ = 25

if __name__ == "__main__":
    scene = create_demo_scene()
    with closing(VideoWriter(DEMO_CLIP, scene.camera.size_wh, RATE_HZ, crf=24)) as writer:
        for frame_index in range(round(scene.duration_s * RATE_HZ)):
            time_s = frame_index / RATE_HZ
            writer.write_image(scene.render_frame(time_s).image_bgr, time_s)
