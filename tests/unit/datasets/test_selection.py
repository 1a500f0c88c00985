import pytest

from edge.datasets.clips import Clip
from edge.datasets.selection import select_evaluation_clips
from edge.errors import UsageError
from edge.models.training_clips import compute_clip_fingerprint


@pytest.fixture
def clips(tmp_path):
    """Two clips of one group and one of another, all in the test fold."""
    for name in "abc":
        (tmp_path / name).write_text(name)
    return [Clip(tmp_path / name, True, group=group, fold=0) for name, group in zip("abc", "xxy", strict=True)]


def test_evaluation_excludes_whole_group_of_training_clip(clips):
    assert select_evaluation_clips(clips, [], [], {compute_clip_fingerprint(clips[0].path)}) == clips[2:]


def test_evaluation_keeps_training_clips_in_explicit_fold(clips):
    assert select_evaluation_clips(clips, [0], [], {compute_clip_fingerprint(clips[0].path)}) == clips


def test_evaluation_fails_without_unseen_clips(clips):
    with pytest.raises(UsageError, match=r"all 3 selected clips.*--fold"):
        select_evaluation_clips(clips, [], [], {compute_clip_fingerprint(clip.path) for clip in clips})
