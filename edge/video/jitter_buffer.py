"""Playout of live frames. Without it, all but the last frame of each burst would be dropped as outdated."""

import math
from collections import deque
from typing import NamedTuple

from edge.video.frame import Frame

MIN_STALL_S = 0.15
"""A frame that arrives this much later than its time suggests ends a stall. Two stalls switch pacing on."""
LONG_STALL_S = 0.5
"""One stall of this length switches pacing on."""
STALL_MEMORY_S = 10.0
PLAYOUT_SPEED = 1.25
"""Buffered frames are played faster than real time, so that the delay of one stall does not persist."""
MAX_DELAY_S = 4.0
MAX_BUFFERED_PIXELS = 200_000_000
"""About 300 MB, or 4 s of 1080p at 25 frames a second."""


class BurstPacer:
    """Computes playout delays for one session. They are 0 unless frames have recently arrived in bursts."""

    def __init__(self) -> None:
        self._time_s = -math.inf
        self._arrival_s = 0.0
        self._due_s = 0.0
        self._last_stall_s = -math.inf
        self._paced_until_s = -math.inf

    def compute_delay(self, time_s: float, arrival_s: float) -> float:
        """Return for how long to hold the frame with the time `time_s`, which arrived at the monotonic `arrival_s`."""
        interval_s = time_s - self._time_s
        stall_s = arrival_s - self._arrival_s - interval_s
        if stall_s > MIN_STALL_S:
            if stall_s > LONG_STALL_S or arrival_s - self._last_stall_s < STALL_MEMORY_S:
                self._paced_until_s = arrival_s + STALL_MEMORY_S
            self._last_stall_s = arrival_s
        earliest_s = self._due_s + interval_s / PLAYOUT_SPEED if arrival_s < self._paced_until_s else self._due_s
        self._due_s = min(max(arrival_s, earliest_s), arrival_s + MAX_DELAY_S)
        self._time_s = time_s
        self._arrival_s = arrival_s
        return self._due_s - arrival_s


class BufferedFrame(NamedTuple):
    """An unread frame, which may be read from the monotonic time `due_s`."""

    frame: Frame
    session_index: int
    due_s: float


class JitterBuffer:
    """The unread frames of a live source, of which at most one is due. Not thread-safe."""

    def __init__(self) -> None:
        self.dropped_count = 0
        self.unread_since_s = math.inf
        """Since when a frame has been due without the consumer reading one."""
        self._pending: deque[BufferedFrame] = deque()

    def add_frame(self, frame: Frame, session_index: int, due_s: float) -> None:
        """Append `frame`. If the buffer is full, the newest frames are dropped until the oldest have been read."""
        if self._pending and len(self._pending) * math.prod(frame.size_wh) > MAX_BUFFERED_PIXELS:
            self._pending.pop()
            self.dropped_count += 1
        self._pending.append(BufferedFrame(frame, session_index, due_s))
        self.unread_since_s = min(self.unread_since_s, due_s)

    def drop_overtaken_frames(self, now_s: float) -> None:
        """Drop each frame whose successor is due at `now_s`."""
        while len(self._pending) > 1 and self._pending[1].due_s <= now_s:
            self._pending.popleft()
            self.dropped_count += 1

    def discard_future_frames(self, now_s: float) -> None:
        """Discard the frames that are not due at `now_s`."""
        while self._pending and self._pending[-1].due_s > now_s:
            self._pending.pop()

    def peek_frame(self) -> BufferedFrame | None:
        """Return the oldest frame, or None if there is none."""
        return self._pending[0] if self._pending else None

    def pop_frame(self) -> Frame:
        """Remove and return the oldest frame."""
        frame = self._pending.popleft().frame
        self.unread_since_s = self._pending[0].due_s if self._pending else math.inf
        return frame
