"""An unbounded, deterministic dataset of detector samples: the sample at an index is the same in every run."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from edge.core.events import get_violent_classes
from edge.core.types import Float32Array, Size, UInt8Array
from edge.models.manifest import MotionConfig
from edge.preprocessing.flow import NetworkFlow
from edge.preprocessing.letterbox import convert_to_rgb_planes
from edge.preprocessing.motion_history import MotionHistory, convert_to_gray
from edge.training.data.corruptions import corrupt_images
from edge.training.data.frame_difference import compute_motion_ratios
from edge.training.data.hard_samples import antialias_images, paste_people, sample_hard_scene, sample_scale
from edge.training.data.snippets import BoxLabels, Snippet, SnippetRef, SnippetSampler
from edge.training.data.transforms import AffineCrop, PhotometricTransform, jitter_color
from edge.training.synthetic.random_scenes import create_random_scene

CROP_RATIOS_WH = (0.7, 0.83)
"""The crop size as ratios of the input size. Samples are crops around the action, as static background adds little."""
FIGHT_PROBABILITY = 0.45
CAMERA_RATES_HZ = (10, 15, 25, 30)
MIN_KEPT_MOTION_RATIO = 0.005
MIN_CONFIDENT_MOTION_RATIO = 0.03


@dataclass(frozen=True)
class SamplingConfig:
    """The parameters of a `DetectionDataset`."""

    degrees: Mapping[str, float]
    input_wh: Size
    motion: MotionConfig | None
    """The temporal detector's input encoding. None gives RGB samples, for the spatial detector."""
    rate_hz: float
    """The analysis rate. 0 draws one of `CAMERA_RATES_HZ` for each sample."""
    dataset_weights: Mapping[str, float]
    synthetic_probability: float = 0.0
    seed: int = 0
    hard_sample_stride: int = 0
    """Every Nth sample gets the augmentations of `hard_samples` and `corruptions`. 0 disables them."""
    use_sparse_flow: bool = False


@dataclass(frozen=True)
class Sample:
    """One network input and its labels."""

    planes: UInt8Array
    boxes: BoxLabels
    is_fight: bool
    soft_label: float


@dataclass(frozen=True)
class _ImageSequence:
    """Images in playback order, and the labels of the last one."""

    images: list[UInt8Array]
    times_s: list[float]
    boxes: BoxLabels
    center_xy: Float32Array
    is_fight: bool
    soft_label: float = math.nan


class DetectionDataset(Dataset[Sample]):
    """Augmented samples from `snippets` and from synthetic scenes. `flow` replaces DIS optical flow."""

    def __init__(self, snippets: Sequence[SnippetRef], config: SamplingConfig, flow: NetworkFlow | None = None) -> None:
        self._config = config
        self._flow = flow
        usable = [snippet for snippet in snippets if snippet.weight and (snippet.has_motion or not config.motion)]
        self._sampler = SnippetSampler(usable, _compute_sampling_weights(usable, config.dataset_weights))
        self._classes = list(config.degrees)
        self._violent_classes = get_violent_classes(config.degrees)
        self.violent_class_mask = [name in self._violent_classes for name in self._classes]
        width, height = (
            32 * round(side * ratio / 32) for side, ratio in zip(config.input_wh, CROP_RATIOS_WH, strict=True)
        )
        self._crop_wh = (width, height)

    def __getitem__(self, index: int) -> Sample:
        config = self._config
        rng = np.random.default_rng([config.seed, index])
        is_hard = bool(config.hard_sample_stride) and index % config.hard_sample_stride == 0
        step_count, step_s = self._sample_steps(rng)
        if rng.random() < config.synthetic_probability:
            sequence = self._render_sequence(rng, step_count, step_s, is_hard)
        else:
            sequence = self._load_sequence(rng, step_count, step_s)
        images, boxes = self._augment_sequence(rng, sequence, is_hard)
        if config.motion:
            planes = self._encode_motion(rng, config.motion, images, sequence.times_s)
            # Motion input does not show a person who is still.
            is_confident = boxes.is_confident & (boxes.motion_ratio > MIN_CONFIDENT_MOTION_RATIO)
            boxes = replace(boxes, is_confident=is_confident)[boxes.motion_ratio > MIN_KEPT_MOTION_RATIO]
        else:
            planes = convert_to_rgb_planes(jitter_color(rng, images[0]))
        return Sample(planes, boxes, sequence.is_fight, sequence.soft_label)

    def _sample_steps(self, rng: Generator) -> tuple[int, float]:
        """Draw the number of motion steps and the duration of each in seconds."""
        step_s = 1 / (self._config.rate_hz or rng.choice(CAMERA_RATES_HZ))
        # Cameras slower than the analysis rate are common.
        step_s *= rng.uniform(1.3, 2.0) if rng.random() < 0.1 else rng.uniform(0.8, 1.25)
        step_count = self._config.motion.steps if self._config.motion else 0
        if step_count > 1 and rng.random() < 0.1:
            step_count = int(rng.integers(1, step_count))
        return step_count, step_s

    def _load_sequence(self, rng: Generator, step_count: int, step_s: float) -> _ImageSequence:
        reference = self._sampler.sample_snippet(rng)
        snippet = Snippet.load(reference.path)
        last_index = snippet.sample_frame_index(rng)
        ages_s = snippet.times_s[last_index] - snippet.times_s
        if ages_s.max() <= 0 or (rng.random() < 0.3 and -ages_s.min() > step_count * step_s):
            ages_s = -ages_s  # Time reversal.
        indices = [last_index]
        while len(indices) <= step_count:
            older_indices = np.flatnonzero(ages_s > ages_s[indices[0]])
            if not older_indices.size:
                break
            target_age_s = len(indices) * step_s
            indices.insert(0, int(older_indices[np.abs(ages_s[older_indices] - target_age_s).argmin()]))

        flags = cv2.IMREAD_GRAYSCALE if self._config.motion else cv2.IMREAD_COLOR
        images = [snippet.decode_image(index, flags) for index in indices]
        boxes = snippet.boxes[snippet.box_frame_indices == last_index]
        center_xy = snippet.centers_xy[last_index]
        if not reference.is_fight and len(boxes) and rng.random() < 0.4:
            center_xy = boxes.xyxy[rng.integers(len(boxes))].reshape(2, 2).mean(axis=0)
        times_s = (-ages_s[indices]).tolist()
        return _ImageSequence(images, times_s, boxes, center_xy, reference.is_fight, reference.soft_label)

    def _render_sequence(self, rng: Generator, step_count: int, step_s: float, is_hard: bool) -> _ImageSequence:
        input_wh = self._config.input_wh
        if is_hard:
            scene = sample_hard_scene(rng, input_wh)
        else:
            scene = create_random_scene(rng, has_fight=bool(rng.random() < 0.55), size_wh=input_wh)
        end_s = rng.uniform(min(step_count * step_s, scene.duration_s), scene.duration_s)
        times_s = [end_s - age * step_s for age in range(step_count, -1, -1)]
        frames = [scene.render_frame(time_s) for time_s in times_s]
        images = [convert_to_gray(frame.image_bgr) if self._config.motion else frame.image_bgr for frame in frames]

        xyxy = frames[-1].xyxy
        actions = frames[-1].actions
        if step_count:
            motion_ratios = compute_motion_ratios(images[-2], images[-1], xyxy)
        else:
            motion_ratios = np.ones(len(xyxy), np.float32)
        class_indices = [self._classes.index(name) for name in actions]
        boxes = BoxLabels.from_ground_truth(xyxy, class_indices, len(self._classes), motion_ratios)
        is_violent = np.isin(actions, self._violent_classes)
        focus_boxes = xyxy[is_violent] if is_violent.any() else xyxy
        center_xy = rng.choice(focus_boxes).reshape(2, 2).mean(axis=0) if len(focus_boxes) else np.divide(input_wh, 2)
        return _ImageSequence(images, times_s, boxes, center_xy, bool(is_violent.any()))

    def _augment_sequence(
        self, rng: Generator, sequence: _ImageSequence, is_hard: bool
    ) -> tuple[list[UInt8Array], BoxLabels]:
        images = sequence.images
        image_wh = (images[0].shape[1], images[0].shape[0])
        is_temporal = self._config.motion is not None
        scale = float(min(np.divide(self._config.input_wh, image_wh)))
        if is_hard:
            scale = sample_scale(rng, scale, sequence.boxes, self._config.input_wh[1])
            images = antialias_images(images, scale)
        crop = AffineCrop.sample(rng, image_wh, sequence.center_xy, scale, self._crop_wh)
        photometric = PhotometricTransform(rng, allow_inversion=is_temporal)
        shake_px = rng.uniform(0.3, 2.0) if is_temporal and rng.random() < 0.12 else 0.0
        images = [
            photometric.transform_image(crop.warp_image(image, rng.normal(0, shake_px, 2).astype(np.float32)))
            for image in images
        ]
        boxes = crop.warp_boxes(sequence.boxes)
        if is_hard:
            images, boxes = paste_people(rng, images, boxes, sequence.is_fight)
            images = corrupt_images(rng, images, sequence.is_fight)
        return images, boxes

    def _encode_motion(
        self, rng: Generator, motion: MotionConfig, images: list[UInt8Array], times_s: list[float]
    ) -> UInt8Array:
        input_height_px = self._config.input_wh[1]
        history = MotionHistory(
            motion.encoding, motion.steps, input_height_px, self._flow, use_sparse_flow=self._config.use_sparse_flow
        )
        playback_speed = np.exp(rng.normal(0, 0.12))
        for image, time_s in zip(images, times_s, strict=True):
            history.add_image(image, time_s / playback_speed, self._crop_wh)
        return np.concatenate(history.get_planes())


def _compute_sampling_weights(snippets: Sequence[SnippetRef], dataset_weights: Mapping[str, float]) -> list[float]:
    """Fights get `FIGHT_PROBABILITY` in total. Each label's probability is split by `dataset_weights`."""
    snippet_totals: dict[tuple[bool, str], float] = defaultdict(float)
    for snippet in snippets:
        snippet_totals[snippet.is_fight, snippet.dataset] += snippet.weight
    dataset_totals = {
        label: sum(dataset_weights.get(dataset, 1) for is_fight, dataset in snippet_totals if is_fight == label)
        for label in (False, True)
    }
    return [
        (FIGHT_PROBABILITY if snippet.is_fight else 1 - FIGHT_PROBABILITY)
        * (dataset_weights.get(snippet.dataset, 1) / dataset_totals[snippet.is_fight])
        * (snippet.weight / snippet_totals[snippet.is_fight, snippet.dataset])
        for snippet in snippets
    ]


def collate_samples(samples: list[Sample]) -> dict[str, Tensor]:
    """Stack `samples` into a batch. Boxes are zero-padded to the same count per sample, which is at least 1."""
    batch = {
        "planes": torch.from_numpy(np.stack([sample.planes for sample in samples])),
        "is_fight": torch.tensor([sample.is_fight for sample in samples]),
        "soft_label": torch.tensor([sample.soft_label for sample in samples]),
    }
    for name in ("xyxy", "allowed_classes", "is_confident", "in_positive_bag"):
        tensors = [torch.from_numpy(getattr(sample.boxes, name)) for sample in samples]
        single_row = tensors[0].new_zeros(1, *tensors[0].shape[1:])
        batch[name] = pad_sequence([*tensors, single_row], batch_first=True)[:-1]
    return batch
