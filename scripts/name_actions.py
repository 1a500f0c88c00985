#!/usr/bin/env python3
"""Prints a confusion table of each clip's labelled action against the action that the model reports most often.

usage: name_actions.py CLIPS.csv FOLD [MODEL]
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import edge
from edge.datasets.clips import read_clips
from edge.datasets.selection import select_clips
from edge.decision.activation import ActivationMapper
from edge.evaluation.detection_cache import ClipDetections, detect_clips
from edge.evaluation.replay import iter_fused_detections
from edge.models.manifest import Manifest
from edge.utils.progress import create_null_progress


def predict_action(clip_detections: ClipDetections, manifest: Manifest) -> str:
    """Return the majority vote of each frame's most violent action.

    In a fight clip only violent actions vote, because people are idle before a blow.
    """
    mapper = ActivationMapper(manifest.class_degrees, manifest.decision)
    votes = Counter[str]()
    for _, detections in iter_fused_detections(clip_detections, manifest):
        actions = mapper.list_actions(detections)
        if actions and (actions[0].violent or not clip_detections.clip.is_fight):
            votes[actions[0].name] += 1
    return votes.most_common(1)[0][0] if votes else "none"


def main(clip_list: str, fold: str, model: str | None = None) -> None:
    clips = [clip for clip in select_clips(read_clips(Path(clip_list)), [int(fold)]) if clip.action]
    counts_by_label: dict[str, Counter[str]] = defaultdict(Counter)
    with edge.Recognizer(model) as recognizer:
        for detections in detect_clips(recognizer, clips, create_null_progress("")):
            label = f"{detections.clip.dataset} {detections.clip.action}"
            counts_by_label[label][predict_action(detections, recognizer.bundle.manifest)] += 1
    for label, counts in sorted(counts_by_label.items()):
        print(f"{label:24}", ", ".join(f"{name} {count}" for name, count in counts.most_common()))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
