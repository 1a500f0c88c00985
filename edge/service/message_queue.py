"""A queue whose producers never block, and a thread that consumes one."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")


class MessageQueue(Generic[Item]):
    """A FIFO queue for many producers and one consumer.

    From `capacity` items on, droppable items are discarded and counted in `dropped_count`.
    Other items are always accepted, so their producer must be infrequent or call `wait_for_capacity`.
    """

    def __init__(self, capacity: int) -> None:
        self.dropped_count = 0
        self._capacity = capacity
        self._items: deque[Item] = deque()
        lock = threading.Lock()
        self._not_empty = threading.Condition(lock)
        self._not_full = threading.Condition(lock)
        self._has_backpressure = True
        self._is_closed = False

    @property
    def is_finished(self) -> bool:
        """Whether the queue is closed and empty."""
        return self._is_closed and not self._items

    def put(self, item: Item, *, is_droppable: bool = False) -> None:
        """Append `item` without blocking."""
        with self._not_empty:
            if is_droppable and len(self._items) >= self._capacity:
                self.dropped_count += 1
                return
            self._items.append(item)
            self._not_empty.notify()

    def get(self, timeout_s: float | None = None) -> Item | None:
        """Remove and return the oldest item. Return None after `timeout_s`, or once the queue `is_finished`."""
        with self._not_empty:
            self._not_empty.wait_for(lambda: self._items or self._is_closed, timeout_s)
            if not self._items:
                return None
            self._not_full.notify_all()
            return self._items.popleft()

    def wait_for_capacity(self) -> None:
        """Block while the queue is full, until `disable_backpressure` is called."""
        with self._not_full:
            self._not_full.wait_for(lambda: len(self._items) < self._capacity or not self._has_backpressure)

    def disable_backpressure(self) -> None:
        """Make every present and future `wait_for_capacity` call return, so that producers can shut down."""
        with self._not_full:
            self._has_backpressure = False
            self._not_full.notify_all()

    def close(self) -> None:
        """Let the consumer finish after the items that are queued."""
        with self._not_empty:
            self._is_closed = True
            self._not_empty.notify()


def start_consumer(queue: MessageQueue[Item], handle_item: Callable[[Item], object], name: str) -> "Future[None]":
    """Call `handle_item` for each item of `queue` on a thread named `name`.

    The thread is a daemon, so a handler that blocks for ever does not prevent exit.
    The returned future completes when the queue is finished, or with the handler's exception.
    """
    future: Future[None] = Future()

    def consume_items() -> None:
        try:
            while (item := queue.get()) is not None:
                handle_item(item)
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(None)

    threading.Thread(target=consume_items, name=name, daemon=True).start()
    return future
