from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest

from edge.video.clip import write_clip
from edge.video.file import FileSource

FRAME_COUNT = 40
LEFT_HALF = ((0, 0), (0.5, 0), (0.5, 1), (0, 1))
CODEC_OPTIONS = {
    "libx264": {"g": "10", "bf": "2"},
    "libx265": {"x265-params": "log-level=none:keyint=10:open-gop=0:pools=none"},
    "mpeg4": {"g": "1", "qmax": "2"},
}


def get_level(index):
    return 40 + 5 * index


def get_frame_indices(levels):
    """Invert `get_level`. Each color conversion shifts all levels by a few steps."""
    shift = np.median(levels - get_level(np.arange(len(levels))))
    return np.round((levels - shift - get_level(0)) / 5).tolist()


@pytest.fixture(scope="module", params=CODEC_OPTIONS)
def recording(request, tmp_path_factory):
    """The packets and a frame of a video whose brightness encodes the frame index. The packets start at 100 s."""
    path = tmp_path_factory.mktemp("recording") / "source.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(request.param, 10, CODEC_OPTIONS[request.param])
        stream.codec_context.width = 128
        stream.codec_context.height = 64
        for index in range(FRAME_COUNT):
            frame = av.VideoFrame.from_ndarray(np.full((64, 128, 3), get_level(index), np.uint8), "bgr24")
            frame.pts = index
            frame.time_base = Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    packets = []
    with FileSource(path) as source:
        source.subscribe_packets(packets.append)
        frames = list(source)
    return [replace(packet, time_s=packet.time_s + 100) for packet in packets if packet], frames[0]


def read_clip(path):
    """Return each frame's time, and the brightness of its left and right quarters."""
    with av.open(str(path)) as container:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    return np.array([(time_s, image[:, :32].mean(), image[:, -32:].mean()) for time_s, image in frames]).T


def write_clip_with_mask(path, recording, masked_indices):
    """Write the clip while the camera has a mask only during the packets `masked_indices`."""
    packets, frame = recording
    masks = []

    def iter_packets():
        for index, packet in enumerate(packets):
            masks[:] = [LEFT_HALF] if index in masked_indices else []
            yield packet

    write_clip(path, iter_packets(), frame, lambda: tuple(masks))
    return read_clip(path)


def test_clip_without_masks_is_remuxed_if_self_contained(recording, tmp_path):
    packets, frame = recording
    write_clip(tmp_path / "clip.mp4", packets, frame)
    _, left_levels, _ = read_clip(tmp_path / "clip.mp4")
    assert get_frame_indices(left_levels) == list(range(FRAME_COUNT))
    with av.open(str(tmp_path / "clip.mp4")) as container:
        codec = container.streams.video[0].codec_context.name
    assert codec == ("h264" if packets[0].format.codec == "mpeg4" else packets[0].format.codec)


@pytest.mark.parametrize("first_index", [0, 1, 15, FRAME_COUNT - 1])
def test_mask_added_during_a_clip_covers_the_remaining_frames(recording, first_index, tmp_path):
    _, left_levels, _ = write_clip_with_mask(tmp_path / "clip.mp4", recording, range(first_index, FRAME_COUNT))
    assert left_levels[first_index:].max() < 10


def test_mask_added_during_a_clip_loses_no_frames(recording, tmp_path):
    times_s, _, right_levels = write_clip_with_mask(tmp_path / "clip.mp4", recording, range(15, FRAME_COUNT))
    assert get_frame_indices(right_levels) == list(range(FRAME_COUNT))
    assert np.diff(times_s) == pytest.approx(0.1, abs=0.002)
    assert list(tmp_path.iterdir()) == [tmp_path / "clip.mp4"]


def test_mask_removed_during_a_clip_stays_applied(recording, tmp_path):
    _, left_levels, _ = write_clip_with_mask(tmp_path / "clip.mp4", recording, range(15, 20))
    assert left_levels[15:].max() < 10


def test_clip_without_packets_creates_no_file(recording, tmp_path):
    write_clip(tmp_path / "clip.mp4", [], recording[1])
    assert not list(tmp_path.iterdir())
