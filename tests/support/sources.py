"""Reads from sources without blocking a test indefinitely."""

import threading
from itertools import islice

from tests.support.processes import wait_until


def read_frames(source, frame_count, timeout_s=30):
    """Return the first `frame_count` frames of `source`, or fewer if it ends or `timeout_s` elapses."""
    timer = threading.Timer(timeout_s, source.stop)
    timer.start()
    try:
        return list(islice(source, frame_count))
    finally:
        timer.cancel()


def wait_for_failure(source, attempt_count=1):
    """Start the live `source`, close it after `attempt_count` failed attempts, and return its `SourceStats`."""
    with source:
        source.start()
        wait_until(lambda: source.get_stats().disconnect_count >= attempt_count)
        return source.get_stats()
