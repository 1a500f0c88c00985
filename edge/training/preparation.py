"""Turns the data argument of a training run into snippets and folds of clips."""

from dataclasses import dataclass, field
from pathlib import Path

from edge.datasets.clips import Clip, read_clips
from edge.datasets.folds import TEST_FOLD, TRAINING_FOLDS, VALIDATION_FOLD
from edge.datasets.selection import select_clips
from edge.errors import UsageError
from edge.training.data.snippets import SnippetRef
from edge.training.data.yolo import load_yolo_snippets
from edge.training.labelling.clip_snippets import load_clip_snippets
from edge.training.labelling.person_boxes import PersonLabeller
from edge.training.recipe import STAGE_NAMES, Recipe
from edge.training.trainer import select_device
from edge.training.verifier.classifier import WindowSet
from edge.training.verifier.stages import collect_windows, compute_soft_labels
from edge.utils.progress import ProgressFactory


@dataclass(frozen=True)
class TrainingData:
    """The training snippets, and the clips of each split. A YOLO-format dataset has no clips."""

    snippets: list[SnippetRef]
    training_clips: list[Clip] = field(default_factory=list)
    validation_clips: list[Clip] = field(default_factory=list)
    test_clips: list[Clip] = field(default_factory=list)
    verifier_windows: WindowSet | None = None

    @property
    def has_motion(self) -> bool:
        """Whether any snippet has more than one frame."""
        return any(snippet.has_motion for snippet in self.snippets)


def prepare_training_data(data_path: Path, recipe: Recipe, progress_factory: ProgressFactory) -> TrainingData:
    """Read and label `data_path`: labelled clips, or a YOLO-format dataset's YAML file or directory."""
    degrees = recipe.settings.degrees
    yolo_path = data_path / "data.yaml" if data_path.is_dir() else data_path
    if yolo_path.suffix.lower() in (".yaml", ".yml") and yolo_path.exists():
        return TrainingData(load_yolo_snippets(yolo_path, degrees, progress_factory("Reading images")))

    clips = read_clips(data_path)
    datasets = list(recipe.data.weights)
    training_clips = select_clips(clips, TRAINING_FOLDS, datasets)
    if len({clip.is_fight for clip in training_clips}) < 2:
        raise UsageError(f"{data_path}: the training folds (2 to 4) need both fight and normal clips")
    has_teacher = bool(recipe.polish.steps and recipe.polish.teacher_gain)
    windows = None
    if has_teacher or recipe.verifier.train:
        windows = collect_windows(training_clips, recipe.verifier, progress_factory)
    soft_labels = compute_soft_labels(windows, recipe.verifier.weights) if windows and has_teacher else {}
    fight_datasets = recipe.data.validation_fights
    validation_clips = [
        clip
        for clip in select_clips(clips, [VALIDATION_FOLD], datasets)
        if not (clip.is_fight and fight_datasets) or clip.dataset in fight_datasets
    ]
    snippets = []
    if any(getattr(recipe, name).steps for name in STAGE_NAMES):
        labeller = PersonLabeller(select_device(), recipe.data.person_boxes)
        group_limit = recipe.data.max_clips_per_group
        progress = progress_factory("Labelling person boxes")
        snippets = load_clip_snippets(training_clips, degrees, labeller, group_limit, soft_labels, progress)
    return TrainingData(
        snippets,
        training_clips,
        validation_clips=validation_clips,
        test_clips=select_clips(clips, [TEST_FOLD], datasets),
        verifier_windows=windows,
    )
