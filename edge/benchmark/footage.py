"""Creates the benchmark's input: clips concatenated into one H.264 file."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from edge.core.types import Size, UInt8Array
from edge.errors import add_path_to_errors
from edge.preprocessing.letterbox import LetterboxedImage
from edge.video.connection import open_repeated_file
from edge.video.decoder import Decoder
from edge.video.file import FileSource
from edge.video.frame import FrameScaler
from edge.video.writer import PacketWriter, VideoWriter

FRAME_SIZE_WH = (640, 360)
SCAN_FRAME_SIZE_WH = (1280, 720)
ANALYSIS_RATE_HZ = 10
"""At this frame rate, every frame is analysed."""
CAMERA_RATE_HZ = 25
STILL_PERIOD_S = 20
NOISE_AMPLITUDE = 3


def concatenate_clips(
    clip_paths: Sequence[Path],
    duration_s: int,
    output_path: Path,
    size_wh: Size = FRAME_SIZE_WH,
    rate_hz: int = ANALYSIS_RATE_HZ,
    still_ratio: float = 0,
) -> None:
    """Write `duration_s` of video to `output_path`, repeating `clip_paths` as needed.

    For `still_ratio` of every `STILL_PERIOD_S`, the image is held and only simulated sensor noise changes.
    """
    images = _iter_images(clip_paths, size_wh, rate_hz)
    rng = np.random.default_rng(0)
    with closing(VideoWriter(output_path, size_wh, rate_hz)) as writer:
        for index in range(duration_s * rate_hz):
            time_s = index / rate_hz
            if time_s % STILL_PERIOD_S <= (1 - still_ratio) * STILL_PERIOD_S:
                image = next(images)
                writer.write_image(image, time_s)
            else:
                noise = rng.integers(0, 2 * NOISE_AMPLITUDE + 1, image.shape, np.uint8)
                writer.write_image(cast(UInt8Array, cv2.addWeighted(image, 1, noise, 1, -NOISE_AMPLITUDE)), time_s)


def repeat_clip(clip_path: Path, duration_s: int, repeat_count: int, output_path: Path) -> None:
    """Write `repeat_count` copies of a clip that lasts `duration_s` to `output_path`, without re-encoding."""
    with open_repeated_file(clip_path, duration_s, output_path.with_suffix(".txt"), repeat_count) as container:
        packets = Decoder(container).iter_packets()
        first_packet = next(packets)
        with closing(PacketWriter(output_path, first_packet)) as writer:
            writer.write_packet(first_packet)
            for packet in packets:
                writer.write_packet(packet)


def _iter_images(clip_paths: Sequence[Path], size_wh: Size, rate_hz: int) -> Iterator[UInt8Array]:
    """Resample each clip to `rate_hz` by dropping or repeating frames, so that it plays at its original speed."""
    for clip_path in cycle(clip_paths):
        image_count = 0
        scaler = FrameScaler()
        with add_path_to_errors(clip_path), FileSource(clip_path) as source:
            for frame in source:
                # The 0.15 of an interval tolerates timestamp jitter.
                due_count = int(frame.time_s * rate_hz + 1.15) - image_count
                if due_count > 0:
                    image_count += due_count
                    image = LetterboxedImage.from_frame(frame, size_wh, scaler).image_bgr
                    yield from [image] * min(due_count, rate_hz)
