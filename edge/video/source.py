"""The interface that files, devices and streams share."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar, TypeVar

from edge.video.frame import Frame
from edge.video.packets import PacketCallback

SourceT = TypeVar("SourceT", bound="Source")


@dataclass(frozen=True)
class SourceStats:
    """A snapshot of a source's counters and connection state."""

    frame_count: int = 0
    """Decoded frames, including those that were dropped or skipped."""
    dropped_count: int = 0
    """Live frames that a newer frame replaced before the consumer read them."""
    damaged_count: int = 0
    duration_s: float = 0.0
    """Duration of the video decoded so far."""
    is_truncated: bool = False
    """Whether a file ended before its declared duration, or with a damaged packet."""
    is_online: bool = False
    problem: str = ""
    """Why the latest connection attempt ended. It never contains credentials."""
    disconnect_count: int = 0
    """Connection attempts that have ended, including those that failed."""
    stalled_s: float = 0.0
    """Time for which a live source's reader has made no progress, or its consumer has left a frame unread."""


class Source(ABC):
    """A sequence of frames that can be iterated once. Close it, or use it as a context manager."""

    is_live: ClassVar[bool]

    def __init__(self, name: str) -> None:
        self._name = name
        self._on_packet: PacketCallback | None = None
        self._stop_event = threading.Event()

    @property
    def name(self) -> str:
        """The name for logs and events. It never contains credentials."""
        return self._name

    @property
    def declared_duration_s(self) -> float | None:
        """The duration according to the container's header, or None if it is unknown."""
        return None

    def __iter__(self) -> Iterator[Frame]:
        return chain.from_iterable(self.iter_sessions())

    @abstractmethod
    def iter_sessions(self) -> Iterator[Iterator[Frame]]:
        """Yield an iterator over the frames of each connection. A file has one session."""

    @abstractmethod
    def get_stats(self) -> SourceStats:
        """Return the current counters and connection state. Thread-safe."""

    @abstractmethod
    def skip_until(self, time_s: float) -> None:
        """Allow a live source to discard frames before `time_s`, so that they do not wake the consumer.

        A file ignores this and yields every frame. Thread-safe.
        """

    def subscribe_packets(self, on_packet: PacketCallback) -> None:
        """Have `on_packet` receive the encoded packets. Call this at most once, before the first frame is read."""
        self._on_packet = on_packet

    def get_progress(self, time_s: float) -> float:
        """Return `time_s` as a ratio of the declared duration, from 0 to 1, or 0 if the duration is unknown."""
        duration_s = self.declared_duration_s
        return min(time_s / duration_s, 1) if duration_s else 0.0

    def stop(self) -> None:
        """Make the iteration end at the next frame. Thread-safe."""
        self._stop_event.set()

    def close(self) -> None:
        """Stop the source, and release its file, device or connection."""
        self.stop()

    def __enter__(self: SourceT) -> SourceT:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()
