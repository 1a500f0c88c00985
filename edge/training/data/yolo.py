"""Snippets from a YOLO-format dataset: images, each with a text file of action boxes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from edge.config.loader import StrictModel, load_yaml
from edge.core.events import get_violent_classes
from edge.core.types import Float32Array
from edge.errors import UsageError
from edge.preprocessing.motion_history import convert_to_gray
from edge.training.data.frame_difference import compute_motion_ratios
from edge.training.data.snippets import MAX_STORED_WH, SNIPPET_CACHE, BoxLabels, FrameLabels, Snippet, SnippetRef
from edge.utils.filesystem import compute_sha256
from edge.utils.progress import ProgressCallback
from edge.video.frame import Frame, FrameScaler

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"})
MAX_SNIPPET_S = 2.0
MAX_STEP_S = 0.35
"""Motion is not computed between frames that are further apart."""
_NUMBERED_STEM = re.compile(r"(.*?)(\d+)")

ImagesByTime = dict[float, Path]


class _DatasetConfig(StrictModel, extra="ignore"):
    path: Path = Path()
    train: Path | list[Path]
    names: list[str] | dict[int, str]
    fps: float | None = Field(default=None, gt=0, le=1000)
    """If set, the images are video frames named <video><frame number>, and this is the rate of those numbers."""


def load_yolo_snippets(config_path: Path, degrees: Mapping[str, float], progress: ProgressCallback) -> list[SnippetRef]:
    """Convert the training images of the dataset file `config_path` to cached snippets.

    Each class name of the dataset must be a key of `degrees`.
    """
    config = load_yaml(config_path, _DatasetConfig)
    class_indices = _map_class_ids(config_path, config, degrees)
    violent_indices = [list(degrees).index(name) for name in get_violent_classes(degrees)]
    image_paths = _list_images(config_path, config)
    if not any(_get_label_path(image_path).exists() for image_path in image_paths):
        raise UsageError(f"{config_path}: no labels; expected files such as {_get_label_path(image_paths[0])}")

    sequences = list(_split_sequences(image_paths, config.fps))
    snippets = []
    for done_count, sequence in enumerate(sequences, 1):
        labels = [_read_labels(_get_label_path(image_path), class_indices) for image_path in sequence.values()]
        checksums = [(time_s, compute_sha256(image_path)) for time_s, image_path in sequence.items()]
        label_rows = [table.tolist() for table in labels]
        snippet_path = SNIPPET_CACHE.get_path("yolo", checksums, label_rows, len(degrees), suffix=".npz")
        if not snippet_path.exists():
            _build_snippet(sequence, labels, len(degrees)).save(snippet_path)
        is_fight = any(np.isin(table[:, 0], violent_indices).any() for table in labels)
        snippets.append(SnippetRef(snippet_path, "boxes", is_fight, weight=len(sequence), has_motion=len(sequence) > 1))
        progress(done_count, len(sequences), next(iter(sequence.values())).name)
    return snippets


def _map_class_ids(config_path: Path, config: _DatasetConfig, degrees: Mapping[str, float]) -> dict[int, int]:
    """Map each class ID of the dataset to its index in `degrees`."""
    names = config.names if isinstance(config.names, dict) else dict(enumerate(config.names))
    actions = {class_id: re.sub("[ _]", "-", name.strip().lower()) for class_id, name in names.items()}
    if unknown := set(actions.values()) - set(degrees):
        raise UsageError(f"{config_path}: class {min(unknown)!r} has no degree; add it to settings.degrees in a recipe")
    return {class_id: list(degrees).index(action) for class_id, action in actions.items()}


def _list_images(config_path: Path, config: _DatasetConfig) -> list[Path]:
    root = config_path.parent / config.path
    entries = config.train if isinstance(config.train, list) else [config.train]
    image_paths = []
    for entry in entries:
        # Roboflow writes ../train/images for a directory that is next to the dataset file.
        location = root / entry if (root / entry).exists() else root / str(entry).removeprefix("../")
        if location.is_file():
            lines = location.read_text(encoding="utf-8-sig").splitlines()
            image_paths += [location.parent / line.strip() for line in lines if line.strip()]
        else:
            image_paths += sorted(path for path in location.rglob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if not image_paths:
        locations = ", ".join(str(root / entry) for entry in entries) or "the empty `train` list"
        raise UsageError(f"{config_path}: no training images in {locations}")
    return image_paths


def _get_label_path(image_path: Path) -> Path:
    prefix, separator, suffix = image_path.as_posix().rpartition("images/")
    return Path(f"{prefix}labels/{suffix}" if separator else image_path).with_suffix(".txt")


def _split_sequences(image_paths: list[Path], fps: float | None) -> Iterator[ImagesByTime]:
    """Yield each still image alone, and the frames of each video in sequences of up to `MAX_SNIPPET_S`."""
    videos: dict[tuple[Path, str], ImagesByTime] = defaultdict(dict)
    for image_path in image_paths:
        match = _NUMBERED_STEM.fullmatch(image_path.stem)
        if fps and match:
            video_name, frame_number = match.groups()
            videos[image_path.parent, video_name][int(frame_number) / fps] = image_path
        else:
            yield {0.0: image_path}
    for frames in videos.values():
        sequence: ImagesByTime = {}
        for time_s, image_path in sorted(frames.items()):
            if sequence and (time_s - max(sequence) > MAX_STEP_S or time_s - min(sequence) > MAX_SNIPPET_S):
                yield sequence
                sequence = {}
            sequence[time_s] = image_path
        yield sequence


def _read_labels(path: Path, class_indices: Mapping[int, int]) -> Float32Array:
    """Return rows of class index and normalized xyxy. As in Ultralytics, a missing file means no boxes."""
    rows = []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path.exists() else []
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            class_id, x, y, width, height = map(float, line.split())
            if not all(0 <= value <= 1.01 for value in (x, y, width, height)):
                raise ValueError
            rows.append([class_indices[int(class_id)], x - width / 2, y - height / 2, x + width / 2, y + height / 2])
        except (ValueError, KeyError, OverflowError):
            raise UsageError(
                f"{path}, line {line_number}: expected a class ID from `names`, then x y width height from 0 to 1"
            ) from None
    return np.array(rows, np.float32).reshape(-1, 5)


def _build_snippet(sequence: ImagesByTime, labels: list[Float32Array], class_count: int) -> Snippet:
    frames = [_read_frame(image_path) for image_path in sequence.values()]
    size_wh = frames[0].fit_size(MAX_STORED_WH)
    scaler = FrameScaler()
    images = [scaler.to_bgr(frame, size_wh) for frame in frames]
    gray_images = [convert_to_gray(image) for image in images]
    frame_labels = {}
    for index, table in enumerate(labels):
        xyxy = table[:, 1:] * np.tile(size_wh, 2).astype(np.float32)
        # The previous image; for the first image the next one, and for a still image itself.
        neighbor = gray_images[abs(index - 1) % len(gray_images)]
        motion_ratios = compute_motion_ratios(neighbor, gray_images[index], xyxy)
        boxes = BoxLabels.from_ground_truth(xyxy, table[:, 0].astype(int).tolist(), class_count, motion_ratios)
        center_xy = xyxy[table[:, 0].argmax()].reshape(2, 2).mean(axis=0) if len(table) else np.divide(size_wh, 2)
        frame_labels[index] = FrameLabels(boxes, 1.0, center_xy)
    return Snippet.from_images([time_s - min(sequence) for time_s in sequence], images, frame_labels)


def _read_frame(path: Path) -> Frame:
    image = cv2.imread(str(path))
    if image is None:
        raise UsageError(f"{path}: not a readable image")
    return Frame.from_bgr(image.astype(np.uint8, copy=False), 0.0)
