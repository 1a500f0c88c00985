"""Video files, which yield every frame in order."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from edge.config.site import DEFAULT_SOURCE_SETTINGS, SourceSettings
from edge.errors import SourceError
from edge.video.connection import open_file
from edge.video.decoder import Decoder, list_video_tracks
from edge.video.directory import walk_directory
from edge.video.frame import Frame
from edge.video.source import Source, SourceStats
from edge.video.timestamps import HISTORY_COUNT

_SUFFIXES = (
    ".264 .265 .3gp .asf .avi .dav .flv .h264 .h265 .hevc .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg .mpg "
    ".mts .mxf .ogv .ts .vob .webm .wmv .y4m"
)
VIDEO_SUFFIXES = frozenset(_SUFFIXES.split())
UNINDEXED_SEEK_MARGIN_S = 12.0
"""Without an index, a seek may land between keyframes, and decoding then starts at the next one."""


class UnknownFrameRateError(SourceError):
    """A raw stream has neither timestamps nor a declared frame rate."""


def list_videos(directory: Path) -> list[Path]:
    """Return the video files at any depth under `directory`, sorted by path, except hidden and special ones."""
    return sorted(
        entry.path
        for entry in walk_directory(directory)
        if entry.path.suffix.lower() in VIDEO_SUFFIXES and not entry.skip_reason
    )


def expand_video_paths(paths: Iterable[Path]) -> list[Path]:
    """Return `paths` with each directory replaced by its videos, without duplicates."""
    videos = {video.resolve(): video for path in paths for video in (list_videos(path) if path.is_dir() else [path])}
    if not videos:
        raise SourceError("the given directories hold no video files")
    return list(videos.values())


def count_video_tracks(path: Path) -> int:
    """Return the number of video tracks of `path`, or 1 if it is a pipe or unreadable, which opening it reports."""
    with suppress(SourceError, OSError):
        if path.is_file():
            with open_file(path) as container:
                return len(list_video_tracks(container))
    return 1


def format_track_name(name: str, track_index: int) -> str:
    """Return the name in reports of the video track `track_index` of the file `name`."""
    return f"{name} (track {track_index + 1})" if track_index else name


class FileSource(Source):
    """One video track of a file. Times are seconds from its first frame. A truncated file is read as far as it goes."""

    is_live = False

    def __init__(
        self,
        path: str | os.PathLike[str],
        name: str | None = None,
        settings: SourceSettings = DEFAULT_SOURCE_SETTINGS,
        track_index: int = 0,
    ) -> None:
        """Open the video track `track_index` of `path`, or raise `SourceError`. `name` defaults to `path`."""
        super().__init__(format_track_name(name or os.fspath(path), track_index))
        self._container = open_file(Path(path))
        try:
            read_first_timestamps = partial(_read_first_timestamps, Path(path), track_index)
            self._decoder = Decoder(self._container, False, settings, track_index, read_first_timestamps)
        except SourceError:
            self._container.close()
            raise
        self._decoder.enable_threading()
        self.track_count = len(list_video_tracks(self._container))
        self._declared_duration_s = (
            _read_declared_duration(self._container, self._decoder.stream) if self._decoder.is_timed else None
        )
        self._frame_count = 0
        self._damaged_count = 0
        self._duration_s = 0.0
        self._is_truncated = False

    @property
    def declared_duration_s(self) -> float | None:
        return self._declared_duration_s

    def seek(self, time_s: float) -> None:
        """Start at a keyframe before `time_s`, if the container can find one. Call this before the first frame."""
        if not self._decoder.is_timed:
            return
        stream = self._decoder.stream
        normalizer = self._decoder.normalizer
        is_indexed = self._container.format.name.startswith(("mov", "matroska", "avi"))
        try:
            with closing(self._decoder.iter_frames()) as frames:
                next(frames, None)  # The first frame sets the time origin.
            timestamp_s = (normalizer.origin_s or 0) + time_s - (0 if is_indexed else UNINDEXED_SEEK_MARGIN_S)
            self._container.seek(int(timestamp_s / float(stream.time_base or 1)), stream=stream)
            normalizer.restart()
        except av.FFmpegError:
            raise SourceError(f"cannot seek to {time_s:.1f} s") from None

    def iter_sessions(self) -> Iterator[Iterator[Frame]]:
        yield self._iter_frames()

    def get_stats(self) -> SourceStats:
        return SourceStats(
            frame_count=self._frame_count,
            damaged_count=self._damaged_count,
            duration_s=self._duration_s,
            is_truncated=self._is_truncated,
            is_online=True,
        )

    def skip_until(self, time_s: float) -> None:
        """Do nothing: a file yields every frame."""

    def close(self) -> None:
        super().close()
        self._container.close()

    def _iter_frames(self) -> Iterator[Frame]:
        decoder = self._decoder
        try:
            for frame in decoder.iter_frames(self._on_packet):
                if self._stop_event.is_set():
                    return
                if self._frame_count and not decoder.is_rate_known:
                    raise UnknownFrameRateError(
                        "a raw stream without timing; give its frames a second with --frame-rate, or with the "
                        "camera's frame_rate"
                    )
                self._frame_count += 1
                self._damaged_count = decoder.damaged_count
                self._duration_s = decoder.normalizer.duration_s
                yield frame
        except av.FFmpegError:
            self._is_truncated = True
        finally:
            if self._on_packet:
                self._on_packet(None)
        if self._frame_count == 0:
            raise SourceError("no frame could be decoded")
        if self._frame_count == 1:
            raise SourceError("holds a single picture, not a video")
        self._is_truncated |= decoder.is_last_packet_damaged or self._has_ended_early()

    def _has_ended_early(self) -> bool:
        if self._container.format.flags & av.format.Flags.ts_discont.value:
            return False  # These formats declare no duration. FFmpeg derives it from the last timestamp.
        missing_s = (self._declared_duration_s or 0.0) - self._decoder.get_covered_duration()
        return missing_s > max(0.5, 3 * self._decoder.normalizer.frame_interval_s)


def _read_first_timestamps(path: Path, track_index: int) -> list[float]:
    """Return the first `HISTORY_COUNT` decoding timestamps, without decoding. A pipe cannot be read twice."""
    timestamps_s = []
    with suppress(SourceError, av.FFmpegError):
        if path.is_file():
            with open_file(path) as container:
                stream = list_video_tracks(container)[track_index]
                for av_packet in islice(container.demux(stream), HISTORY_COUNT):
                    if av_packet.dts is not None:
                        timestamps_s.append(av_packet.dts * float(stream.time_base or 0))
    return timestamps_s


def _read_declared_duration(container: InputContainer, stream: av.VideoStream) -> float | None:
    """Return the duration of `stream` in seconds. The container's own duration includes the audio."""
    if container.format.name == "avi" and stream.time_base:
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if container.duration and len(container.streams) == 1:
        return (container.duration - (container.start_time or 0)) / av.time_base
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))  # Matroska
    except (KeyError, ValueError):
        return None
    return hours * 3600 + minutes * 60 + seconds - (container.start_time or 0) / av.time_base
