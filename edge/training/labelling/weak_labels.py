"""Turns a clip that is labelled only fight or normal into snippets with model-labelled boxes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge.core.events import get_violent_classes
from edge.core.geometry import compute_intersections, compute_iou
from edge.core.types import Float32Array, UInt8Array
from edge.datasets.clips import Clip
from edge.preprocessing.flow import DisFlow
from edge.preprocessing.motion_history import convert_to_gray
from edge.training.data.frame_difference import compute_motion_ratios, crop_box
from edge.training.data.snippets import MAX_STORED_WH, BoxLabels, FrameLabels, Snippet
from edge.training.labelling.person_boxes import KeyFrame, fit_frame_size
from edge.training.labelling.tracks import MotionRegion, Tracks, find_motion_region, track_boxes
from edge.video.file import FileSource
from edge.video.frame import FrameScaler

SNIPPET_RADIUS_S = 1.0
"""A snippet holds the frames within this time of its key frame."""
TRACK_RADIUS_S = 0.5
MIN_FRAME_INTERVAL_S = 0.03
MIN_STORED_HEIGHT_PX = 192
MOTION_STEP_S = 0.1
MIN_CONFIDENT_SCORE = 0.8
DUPLICATE_IOU = 0.7
MIN_BAG_MOTION_RATIO = 0.05
SPEED_RANGES = {"idle": (0.0, 0.35), "walk": (0.2, 1.7), "run": (1.3, np.inf)}
"""In body heights per second. Where two ranges overlap, both actions are allowed."""
DEFAULT_FIGHT_CLASSES = ("shove", "grapple", "punch", "kick")
"""The classes allowed in a fight clip that names no violent action."""
GRAPPLE_IOU = 0.35


def build_snippets(clip: Clip, key_frames: list[KeyFrame], degrees: Mapping[str, float]) -> Iterator[Snippet]:
    """Yield a labelled snippet around each of the `key_frames` of `clip`. The keys of `degrees` are the classes."""
    for key_frame, images_by_time in _iter_windows(clip, key_frames):
        if len(images_by_time) > 1:
            yield _label_window(clip, key_frame, list(images_by_time), list(images_by_time.values()), degrees)


def _iter_windows(clip: Clip, key_frames: list[KeyFrame]) -> Iterator[tuple[KeyFrame, dict[float, UInt8Array]]]:
    """Yield each key frame with the images within `SNIPPET_RADIUS_S` of it, decoding the clip once."""
    scaler = FrameScaler()
    pending = list(key_frames)
    window: dict[float, UInt8Array] = {}
    size_wh = None
    with FileSource(clip.path) as source:
        for frame in source:
            if size_wh is None:
                size_wh = fit_frame_size(frame, MAX_STORED_WH, max(1.0, MIN_STORED_HEIGHT_PX / frame.size_wh[1]))
            while pending and frame.time_s > pending[0].time_s + SNIPPET_RADIUS_S:
                yield pending.pop(0), window
                window = _trim_window(window, pending[0]) if pending else {}
            if not pending:
                return
            next_frame_s = max(window, default=-1.0) + MIN_FRAME_INTERVAL_S
            if frame.time_s >= max(pending[0].time_s - SNIPPET_RADIUS_S, next_frame_s):
                window[frame.time_s] = scaler.to_bgr(frame, size_wh)
    for key_frame in pending:
        yield key_frame, _trim_window(window, key_frame)


def _trim_window(window: Mapping[float, UInt8Array], key_frame: KeyFrame) -> dict[float, UInt8Array]:
    """Drop the images that precede `key_frame` by more than `SNIPPET_RADIUS_S`."""
    return {time_s: image for time_s, image in window.items() if time_s >= key_frame.time_s - SNIPPET_RADIUS_S}


def _label_window(
    clip: Clip, key_frame: KeyFrame, times_s: list[float], images: list[UInt8Array], degrees: Mapping[str, float]
) -> Snippet:
    gray_images = [convert_to_gray(image) for image in images]
    time_array_s = np.array(times_s)
    size_wh = np.array(gray_images[0].shape[::-1], np.float32)
    image_center = size_wh / np.float32(2)
    key_index = int(np.abs(time_array_s - key_frame.time_s).argmin())
    tracks = track_boxes(gray_images, times_s, key_index, key_frame.xyxy * np.tile(size_wh, 2), TRACK_RADIUS_S)
    is_confident = _find_confident_boxes(key_frame)
    nonviolent_classes = _assign_nonviolent_classes(clip, tracks.speeds, degrees)
    violent_classes = _assign_violent_classes(clip, tracks, is_confident, degrees)

    flow = DisFlow()
    labels = {}
    for index, xyxy in tracks.xyxy_by_frame.items():
        if index == 0:  # The first image has no earlier one to compute motion from.
            continue
        earlier = gray_images[int(np.abs(time_array_s[:index] - (time_array_s[index] - MOTION_STEP_S)).argmin())]
        region = find_motion_region(flow, earlier, gray_images[index])
        motion_ratios = compute_motion_ratios(earlier, gray_images[index], xyxy)
        boxes = BoxLabels(xyxy, nonviolent_classes, is_confident, np.zeros_like(is_confident), motion_ratios)
        if clip.is_fight:
            boxes = _mark_positive_bag(boxes, violent_classes, region, _build_fight_class_mask(clip, degrees))
        if region:
            labels[index] = FrameLabels(boxes, 1.0 + float(region.energy.sum()), region.center_xy)
        else:
            labels[index] = FrameLabels(boxes, 1.0, image_center)
    if not labels:
        no_boxes = BoxLabels.from_ground_truth(np.zeros((0, 4), np.float32), [], len(degrees), np.zeros(0, np.float32))
        labels[0] = FrameLabels(no_boxes, 0.0, image_center)
    return Snippet.from_images(times_s, images, labels)


def _find_confident_boxes(key_frame: KeyFrame) -> NDArray[np.bool_]:
    """Return the mask of the high-scoring boxes that do not duplicate a box with a higher score."""
    is_overlapping = compute_iou(key_frame.xyxy, key_frame.xyxy) > DUPLICATE_IOU
    is_duplicate = (is_overlapping & (key_frame.scores[:, None] < key_frame.scores)).any(axis=1)
    return np.asarray((key_frame.scores >= MIN_CONFIDENT_SCORE) & ~is_duplicate)


def _assign_nonviolent_classes(clip: Clip, speeds: Float32Array, degrees: Mapping[str, float]) -> NDArray[np.bool_]:
    """Return a boxes x classes mask: the clip's action if it is nonviolent, else the classes matching `speeds`."""
    allowed_classes = np.zeros((len(speeds), len(degrees)), np.bool_)
    has_nonviolent_action = clip.action in degrees and clip.action not in get_violent_classes(degrees)
    for column, name in enumerate(degrees):
        if has_nonviolent_action:
            allowed_classes[:, column] = name == clip.action
        elif name in SPEED_RANGES:
            min_speed, max_speed = SPEED_RANGES[name]
            allowed_classes[:, column] = (speeds >= min_speed) & (speeds < max_speed)
    return allowed_classes


def _build_fight_class_mask(clip: Clip, degrees: Mapping[str, float]) -> NDArray[np.bool_]:
    """Return the mask of the classes that a fighter in `clip` may show."""
    names = [clip.action] if clip.action in get_violent_classes(degrees) else DEFAULT_FIGHT_CLASSES
    return np.isin(list(degrees), names)


def _assign_violent_classes(
    clip: Clip, tracks: Tracks, is_confident: NDArray[np.bool_], degrees: Mapping[str, float]
) -> NDArray[np.bool_]:
    """Return a boxes x classes mask. If the clip names no action, boxes that overlap in every frame are `grapple`."""
    allowed_classes = np.tile(_build_fight_class_mask(clip, degrees), (len(is_confident), 1))
    if clip.action not in degrees:
        ious = [compute_iou(xyxy, xyxy) for xyxy in tracks.xyxy_by_frame.values()]
        min_iou = np.min(ious, axis=0) - np.eye(len(is_confident))
        is_grappling = ((min_iou > GRAPPLE_IOU) & is_confident).any(axis=1)
        allowed_classes[is_grappling] = np.isin(list(degrees), ["grapple"])
    return allowed_classes


def _mark_positive_bag(
    boxes: BoxLabels,
    violent_classes: NDArray[np.bool_],
    region: MotionRegion | None,
    fight_class_mask: NDArray[np.bool_],
) -> BoxLabels:
    """Put the boxes that move or intersect `region` in the positive bag.

    `region` is appended as a box, and joins the bag if the person detector missed most of its motion.
    """
    in_bag = boxes.motion_ratio > MIN_BAG_MOTION_RATIO
    if region:
        in_bag |= compute_intersections(boxes.xyxy, region.xyxy[None])[:, 0] > 0
    allowed_classes = np.where(in_bag[:, None], violent_classes, boxes.allowed_classes)
    boxes = replace(boxes, in_positive_bag=in_bag, allowed_classes=allowed_classes)
    if not region:
        return boxes
    uncovered_energy = region.energy.copy()
    for xyxy in boxes.xyxy[boxes.is_confident]:
        crop_box(uncovered_energy, xyxy)[...] = 0
    shortest_side_px = (region.xyxy[2:] - region.xyxy[:2]).min()
    is_missed = np.array([uncovered_energy.sum() > 0.6 * region.energy.sum() and shortest_side_px > 12])
    region_box = BoxLabels(
        xyxy=region.xyxy[None],
        allowed_classes=fight_class_mask[None],
        is_confident=is_missed,
        in_positive_bag=is_missed,
        motion_ratio=np.ones(1, np.float32),
    )
    return BoxLabels.merge([boxes, region_box])
