"""Devices and streams, which yield the newest frame and reconnect indefinitely."""

import atexit
import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from weakref import WeakSet

import av
from av.container import InputContainer

from edge.config.site import DEFAULT_SOURCE_SETTINGS, SourceSettings
from edge.errors import SourceError
from edge.utils.backoff import Backoff
from edge.utils.concurrency import set_batch_scheduling
from edge.video.connection import TIMEOUT_S, Connector, describe_error
from edge.video.decoder import Decoder
from edge.video.frame import Frame
from edge.video.gstreamer import HardwareDecoder, HardwareDecodingError, is_hardware_decodable
from edge.video.jitter_buffer import BurstPacer, JitterBuffer
from edge.video.source import Source, SourceStats

INITIAL_BACKOFF_S = 0.5
MAX_BACKOFF_S = 10.0
MIN_STABLE_SESSION_S = 1.0
"""A session that delivers frames and lasts longer than this resets the backoff."""
CLOSE_TIMEOUT_S = 0.5
LOG_BURST_COUNT = 10
LOG_INTERVAL_S = 600.0
"""After `LOG_BURST_COUNT` lines, a source logs one line per interval, because logging wears out SD cards."""

logger = logging.getLogger(__name__)


class LiveSource(Source):
    """A reader thread decodes continuously. A slow consumer gets the newest frame that is due, and never lags."""

    is_live = True

    def __init__(
        self,
        name: str,
        connect: Connector,
        use_hardware: bool = False,
        settings: SourceSettings = DEFAULT_SOURCE_SETTINGS,
    ) -> None:
        """`connect` is called for each attempt. With `use_hardware`, suitable streams use the Jetson's decoder."""
        super().__init__(name)
        self._connect = connect
        self._use_hardware = use_hardware
        self._settings = settings
        self._reader = threading.Thread(target=self._run_reader, name="source", daemon=True)
        self._stop_time_s = -math.inf
        self._min_timestamp_s = -math.inf

        # Only the reader thread writes these.
        self._frame_count = 0
        self._damaged_count = 0
        self._duration_s = 0.0
        self._last_activity_s = time.monotonic()
        self._log_deadline_s = -math.inf

        self._condition = threading.Condition()
        self._is_online = False
        self._problem = ""
        self._session_index = 0
        self._buffer = JitterBuffer()

    def start(self) -> None:
        """Start the reader thread. Iteration does this itself."""
        self._last_activity_s = time.monotonic()
        self._reader.start()
        _started_sources.add(self)

    def iter_sessions(self) -> Iterator[Iterator[Frame]]:
        self.start()
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._buffer.peek_frame() or self._stop_event.is_set())
                if not (pending := self._buffer.peek_frame()):
                    return
                session_index = pending.session_index
            yield self._iter_session_frames(session_index)

    def get_stats(self) -> SourceStats:
        with self._condition:
            return SourceStats(
                frame_count=self._frame_count,
                dropped_count=self._buffer.dropped_count,
                damaged_count=self._damaged_count,
                duration_s=self._duration_s,
                is_online=self._is_online,
                problem=self._problem,
                disconnect_count=self._session_index,
                stalled_s=max(0.0, time.monotonic() - min(self._last_activity_s, self._buffer.unread_since_s)),
            )

    def skip_until(self, time_s: float) -> None:
        self._min_timestamp_s = time_s

    def stop(self) -> None:
        if not self._stop_event.is_set():
            self._stop_time_s = time.monotonic()
        super().stop()
        with self._condition:
            self._buffer.discard_future_frames(time.monotonic())
            self._condition.notify_all()

    def close(self) -> None:
        super().close()
        if self._reader.is_alive():
            # The reader releases the device at its next frame. If the camera is silent, it is left to time out.
            self._reader.join(max(0, self._stop_time_s + CLOSE_TIMEOUT_S - time.monotonic()))

    def _iter_session_frames(self, session_index: int) -> Iterator[Frame]:
        while True:
            with self._condition:
                self._condition.wait_for(
                    lambda: (
                        self._buffer.peek_frame() or self._session_index != session_index or self._stop_event.is_set()
                    )
                )
                self._buffer.drop_overtaken_frames(time.monotonic())
                pending = self._buffer.peek_frame()
                if not pending or pending.session_index != session_index:
                    return
                if (delay_s := pending.due_s - time.monotonic()) > 0:
                    self._condition.wait(delay_s)
                    continue
                frame = self._buffer.pop_frame()
            yield frame

    def _run_reader(self) -> None:
        set_batch_scheduling()
        backoff = Backoff(INITIAL_BACKOFF_S, MAX_BACKOFF_S)
        while not self._stop_event.is_set():
            start_s = self._last_activity_s = time.monotonic()
            problem = self._run_session()
            was_online = self._is_online
            if self._on_packet:
                self._on_packet(None)
            if (was_online or problem != self._problem) and not self._stop_event.is_set():
                self._log_with_rate_limit(logging.WARNING, f"offline, retrying: {problem}")
            with self._condition:
                self._is_online = False
                self._problem = problem
                self._session_index += 1
                self._condition.notify_all()
            attempt_s = time.monotonic() - start_s
            if was_online and attempt_s > MIN_STABLE_SESSION_S:
                backoff.reset()
            # An attempt that timed out has waited already. Adding the backoff would double the time to recover.
            self._stop_event.wait(backoff.next_delay() - (0 if was_online else attempt_s))

    def _log_with_rate_limit(self, level: int, message: str) -> None:
        now_s = time.monotonic()
        if self._log_deadline_s < now_s + LOG_BURST_COUNT * LOG_INTERVAL_S:
            self._log_deadline_s = max(self._log_deadline_s, now_s) + LOG_INTERVAL_S
            logger.log(level, "%s: %s", self.name, message)

    def _run_session(self) -> str:
        """Connect, read until the connection ends, and return why it ended."""
        try:
            with self._connect() as container:
                self._read_container(container)
        except HardwareDecodingError as error:
            self._use_hardware = False
            return f"hardware decoding failed, so the CPU decodes from now on: {error}"
        except SourceError as error:
            return str(error)
        except av.FFmpegError as error:
            return describe_error(error)
        except Exception as error:  # One malformed stream must not stop the others. The message may contain the URL.
            return f"unexpected {type(error).__name__}"
        return "the stream ended"

    def _read_container(self, container: InputContainer) -> None:
        decoder = Decoder(container, is_live=True, settings=self._settings)
        recording_duration_s = (container.duration or 0) / av.time_base
        description = decoder.stream.codec_context.name
        if self._use_hardware and is_hardware_decodable(decoder.stream) and not recording_duration_s:
            decoder = HardwareDecoder(container, self._settings)
            description += ", decoded in hardware"
        pacer = BurstPacer()
        time_offset_s = self._duration_s
        damaged_offset = self._damaged_count
        first_frame_s = 0.0
        with closing(decoder.iter_frames(self._on_packet)) as frames:
            for frame in frames:
                self._last_activity_s = time.monotonic()
                if not self._is_online:
                    self._is_online = True
                    first_frame_s = self._last_activity_s
                    self._log_with_rate_limit(logging.INFO, "online, {}x{} {}".format(*frame.size_wh, description))
                delay_s = 0.0
                if decoder.arrives_in_real_time:
                    delay_s = pacer.compute_delay(frame.time_s, self._last_activity_s)
                else:  # Recordings and HLS can be read faster than real time.
                    self._stop_event.wait(frame.time_s - (self._last_activity_s - first_frame_s))
                if self._stop_event.is_set():
                    return
                self._duration_s = time_offset_s + frame.time_s
                self._damaged_count = damaged_offset + decoder.damaged_count
                self._frame_count += 1
                if self._duration_s >= self._min_timestamp_s:
                    self._publish_frame(frame, delay_s)
        if recording_duration_s and decoder.get_covered_duration() > recording_duration_s - 1:
            self.stop()  # The whole recording was played. Reconnecting would repeat its events.

    def _publish_frame(self, frame: Frame, delay_s: float) -> None:
        now_s = time.monotonic()
        frame = replace(frame, time_s=self._duration_s, unix_s=time.time() + delay_s, arrived_s=now_s)
        with self._condition:
            if not self._stop_event.is_set():
                self._buffer.add_frame(frame, self._session_index, now_s + delay_s)
                self._buffer.drop_overtaken_frames(now_s)
                self._condition.notify_all()


class PacketSource(LiveSource):
    """A stream that is recorded but not decoded. Call `subscribe_packets`, then `start`."""

    def _read_container(self, container: InputContainer) -> None:
        for _ in Decoder(container, is_live=True).iter_packets(self._on_packet):
            self._last_activity_s = time.monotonic()
            self._is_online = True
            if self._stop_event.is_set():
                return


_started_sources: WeakSet[LiveSource] = WeakSet()


@atexit.register
def _join_readers() -> None:
    """FFmpeg calls into Python to check its timeouts, which crashes the process after the interpreter shuts down."""
    sources = list(_started_sources)
    deadline_s = time.monotonic() + 3 * TIMEOUT_S
    for source in sources:
        source.stop()
    for source in sources:
        source._reader.join(max(0, deadline_s - time.monotonic()))
