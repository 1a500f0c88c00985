import pytest

from edge.video.packet_buffer import MAX_BUFFER_BYTES, PacketBuffer
from edge.video.packets import Packet, PacketFormat

RATE_HZ = 25
DATA = bytes(100_000)


def add_packets(buffer, indices, keyframe_interval=25, codec="h264"):
    packet_format = PacketFormat(codec, (640, 360), None, None)
    for index in indices:
        buffer.add_packet(Packet(packet_format, DATA, index / RATE_HZ, 0, index % keyframe_interval == 0))


@pytest.fixture
def buffer():
    return PacketBuffer(pre_roll_s=6)


@pytest.mark.parametrize("keyframe_interval", [1, 50])
def test_subscription_starts_at_a_keyframe_before_the_pre_roll(buffer, keyframe_interval):
    add_packets(buffer, range(5000), keyframe_interval)
    subscription = buffer.subscribe()
    buffer.add_packet(None)
    first, *_, last = subscription
    assert first.is_keyframe
    assert 6 <= last.time_s - first.time_s == subscription.lead_s <= 8


def test_buffer_evicts_a_gop_over_the_size_limit(buffer):
    add_packets(buffer, range(MAX_BUFFER_BYTES // len(DATA) + 1), keyframe_interval=10**9)
    assert buffer.subscribe() is None


def test_buffer_is_cleared_at_the_end_of_a_session(buffer):
    add_packets(buffer, range(50))
    buffer.add_packet(None)
    assert buffer.subscribe() is None


def test_buffer_decimates_intra_only_streams(buffer):
    add_packets(buffer, range(100), codec="mjpeg")
    subscription = buffer.subscribe()
    buffer.add_packet(None)
    assert len(list(subscription)) == 50


def test_subscription_ends_after_the_post_roll(buffer):
    add_packets(buffer, range(26))
    subscription = buffer.subscribe()
    buffer.end_subscription(subscription, after_s=2)
    add_packets(buffer, range(26, 200))
    assert list(subscription)[-1].time_s == 3


def test_cancelled_subscription_receives_no_more_packets(buffer):
    add_packets(buffer, range(10))
    subscription = buffer.subscribe()
    subscription.cancel()
    add_packets(buffer, range(10, 20))
    assert len(list(subscription)) == 10


def test_unread_subscription_ends_at_the_size_limit(buffer):
    add_packets(buffer, range(1))
    subscription = buffer.subscribe()
    add_packets(buffer, range(1, 5000))
    assert len(list(subscription)) * len(DATA) == 2 * MAX_BUFFER_BYTES
