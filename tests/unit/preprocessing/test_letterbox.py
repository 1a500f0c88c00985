import av
import cv2
import numpy as np
import pytest

from edge.preprocessing.letterbox import LetterboxedImage
from edge.preprocessing.motion_history import convert_to_gray
from edge.video.frame import Frame, FrameScaler
from tests.support.textures import TEXTURE


def test_letterbox_restores_the_aspect_ratio_of_half_width_video():
    frame = Frame(av.VideoFrame(320, 360, "yuv420p"), 0, pixel_aspect=2)
    assert LetterboxedImage.from_frame(frame, (320, 192), FrameScaler()).content_wh == (320, 180)


@pytest.mark.parametrize(
    ("pixel_format", "color_range"),
    [("yuv420p", 0), ("yuv420p", 1), ("yuv420p", 2), ("yuvj422p", 2), ("yuv420p10le", 1), ("nv12", 1), ("bgr24", 2)],
)
def test_run_time_gray_matches_the_gray_of_training(pixel_format, color_range):
    av_frame = av.VideoFrame.from_ndarray(np.dstack([TEXTURE] * 3), "bgr24").reformat(format=pixel_format)
    av_frame.color_range = color_range
    frame = Frame(av_frame, 0, quarter_turns=1, masks=(((0, 0), (0.5, 0), (0.5, 0.5)),))
    run_time_gray = FrameScaler().to_gray(frame, (96, 160))
    training_gray = convert_to_gray(FrameScaler().to_bgr(frame, (96, 160)))
    assert cv2.absdiff(run_time_gray, training_gray).max() <= 3
    assert run_time_gray[10, 30] == 0
