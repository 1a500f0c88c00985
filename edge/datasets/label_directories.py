"""Reads clip entries from one directory per label."""

from collections.abc import Sequence
from pathlib import Path

from edge.datasets.entries import ClipEntry, parse_label, parse_split
from edge.errors import UsageError
from edge.video.file import list_videos


def read_directory_entries(root: Path) -> list[ClipEntry]:
    """Read `root`/LABEL/CLIP, where each clip is its own group, and `root`/LABEL/GROUP/CLIP.

    A split directory, such as `val`, may come before or after LABEL.
    """
    entries = []
    for path in list_videos(root):
        entry = parse_clip_path(path, root)
        if entry is None:
            raise UsageError(f"{path}: has no label; put it in {root / 'fight'} or {root / 'normal'}")
        entries.append(entry)
    return entries


def parse_clip_path(path: Path, root: Path) -> ClipEntry | None:
    """Return the entry that the directories between `root` and `path` describe, or None if they give no label."""
    directories = list(path.relative_to(root).parent.parts)
    split_index = _find_split_index(directories)
    split = None if split_index is None else parse_split(directories.pop(split_index))
    is_fight = parse_label(directories[0]) if directories else None
    if is_fight is None:
        return None
    group = directories[1] if len(directories) > 1 else f"{directories[0]}/{path.name}"
    # Each split usually numbers its files and subdirectories from the start.
    return ClipEntry(str(path), path, is_fight, f"{group} ({split})" if split else group, split=split)


def _find_split_index(directories: Sequence[str]) -> int | None:
    return next((index for index, name in enumerate(directories[:2]) if parse_split(name)), None)
