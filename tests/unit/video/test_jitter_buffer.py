import av
import numpy as np
import pytest

from edge.video import jitter_buffer
from edge.video.frame import Frame
from edge.video.jitter_buffer import BurstPacer, JitterBuffer

TIMES_S = np.arange(500) / 25


def compute_delays(arrivals_s):
    return np.array(list(map(BurstPacer().compute_delay, TIMES_S, arrivals_s)))


def fill_buffer(due_times_s):
    buffer = JitterBuffer()
    for due_s in due_times_s:
        buffer.add_frame(Frame(av.VideoFrame(10, 10, "gray"), due_s), 0, due_s)
    return buffer


def test_pacer_does_not_delay_a_stream_with_ordinary_jitter():
    assert not compute_delays(np.maximum.accumulate(TIMES_S + np.random.default_rng(0).uniform(0, 0.1, 500))).any()


@pytest.mark.parametrize("period_s", [0.32, 1, 3])
def test_pacer_spreads_bursts(period_s):
    arrivals_s = TIMES_S // period_s * period_s
    delays_s = compute_delays(arrivals_s)
    assert np.diff(arrivals_s + delays_s)[100:].min() > 0.03
    assert delays_s.max() < period_s


def test_pacer_recovers_the_delay_of_one_stall():
    assert not compute_delays(np.where((TIMES_S > 2) & (TIMES_S < 3), 3, TIMES_S))[200:].any()


def test_buffer_keeps_the_newest_due_frame_and_later_ones():
    buffer = fill_buffer([1, 2, 3])
    buffer.drop_overtaken_frames(2.5)
    assert (buffer.dropped_count, buffer.pop_frame().time_s, buffer.unread_since_s) == (1, 2, 3)


def test_buffer_limits_its_pixels(monkeypatch):
    monkeypatch.setattr(jitter_buffer, "MAX_BUFFERED_PIXELS", 450)
    assert fill_buffer(range(20)).dropped_count == 15
