import numpy as np
import pytest

from edge.detection.tracker import FlowTracker, propagate_boxes
from edge.models.bundle import Bundle
from edge.preprocessing.motion_history import MotionStep
from edge.video.frame import Frame
from tests.support.factories import make_detections

SOURCE_WH = (640, 360)
FRAME = Frame.from_bgr(np.zeros((360, 640, 3), np.uint8), 0)
MOVING_BOX = [40, 80, 120, 240]
MOVED_BOX = [48, 76, 128, 236]


@pytest.fixture
def step():
    """A step in which only `MOVING_BOX` moves."""
    velocity = np.zeros((96, 160, 2), np.float32)
    velocity[20:60, 10:30] = 0.25, -0.125
    return MotionStep(velocity, None, None, (320, 180), velocity_to_px=16)


@pytest.fixture
def tracker():
    """A tracker after a frame on which both detectors found `MOVING_BOX`."""
    flow_tracker = FlowTracker(Bundle.open("rt").manifest.violent_class_mask)
    detections = make_detections((MOVING_BOX, {"walk": 0.5, "punch": 0.5}))
    flow_tracker.update_boxes(FRAME, None, detections, detections)
    return flow_tracker


def test_propagate_boxes_moves_each_box_by_its_own_flow(step):
    detections = make_detections((MOVING_BOX, {"run": 1}), ((400, 80, 480, 240), {"idle": 1}))
    assert propagate_boxes(detections, step, SOURCE_WH).xyxy.tolist() == [MOVED_BOX, [400, 80, 480, 240]]


def test_propagate_boxes_keeps_an_empty_box_at_the_frame_border(step):
    detections = make_detections(((640, 80, 640, 240), {"run": 1}))
    assert propagate_boxes(detections, step, SOURCE_WH).xyxy.tolist() == detections.xyxy.tolist()


def test_tracker_moves_the_boxes_of_skipped_detectors(tracker, step):
    outputs = tracker.update_boxes(FRAME, step, None, None)
    assert outputs.spatial.xyxy.tolist() == outputs.temporal.xyxy.tolist() == [MOVED_BOX]


def test_tracker_decays_only_violent_spatial_scores(tracker, step):
    outputs = tracker.update_boxes(FRAME, step, None, None)
    assert outputs.spatial.scores == pytest.approx(make_detections((MOVED_BOX, {"walk": 0.5, "punch": 0.35})).scores)
    assert outputs.temporal.scores.sum() == 1


def test_tracker_keeps_only_spatial_boxes_in_a_still_scene(tracker):
    outputs = tracker.update_boxes(FRAME, None, None, None)
    assert (outputs.spatial.xyxy.tolist(), len(outputs.temporal)) == ([MOVING_BOX], 0)
