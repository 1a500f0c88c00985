"""CSI cameras and hardware decoding through JetPack's GStreamer.

GStreamer runs as a subprocess, so that a hung driver can be killed. It never receives a URL or a password, and it
never encodes, because requesting an encoder can hang an Orin Nano.
"""

import fcntl
import os
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import av
from av.container import InputContainer

from edge.config.site import SourceSettings
from edge.errors import SourceError
from edge.video.connection import TIMEOUT_S, describe_error
from edge.video.decoder import KEYFRAME_TIMEOUT_S, Decoder, TimestampedFrame
from edge.video.packets import PacketCallback, Remuxer

CSI_MODE = "width=1280,height=720,framerate=30/1"
MIN_HARDWARE_PIXELS = 900_000
"""Below 720p, copying frames out of the hardware decoder costs about as much as decoding them in software."""
_PARSERS = {"h264": "h264parse", "hevc": "h265parse"}
_SINK_ELEMENTS = "nvvidconv ! video/x-raw,format=I420 ! matroskamux streamable=true ! fdsink sync=false"
_ERROR_PREFIXES = (b"ERROR", b"WARNING: erroneous", b"Error")


class HardwareDecodingError(SourceError):
    """The stream arrives, but the hardware decoder outputs no frame."""


@contextmanager
def _launch_pipeline(source_elements: str, stdin: int = subprocess.DEVNULL) -> Iterator[InputContainer]:
    """Run a pipeline that starts with `source_elements`, and yield a container of its raw frames."""
    # The frames need their own pipe, because NVIDIA's elements print to standard output.
    read_fd, write_fd = os.pipe()
    with ExitStack() as stack:
        stack.callback(os.close, read_fd)
        os.set_blocking(read_fd, False)  # FFmpeg's timeouts apply only to a non-blocking pipe.
        with suppress(PermissionError):
            fcntl.fcntl(read_fd, fcntl.F_SETPIPE_SZ, 1 << 20)
        try:
            process = subprocess.Popen(
                ["gst-launch-1.0", "-q", *f"{source_elements} ! {_SINK_ELEMENTS} fd={write_fd}".split()],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[write_fd],
                start_new_session=True,
            )
        except FileNotFoundError:
            raise SourceError("gst-launch-1.0 is missing; this needs a Jetson with gstreamer1.0-tools") from None
        finally:
            os.close(write_fd)
        assert process.stderr is not None
        stderr_lines: deque[bytes] = deque(maxlen=20)
        stderr_reader = threading.Thread(target=stderr_lines.extend, args=(process.stderr,), daemon=True)
        stderr_reader.start()
        try:
            options = {"probesize": "32", "fpsprobesize": "0"}
            with av.open(f"pipe:{read_fd}", "r", "matroska", options, timeout=TIMEOUT_S) as container:
                yield container
            return
        except av.FFmpegError as error:
            problem = describe_error(error)
        finally:
            _terminate_process(process)
            stderr_reader.join(1.0)
            process.stderr.close()
        error_lines = (line.decode(errors="replace") for line in stderr_lines if line.startswith(_ERROR_PREFIXES))
        raise SourceError(f"GStreamer: {next(error_lines, problem).strip()}")


def _terminate_process(process: "subprocess.Popen[bytes]") -> None:
    process.send_signal(signal.SIGINT)  # SIGINT lets the camera daemon close its session.
    with suppress(subprocess.TimeoutExpired):
        process.wait(0.5)
    process.kill()
    process.wait()


def open_csi_camera(sensor_id: int) -> AbstractContextManager[InputContainer]:
    """Open the CSI camera `sensor_id` in `CSI_MODE`, or raise `SourceError`."""
    return _launch_pipeline(f"nvarguscamerasrc sensor-id={sensor_id} ! video/x-raw(memory:NVMM),format=NV12,{CSI_MODE}")


def is_hardware_decodable(stream: av.VideoStream) -> bool:
    """Return whether `stream` is 8-bit H.264 or HEVC that is large enough to gain from hardware decoding."""
    codec = stream.codec_context
    return (
        codec.name in _PARSERS
        and codec.pix_fmt in ("yuv420p", "yuvj420p")
        # GStreamer pads the rows of other widths, and Matroska cannot declare the padding.
        and codec.width % 8 == 0
        and codec.width * codec.height >= MIN_HARDWARE_PIXELS
    )


class HardwareDecoder(Decoder):
    """Pipes the packets through the Jetson's decoder.

    FFmpeg still owns the connection, so authentication, TLS verification, timeouts and clips are as in software.
    """

    def __init__(self, container: InputContainer, settings: SourceSettings) -> None:
        super().__init__(container, is_live=True, settings=settings)
        self._feeder_ready = threading.Event()
        """Set at the first keyframe, or when the feeder thread ends."""
        self._stop_event = threading.Event()
        self._feeder_error: SourceError | None = None

    def _decode_stream(self, on_packet: PacketCallback | None) -> Iterator[TimestampedFrame]:
        read_fd, write_fd = os.pipe()
        feeder = threading.Thread(target=self._feed_packets, args=(write_fd, on_packet), name="feeder", daemon=True)
        feeder.start()
        has_frames = False
        try:
            with os.fdopen(read_fd, "rb") as pipe:
                if not self._feeder_ready.wait(KEYFRAME_TIMEOUT_S):
                    raise SourceError(f"it sent no keyframe in {KEYFRAME_TIMEOUT_S:.0f} s")
                parser = _PARSERS[self.stream.codec_context.name]
                with _launch_pipeline(f"fdsrc ! tsdemux ! {parser} ! nvv4l2decoder", pipe.fileno()) as raw_container:
                    for av_frame in raw_container.decode(video=0):
                        has_frames = True
                        yield av_frame, av_frame.time
        except SourceError as error:
            if has_frames or self._feeder_error or not self._feeder_ready.is_set():
                raise self._feeder_error or error from None
            raise HardwareDecodingError(str(error)) from None
        finally:
            self._stop_event.set()
            feeder.join()  # It reads the container, which the caller closes next.
        if self._feeder_error:
            raise self._feeder_error

    def _feed_packets(self, write_fd: int, on_packet: PacketCallback | None) -> None:
        remuxer = None
        try:
            with av.open(f"pipe:{write_fd}", "w", "mpegts", {"flush_packets": "1"}) as container:
                for packet in self.iter_packets(on_packet):
                    if self._stop_event.is_set():
                        return
                    if remuxer is None and packet.is_keyframe:
                        self._feeder_ready.set()
                        remuxer = Remuxer(container, packet)
                    if remuxer:
                        remuxer.write_packet(packet)
            self._feeder_error = SourceError("the stream ended")
        except av.FFmpegError as error:
            if not isinstance(error, BrokenPipeError):
                self._feeder_error = SourceError(describe_error(error))
        finally:
            os.close(write_fd)
            self._feeder_ready.set()
