"""Builds the pipeline's records for tests."""

import numpy as np

import edge
from edge.core.detections import Detections
from edge.core.events import ACTION_CLASSES


def analyse_source(recognizer, source):
    """Run `source` to its end, and return its Summary and the list of its `end` events."""
    *events, summary = (item for item in recognizer.run(source) if isinstance(item, edge.Event | edge.Summary))
    return summary, [event for event in events if event.type == "end"]


def make_detections(*rows):
    """Build Detections from rows of ((x1, y1, x2, y2), {action name: score})."""
    scores = [[scores_by_action.get(action, 0) for action in ACTION_CLASSES] for _, scores_by_action in rows]
    scores = np.array(scores, np.float32).reshape(-1, len(ACTION_CLASSES))
    boxes = np.array([box for box, _ in rows], np.float32).reshape(-1, 4)
    return Detections(boxes, scores, scores.sum(axis=1).clip(max=1))
