"""Thread pools, thread priorities, prefetching and a bounded queue."""

import os
import queue
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

Item = TypeVar("Item")

_BACKGROUND_NICENESS = 10
_cpu_limit = 0


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    if _cpu_limit:
        return _cpu_limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def set_cpu_limit(cpu_count: int) -> None:
    """Make `get_cpu_count` return `cpu_count`, in a process that is one of several workers. 0 removes the limit."""
    global _cpu_limit
    _cpu_limit = cpu_count


def lower_thread_priority() -> None:
    """Permanently lower the calling thread's priority, so that detection runs first."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _BACKGROUND_NICENESS)


def set_batch_scheduling() -> None:
    """Stop the calling thread from preempting others when it wakes: it would mostly block on their GIL."""
    with suppress(OSError, AttributeError):  # SCHED_BATCH exists only on Linux
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def create_thread_pool(thread_count: int, name: str) -> ThreadPoolExecutor:
    """Return a pool of `thread_count` threads with batch scheduling, whose names start with `name`."""
    return ThreadPoolExecutor(thread_count, name, initializer=set_batch_scheduling)


@contextmanager
def prefetch_items(items: Iterable[Item], depth: int) -> Iterator[Iterator[Item]]:
    """Yield an iterator over `items`, which another thread reads up to `depth` items in advance.

    Exceptions reach the consumer in order, and the thread stops when the block exits. No item may be None.
    """
    pool = create_thread_pool(1, "prefetch")
    upstream = iter(items)

    def iter_prefetched() -> Iterator[Item]:
        pending = deque(pool.submit(next, upstream, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, upstream, None))
            yield item

    try:
        yield iter_prefetched()
    finally:
        pool.shutdown(cancel_futures=True)


class BoundedQueue(queue.Queue[Item]):
    """A queue of at most `maxsize` items whose producers need never block."""

    def __init__(self, maxsize: int) -> None:
        if maxsize < 1:
            raise ValueError(f"maxsize is {maxsize}; expected at least 1")
        super().__init__(maxsize)
        self.dropped_count = 0

    def offer(self, item: Item) -> bool:
        """Enqueue `item` and return True. If the queue is full, increment `dropped_count` and return False."""
        try:
            self.put_nowait(item)
        except queue.Full:
            with self.mutex:
                self.dropped_count += 1
            return False
        return True
