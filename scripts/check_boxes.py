#!/usr/bin/env python3
"""Prints the AP50 of the fused boxes against ground-truth person boxes in MOT format.

usage: check_boxes.py VIDEO MOT_BOXES.txt [MODEL]
"""

import sys

import numpy as np

import edge
from edge.core.geometry import compute_iou
from edge.decision.activation import select_distinct_boxes

MATCH_IOU = 0.5


def compute_average_precision(video: str, ground_truth_path: str, model: str | None = None) -> float:
    """Match boxes greedily by presence on each analysed frame of `video`, and return the interpolated AP."""
    annotations = np.loadtxt(ground_truth_path, delimiter=",", usecols=range(6), dtype=np.float32)
    annotations[:, 4:] += annotations[:, 2:4]
    predictions = []
    ground_truth_count = 0
    with edge.Recognizer(model) as recognizer:
        results = (message for message in recognizer.run(video) if isinstance(message, edge.Result))
        for frame_number, result in enumerate(results, 1):
            if not result.analysed:
                continue
            ground_truth = annotations[annotations[:, 0] == frame_number, 2:]
            ground_truth_count += len(ground_truth)
            detections = result.detections[np.argsort(-result.detections.presence)]
            detections = detections[select_distinct_boxes(detections.xyxy)]
            is_unmatched = np.ones(len(ground_truth), np.bool_)
            for presence, ious in zip(detections.presence, compute_iou(detections.xyxy, ground_truth), strict=True):
                unmatched_ious = ious * is_unmatched
                is_match = unmatched_ious.max(initial=0) >= MATCH_IOU
                if is_match:
                    is_unmatched[unmatched_ious.argmax()] = False
                predictions.append((presence, is_match))
    matches = np.array([is_match for _, is_match in sorted(predictions, key=lambda prediction: -prediction[0])])
    precisions = matches.cumsum() / np.arange(1, len(matches) + 1)
    interpolated_precisions = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(interpolated_precisions @ matches / ground_truth_count)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    print(f"AP50 {compute_average_precision(*sys.argv[1:]):.3f}")
