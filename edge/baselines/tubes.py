"""Weakly supervised action tubes: moving people, found with dynamic images and linked over time."""

from collections.abc import Iterable, Sequence
from typing import cast

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from edge.baselines.features import FeatureExtractor, Instance, quantize_to_uint8, sample_indices
from edge.baselines.windows import Window
from edge.core.geometry import compute_areas, compute_intersections, compute_iou
from edge.core.types import Float32Array, Size, UInt8Array
from edge.detection.detector import Detector
from edge.preprocessing.letterbox import LetterboxedImage, convert_to_rgb_planes
from edge.preprocessing.preprocessor import NetworkInput
from edge.video.frame import Frame, FrameScaler

SIZE_WH = (192, 128)
FRAME_COUNT = 16
MAX_TUBE_COUNT = 3
SEGMENT_LENGTH = 5
"""The number of frames in one dynamic image."""
MAX_MISSED_SEGMENTS = 2
"""A tube ends after more consecutive segments than this without a box."""
MIN_PRESENCE = 0.3
MERGE_IOU = 0.3
LINK_IOU = 0.4
MIN_MOTION_OVERLAP = 0.4
"""The intersection of a person and a motion region, as a ratio of the smaller of their areas."""
MOTION_THRESHOLD = 8
"""In gray levels of the dynamic image."""
PEAK_RATIO = 0.5
"""Pixels of the dynamic image above this ratio of its maximum magnitude are peaks."""
MAX_REGION_COUNT = 3

Tube = dict[int, Float32Array]
"""Maps a segment index to the tube's box in that segment."""


def compute_rank_coefficients(frame_count: int) -> Float32Array:
    """Return the approximate rank pooling weights (equation 3) for `frame_count` frames."""
    times = np.arange(1, frame_count + 1)
    harmonic_numbers = np.r_[0, np.cumsum(1 / times)]
    coefficients = 2 * (frame_count - times + 1) - (frame_count + 1) * (harmonic_numbers[-1] - harmonic_numbers[:-1])
    return cast(Float32Array, coefficients.astype(np.float32))


def compute_dynamic_image(images: Sequence[UInt8Array]) -> Float32Array:
    """Return the dynamic image (equation 2) of `images`, in gray levels. Constant pixels are 0."""
    weights = compute_rank_coefficients(len(images))
    return cast(Float32Array, np.tensordot(weights / weights.clip(min=0).sum(), np.array(images, np.float32), axes=1))


def find_motion_regions(dynamic_image: Float32Array) -> Float32Array:
    """Non-motion suppression: return the boxes of the moving components of `dynamic_image` with the most peaks."""
    magnitude = cv2.blur(np.abs(dynamic_image.mean(axis=2)), (3, 3))
    motion_mask = (magnitude > MOTION_THRESHOLD).astype(np.uint8)
    closed_mask = cv2.morphologyEx(motion_mask, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    label_count, labels, stats, _ = cv2.connectedComponentsWithStats(closed_mask)
    peak_labels = labels[magnitude > PEAK_RATIO * magnitude.max()].astype(np.intp)
    peak_counts = np.bincount(peak_labels, minlength=label_count)[1:]  # Label 0 is the background.
    selected_labels = [1 + index for index in np.argsort(-peak_counts)[:MAX_REGION_COUNT] if peak_counts[index]]
    xywh = stats[selected_labels, :4]
    return cast(Float32Array, np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]).astype(np.float32))


def select_moving_groups(people: Float32Array, regions: Float32Array) -> Float32Array:
    """Merge the overlapping boxes of `people`, and return those that overlap `regions`; if none does, `regions`."""
    if not len(people):
        return regions
    group_count, labels = connected_components(compute_iou(people, people) >= MERGE_IOU)
    groups = np.array([_compute_bounding_box(people[labels == label]) for label in range(group_count)], np.float32)
    smaller_areas = np.maximum(np.minimum(compute_areas(groups)[:, None], compute_areas(regions)), 1)
    is_moving = (compute_intersections(groups, regions) / smaller_areas >= MIN_MOTION_OVERLAP).any(axis=1)
    return cast(Float32Array, groups[is_moving]) if is_moving.any() else regions


def link_tubes(segment_boxes: Iterable[Float32Array]) -> list[Tube]:
    """Link the boxes of consecutive segments (algorithm 1). Longer tubes are matched first and returned first."""
    tubes: list[Tube] = []
    for segment_index, boxes in enumerate(segment_boxes):
        for tube in tubes:
            last_index = max(tube)
            if not len(boxes) or segment_index - last_index > MAX_MISSED_SEGMENTS + 1:
                continue
            ious = compute_iou(tube[last_index][None], boxes)[0]
            if ious.max() >= LINK_IOU:
                tube[segment_index] = boxes[ious.argmax()]
                boxes = np.delete(boxes, ious.argmax(), axis=0)
        tubes = sorted([*tubes, *({segment_index: box} for box in boxes)], key=len, reverse=True)
    return tubes


class TubeExtractor(FeatureExtractor):
    """The planes are a tube's RGB frames, their dynamic image, and one whose first four bytes are the tube's box."""

    shape = (3 * FRAME_COUNT + 4, SIZE_WH[1], SIZE_WH[0])

    def __init__(self, person_detector: Detector, detector_input_wh: Size) -> None:
        self._detector = person_detector
        self._detector_input_wh = detector_input_wh
        self._scaler = FrameScaler()

    def extract_instances(self, window: Window) -> list[Instance]:
        images = [window.resize_image(index, SIZE_WH) for index in range(len(window))]
        segment_boxes = []
        for start in range(0, len(window) - SEGMENT_LENGTH + 1, SEGMENT_LENGTH):
            people = self._detect_people(window.images_bgr[start + SEGMENT_LENGTH // 2])
            regions = find_motion_regions(compute_dynamic_image(images[start : start + SEGMENT_LENGTH]))
            segment_boxes.append(select_moving_groups(people, regions))
        full_frame_tube = dict.fromkeys(range(len(segment_boxes)), np.array([0, 0, *SIZE_WH], np.float32))
        tubes = link_tubes(segment_boxes)[:MAX_TUBE_COUNT] or [full_frame_tube]
        return [self._build_instance(images, tube) for tube in tubes]

    def _detect_people(self, image_bgr: UInt8Array) -> Float32Array:
        letterboxed = LetterboxedImage.from_frame(Frame.from_bgr(image_bgr, 0), self._detector_input_wh, self._scaler)
        network_input = NetworkInput([convert_to_rgb_planes(letterboxed.image_bgr)], letterboxed.content_wh, SIZE_WH)
        detections = self._detector.submit_input(network_input).result()
        return detections.xyxy[detections.presence >= MIN_PRESENCE]

    def _build_instance(self, images: list[UInt8Array], tube: Tube) -> Instance:
        first_index = SEGMENT_LENGTH * min(tube)
        last_index = SEGMENT_LENGTH * (max(tube) + 1) - 1
        margin = max(0, FRAME_COUNT - (last_index - first_index)) // 2
        indices = sample_indices(max(0, first_index - margin), min(len(images) - 1, last_index + margin), FRAME_COUNT)
        clip = [images[index] for index in indices]
        dynamic_image = quantize_to_uint8(0.5 + compute_dynamic_image(clip) / 128)
        middle_segment = sorted(tube)[len(tube) // 2]
        box = cast(Float32Array, tube[middle_segment] / np.array(SIZE_WH * 2, np.float32))
        box_plane = np.zeros((1, *self.shape[1:]), np.uint8)
        box_plane[0, 0, :4] = quantize_to_uint8(box)
        return Instance(np.concatenate([*map(convert_to_rgb_planes, [*clip, dynamic_image]), box_plane]), box)


def _compute_bounding_box(boxes: Float32Array) -> Float32Array:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
