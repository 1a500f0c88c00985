import pytest

from edge.utils.concurrency import BoundedQueue, prefetch_items


def test_bounded_queue_drops_new_items_when_full():
    queue = BoundedQueue(2)
    assert [queue.offer(item) for item in "abcd"] == [True, True, False, False]
    assert queue.dropped_count == 2
    assert [queue.get_nowait(), queue.get_nowait()] == ["a", "b"]


def test_bounded_queue_rejects_unbounded_size():
    with pytest.raises(ValueError, match="maxsize is 0"):
        BoundedQueue(0)


def test_prefetch_items_raises_producer_error_after_earlier_items():
    def generate_items():
        yield from range(3)
        raise OSError("read failed")

    with prefetch_items(generate_items(), depth=8) as items:
        assert [next(items) for _ in range(3)] == [0, 1, 2]
        with pytest.raises(OSError, match="read failed"):
            next(items)


def test_prefetch_items_reads_at_most_depth_in_advance():
    upstream = iter(range(100))
    with prefetch_items(upstream, depth=2) as items:
        assert next(items) == 0
    assert next(upstream) <= 3
