from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from edge.core.events import Event
from edge.outputs.reports import FrameReport, SourceFailure
from edge.service.message_queue import MessageQueue, start_consumer
from edge.service.messages import CameraMessage
from tests.support.service import make_camera_status, make_result


def drain_queue(queue):
    queue.close()
    return list(iter(queue.get, None))


def test_full_queue_drops_and_counts_only_droppable_items():
    queue = MessageQueue(capacity=2)
    for item in ("update 1", "update 2", "update 3"):
        queue.put(item, is_droppable=True)
    queue.put("end")
    assert drain_queue(queue) == ["update 1", "update 2", "end"]
    assert queue.dropped_count == 1


def test_get_returns_none_after_timeout():
    assert MessageQueue(capacity=1).get(timeout_s=0.001) is None


@pytest.mark.parametrize("release", [MessageQueue.get, MessageQueue.disable_backpressure])
def test_wait_for_capacity_blocks_until_released(release):
    queue = MessageQueue(capacity=1)
    queue.put("item")
    with ThreadPoolExecutor(1) as executor:
        producer = executor.submit(queue.wait_for_capacity)
        was_blocked = not wait([producer], 0.02).done
        release(queue)
        producer.result(timeout=10)
    assert was_blocked


def test_consumer_handles_items_queued_before_close():
    queue, handled = MessageQueue(capacity=10), []
    future = start_consumer(queue, handled.append, "consumer")
    for item in range(5):
        queue.put(item)
    queue.close()
    future.result(timeout=10)
    assert handled == [0, 1, 2, 3, 4]


def test_consumer_future_holds_handler_exception():
    queue = MessageQueue(capacity=1)
    queue.put("not a number")
    assert isinstance(start_consumer(queue, int, "consumer").exception(timeout=10), ValueError)


@pytest.mark.parametrize("is_live", [True, False])
def test_only_periodic_reports_of_live_cameras_are_droppable(is_live):
    reports = {kind: Event(kind, "id", "gate", 0, None, 1, 1, (0, 0, 1, 1), ()) for kind in ("new", "update", "end")}
    reports |= {"frame": FrameReport.from_result("gate", make_result(0)), "error": SourceFailure("gate", "failed")}
    camera = make_camera_status(is_live=is_live)
    droppable = {kind for kind, report in reports.items() if CameraMessage(camera, report).is_droppable}
    assert droppable == ({"update", "frame"} if is_live else set())
