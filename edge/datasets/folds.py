"""Splits groups of clips into folds."""

import zlib
from collections.abc import Iterable
from typing import Literal

Split = Literal["train", "val", "test"]

FOLD_COUNT = 5
TEST_FOLD = 0
VALIDATION_FOLD = 1
TRAINING_FOLDS = (2, 3, 4)
FOLDS_BY_SPLIT: dict[Split, tuple[int, ...]] = {
    "train": TRAINING_FOLDS,
    "val": (VALIDATION_FOLD,),
    "test": (TEST_FOLD,),
}
_ASSIGNMENT_ORDER = (2, VALIDATION_FOLD, 3, 4, TEST_FOLD)
"""A small set fills training and validation before the test fold."""


def assign_folds(groups: Iterable[str], folds: Iterable[int] = range(FOLD_COUNT)) -> dict[str, int]:
    """Return one of `folds` for each of `groups`: round robin, in a pseudorandom order that the names determine."""
    order = sorted(folds, key=_ASSIGNMENT_ORDER.index)
    shuffled = sorted(groups, key=lambda name: (zlib.crc32(name.encode(errors="replace")), name))
    return {group: order[index % len(order)] for index, group in enumerate(shuffled)}
