"""Software decoding of an open container into frames, with its packets as a side output."""

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator

import av
from av.container import InputContainer
from av.stream import Disposition

from edge.config.site import DEFAULT_SOURCE_SETTINGS, SourceSettings
from edge.errors import SourceError
from edge.utils.concurrency import get_cpu_count
from edge.video.aspect import resolve_pixel_aspect
from edge.video.continuity import is_motion_continuous
from edge.video.device import is_device, iter_device_packets
from edge.video.frame import MAX_PIXELS, Frame, validate_frame_size
from edge.video.packets import Packet, PacketCallback, PacketConverter
from edge.video.timestamps import TimestampNormalizer, TimestampSample

MIN_THREADED_PIXELS = 1_000_000
KEYFRAME_TIMEOUT_S = 40.0
"""How long a live stream may send packets that decode to no frame. Some cameras send a keyframe only every 30 s."""
_DEFAULT_RATE_HZ = 25
_MAX_LIVE_RATE_HZ = 65
"""FFmpeg derives a higher rate from a burst at the start of a stream."""
_UNTIMED_FORMATS = frozenset({"mpjpeg", "mjpeg", "image2", "h264", "hevc", "vvc", "obu", "av1"})
"""Formats without timestamps, for which FFmpeg generates them at 25 frames a second. So are all `*_pipe` formats."""
_STILL_DISPOSITIONS = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image

TimestampedFrame = tuple[av.VideoFrame, float | None]


def list_video_tracks(container: InputContainer) -> list[av.VideoStream]:
    """Return the video streams of `container`, without cover art and thumbnails. Raises `SourceError` if none."""
    if container.format.name == "tty":  # FFmpeg opens any text file as a terminal recording.
        raise SourceError("not a video, but text")
    streams = [stream for stream in container.streams.video if not stream.disposition & _STILL_DISPOSITIONS]
    if not streams:
        raise SourceError("holds audio only, no video" if container.streams.audio else "holds no video")
    return [stream for stream in streams if stream.frames != 1] or streams[:1]


class Decoder:
    """Decodes one video track of a container. Damaged packets are counted, and decoding continues."""

    def __init__(
        self,
        container: InputContainer,
        is_live: bool = False,
        settings: SourceSettings = DEFAULT_SOURCE_SETTINGS,
        track_index: int = 0,
        read_first_timestamps: Callable[[], Iterable[float]] = tuple,
    ) -> None:
        """`track_index` refers to `list_video_tracks`. `read_first_timestamps` is for `TimestampNormalizer`."""
        tracks = list_video_tracks(container)
        if not 0 <= track_index < len(tracks):
            raise SourceError(f"track_index is {track_index}, but the video tracks are 0 to {len(tracks) - 1}")
        self.stream = tracks[track_index]
        codec = self.stream.codec_context
        if codec is None:
            raise SourceError("its video codec is not supported; convert it to H.264")
        validate_frame_size(codec.width, codec.height)
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        codec.thread_count = 1

        format_name = container.format.name
        self.is_timed = format_name not in _UNTIMED_FORMATS and not format_name.endswith("_pipe")
        self.is_rate_known = self.is_timed or bool(settings.frame_rate or codec.framerate)
        self.arrives_in_real_time = is_live and not (self.is_timed and (container.duration or format_name == "hls"))
        """False for files, and for recordings and HLS behind a URL."""
        rate_hz = float(self.stream.guessed_rate or self.stream.average_rate or _DEFAULT_RATE_HZ)
        if self.arrives_in_real_time and rate_hz > _MAX_LIVE_RATE_HZ:
            rate_hz = _DEFAULT_RATE_HZ
        if settings.frame_rate and not self.is_timed:
            rate_hz = settings.frame_rate
        self.normalizer: TimestampNormalizer[av.VideoFrame] = TimestampNormalizer(
            1 / rate_hz, read_first_timestamps, None if self.arrives_in_real_time else is_motion_continuous
        )
        self.damaged_count = 0
        self.is_last_packet_damaged = False
        self._container = container
        self._is_live = is_live
        self._settings = settings
        self._nominal_interval_s = 1 / rate_hz
        self._max_timestamp_s = -math.inf
        self._converter: PacketConverter | None = None

    def enable_threading(self) -> None:
        """Decode large frames on several cores. This adds a few frames of latency, so use it for files only."""
        codec = self.stream.codec_context
        if codec.width * codec.height >= MIN_THREADED_PIXELS:
            codec.thread_type = "AUTO"
            codec.thread_count = min(4, get_cpu_count())

    def get_covered_duration(self) -> float:
        """Return how much of the declared duration is decoded. Unlike the repaired times, it includes clock jumps."""
        start_s = (self.stream.start_time or 0) * float(self.stream.time_base or 0)
        return max(self.normalizer.duration_s, self._max_timestamp_s - start_s)

    def iter_frames(self, on_packet: PacketCallback | None = None) -> Generator[Frame, None, None]:
        """Yield the decoded frames with normalized timestamps, and pass each encoded packet to `on_packet`."""
        codec = self.stream.codec_context
        tagged_aspect = float(self.stream.sample_aspect_ratio or 0)
        has_container_aspect = tagged_aspect != float(codec.sample_aspect_ratio or 0)
        size_wh = (0, 0)
        for av_frame, time_s in self._iter_timed_frames(on_packet):
            if (av_frame.width, av_frame.height) != size_wh:
                size_wh = (av_frame.width, av_frame.height)
                if not has_container_aspect:
                    # A camera that changes its resolution may change its pixel aspect ratio too.
                    tagged_aspect = float(codec.sample_aspect_ratio or 0)
            quarter_turns = round((av_frame.rotation - self._settings.rotation_degrees) / 90) % 4
            pixel_aspect = resolve_pixel_aspect(size_wh, tagged_aspect, quarter_turns, self._settings.aspect_ratio)
            yield Frame(av_frame, time_s, quarter_turns, pixel_aspect)

    def iter_packets(self, on_packet: PacketCallback | None = None) -> Iterator[Packet]:
        """Yield the encoded packets without decoding them, and pass each to `on_packet`."""
        for av_packet in self._demux_packets():
            yield from self._publish_packet(av_packet, on_packet)

    def _demux_packets(self) -> Iterator["av.Packet[av.VideoStream]"]:
        if is_device(self._container):
            return iter_device_packets(self._container, self.stream)
        return self._container.demux(self.stream)

    def _get_arrival_time(self) -> float | None:
        return time.monotonic() if self.arrives_in_real_time else None

    def _iter_timed_frames(self, on_packet: PacketCallback | None) -> Iterator[tuple[av.VideoFrame, float]]:
        try:
            for av_frame, timestamp_s in self._decode_stream(on_packet):
                validate_frame_size(av_frame.width, av_frame.height)
                arrival_s = self._get_arrival_time()
                if not self.is_timed:
                    timestamp_s = arrival_s
                elif timestamp_s is not None and timestamp_s > self._max_timestamp_s:
                    self._max_timestamp_s = timestamp_s
                yield from self.normalizer.add_sample(
                    TimestampSample(av_frame, timestamp_s, av_frame.key_frame, arrival_s)
                )
        except av.FFmpegError:
            yield from self.normalizer.flush_samples()
            raise
        yield from self.normalizer.flush_samples()

    def _publish_packet(self, av_packet: "av.Packet[av.VideoStream]", on_packet: PacketCallback | None) -> list[Packet]:
        if av_packet.size:
            self._converter = self._converter or PacketConverter(self.stream, self._nominal_interval_s)
            packets = self._converter.convert_packet(av_packet, self.is_timed, self._get_arrival_time())
        else:  # The demuxer ends with an empty packet.
            packets = self._converter.flush_packets() if self._converter else []
        if on_packet:
            for packet in packets:
                on_packet(packet)
        return packets

    def _decode_stream(self, on_packet: PacketCallback | None) -> Iterator[TimestampedFrame]:
        tick_s = float(self.stream.time_base or 0)
        last_frame_s = time.monotonic()
        # AVI stores no presentation times, and those that FFmpeg generates are out of order around B-frames.
        uses_dts = self._container.format.name == "avi"
        for av_packet in self._demux_packets():
            av_frames = self._decode_packet(av_packet)
            if on_packet:
                self._publish_packet(av_packet, on_packet)
            for av_frame in av_frames:
                timestamp = av_frame.dts if uses_dts else av_frame.pts
                yield av_frame, None if timestamp is None else timestamp * tick_s
                last_frame_s = time.monotonic()
            if self._is_live and time.monotonic() - last_frame_s > KEYFRAME_TIMEOUT_S:
                raise SourceError(f"it sends data, but no frame could be decoded in {KEYFRAME_TIMEOUT_S:.0f} s")

    def _decode_packet(self, av_packet: "av.Packet[av.VideoStream]") -> list[av.VideoFrame]:
        try:
            av_frames = av_packet.decode()
            is_damaged = av_packet.is_corrupt or any(av_frame.is_corrupt for av_frame in av_frames)
        except av.FFmpegError:
            av_frames = []
            is_damaged = True
        self.damaged_count += is_damaged
        if av_packet.size or is_damaged:
            self.is_last_packet_damaged = is_damaged
        return av_frames
