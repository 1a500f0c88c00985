import numpy as np
import pytest

from edge.preprocessing.motion_history import MotionHistory
from tests.support.textures import TEXTURE_WH, draw_patch


@pytest.fixture
def history():
    """A history of two signed steps that holds one image, taken at time 0."""
    motion_history = MotionHistory("signed", 2, TEXTURE_WH[1])
    assert not motion_history.add_image(draw_patch(100), 0, TEXTURE_WH)
    return motion_history


@pytest.mark.parametrize(("shift_px", "interval_s"), [(4, 1 / 12), (8, 1 / 6)])
def test_motion_history_derives_velocity_from_timestamps(history, shift_px, interval_s):
    assert history.add_image(draw_patch(100 + shift_px), interval_s, TEXTURE_WH)
    x_velocity = history.get_planes()[0][0]
    # 48 px/s is a quarter of the frame height per second, which maps to half of the range above 128.
    assert np.median(x_velocity[75:115, 120:150]) == pytest.approx(191.5, abs=4)
    assert np.median(x_velocity[:, 220:]) == 128


def test_motion_history_pads_missing_steps_with_the_still_value(history):
    history.add_image(draw_patch(104), 0.1, TEXTURE_WH)
    _, padding = history.get_planes()
    assert (padding == 128).all()
