"""A clip as a CSV file or a directory tree lists it, and the spellings of labels and splits."""

from dataclasses import dataclass, field
from pathlib import Path

from edge.datasets.folds import Split

DEFAULT_DATASET = "clips"
_FIGHT_LABELS = ("fight", "fights", "fighting", "violence", "violent")
_IS_FIGHT_BY_LABEL = {
    **dict.fromkeys(_FIGHT_LABELS, True),
    **{prefix + label: False for prefix in ("no", "non", "not") for label in _FIGHT_LABELS},
    "normal": False,
}
_SPLIT_BY_NAME: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout", "heldout"), "test"),
}


@dataclass(frozen=True)
class ClipEntry:
    """A row of a CSV file, or a file in a label directory."""

    location: str = field(compare=False)
    """The prefix of error messages about this entry."""
    path: Path
    is_fight: bool
    group: str
    action: str = ""
    dataset: str = DEFAULT_DATASET
    fold: int | None = None
    split: Split | None = None
    start_s: float | None = None
    end_s: float | None = None


def normalize_name(text: str) -> str:
    """Return the letters and digits of `text`, in lower case."""
    return "".join(filter(str.isalnum, text.lower()))


def parse_label(text: str) -> bool | None:
    """Return whether `text` is a fight label, or None if it is not a label."""
    return _IS_FIGHT_BY_LABEL.get(normalize_name(text))


def parse_split(text: str) -> Split | None:
    """Return the split that `text` names, as `Validation` and `test_set` do, or None."""
    return _SPLIT_BY_NAME.get(normalize_name(text).removesuffix("set"))
