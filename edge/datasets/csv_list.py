"""Reads clip entries from a CSV file."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from edge.datasets.entries import DEFAULT_DATASET, ClipEntry, normalize_name, parse_label, parse_split
from edge.datasets.folds import FOLD_COUNT, FOLDS_BY_SPLIT, Split
from edge.errors import UsageError

MAX_CSV_BYTES = 100_000_000
_SECONDS_SUFFIX = "(time)?(s|secs?|seconds)?"
_HEADER_PATTERNS = {
    "path": "(video|clip)?(file)?(path|name)|(video|clip)(file)?|file",
    "label": "(class)?labels?|class(name)?|category|target|(is)?(fight|violen(ce|t))",
    "action": "action",
    "dataset": "dataset",
    "group": "group(id|name)?",
    "fold": "k?fold(id|index)?",
    "split": "(data(set)?)?split",
    "start_s": f"(time)?(start|begin){_SECONDS_SUFFIX}",
    "end_s": f"(time)?(end|stop){_SECONDS_SUFFIX}",
}
"""The headers of each column, after `normalize_name`."""
_UNSUPPORTED_HEADERS = {
    "(start|end|first|last|begin|stop)(time)?(frame|ms)|frame(start|end)": "give start_s and end_s, in seconds",
    "(is)?(train|training|val|valid|validation|test|holdout)": "give a column 'split' with train, val or test",
}
"""Ignoring one of these would mislabel footage, or train on a test clip."""
_IS_FIGHT_BY_FLAG = {**dict.fromkeys(("1", "true", "yes"), True), **dict.fromkeys(("0", "false", "no"), False)}
_TIME_PATTERN = re.compile(
    r"(?:(?:(\d+):)?(\d+):(?=[0-5]\d\b))?((?:\d+[.,]?\d*|\.\d+)(?:e[+-]?\d\d?)?) ?(?:s|secs?|seconds)?"
)

_Row = tuple[int, list[str]]
"""A line number and its cells."""


def read_csv_entries(path: Path) -> list[ClipEntry]:
    """Return the distinct entries of the CSV file at `path`. Raises `UsageError`, with the line, if one is invalid."""
    if path.stat().st_size > MAX_CSV_BYTES:
        raise UsageError(f"{path}: over the 100 MB limit for a clip list")
    try:
        header, rows = _read_table(path)
    except (UnicodeDecodeError, csv.Error):
        raise UsageError(f"{path}: not a UTF-8 CSV file; save it as 'CSV UTF-8'") from None
    index_by_column = _locate_columns(header, rows, path)
    entries: dict[tuple[object, ...], ClipEntry] = {}
    for line_number, cells in rows:
        location = f"{path}, line {line_number}"
        if any(cells[len(header) :]):
            raise UsageError(f"{location}: has more cells than the header; quote each value that contains a separator")
        row = {column: cells[index] for column, index in index_by_column.items()}
        entry = _parse_row(row, path.parent, location)
        if entries.setdefault((entry.path, entry.start_s, entry.end_s), entry) != entry:
            raise UsageError(f"{location}: {row['path']} is listed again with other values")
    return list(entries.values())


def _read_table(path: Path) -> tuple[list[str], list[_Row]]:
    """Return the header, which is the first row with a path and a label column, and the non-empty rows after it."""
    text = path.read_text(encoding="utf-8-sig")
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for header in reader:
            if len(header) > 1 and _find_header_indices("label", header) and _find_header_indices("path", header):
                return header, [
                    (reader.line_num, [cell.strip() for cell in cells] + [""] * (len(header) - len(cells)))
                    for cells in reader
                    if "".join(cells).strip() and cells != header
                ]
    raise UsageError(f"{path}: no header row with the columns 'path' and 'label'")


def _find_header_indices(column: str, header: Sequence[str]) -> list[int]:
    """Return the indices in `header` of the name `column` or, if it has none, of that name's aliases."""
    names = list(map(normalize_name, header))
    exact_indices = [index for index, name in enumerate(names) if name == normalize_name(column)]
    return exact_indices or [index for index, name in enumerate(names) if re.fullmatch(_HEADER_PATTERNS[column], name)]


def _locate_columns(header: Sequence[str], rows: Sequence[_Row], path: Path) -> dict[str, int]:
    """Return the index in `header` of each known column that it has."""
    index_by_column = {}
    for column in _HEADER_PATTERNS:
        indices = _find_header_indices(column, header)
        if len(indices) > 1:
            names = " and ".join(repr(header[index].strip()) for index in indices)
            raise UsageError(f"{path}: the column {column!r} appears twice, as {names}; name only one {column!r}")
        if indices:
            index_by_column[column] = indices[0]
    for index, name in enumerate(header):
        for pattern, remedy in _UNSUPPORTED_HEADERS.items():
            if re.fullmatch(pattern, normalize_name(name)):
                raise UsageError(f"{path}: the column {name.strip()!r} is not supported; remove it, and {remedy}")
        splits = set(map(parse_split, {cells[index] for _, cells in rows} - {""}))
        is_free_text = index in map(index_by_column.get, ("action", "dataset", "group"))
        if None not in splits and len(splits) >= (2 if is_free_text else 1):
            index_by_column.setdefault("split", index)  # under another header, such as `subset` or `partition`
    if ("start_s" in index_by_column) != ("end_s" in index_by_column):
        raise UsageError(f"{path}: a time range needs both of the columns 'start_s' and 'end_s'")
    return index_by_column


def _parse_row(row: dict[str, str], root: Path, location: str) -> ClipEntry:
    is_fight = _IS_FIGHT_BY_FLAG.get(_strip_zero_fraction(row["label"].lower()), parse_label(row["label"]))
    if is_fight is None:
        raise UsageError(f"{location}: the label is {row['label']!r}; expected fight or normal, or 1 or 0")
    name = row["path"].replace("\\", "/")
    if not (root / name).is_file():
        raise UsageError(f"{location}: no such file: {root / name}")
    start_s, end_s = (_parse_time(row.get(column, ""), column, location) for column in ("start_s", "end_s"))
    if end_s is not None and end_s <= (start_s or 0):
        raise UsageError(f"{location}: end_s is {end_s:g}; expected a time after start_s, which is {start_s or 0:g}")
    fold, split = _parse_fold_and_split(row.get("fold", ""), row.get("split", ""), location)
    return ClipEntry(
        location,
        root / name,
        is_fight,
        group=row.get("group") or name,
        action=row.get("action", "").lower(),
        dataset=row.get("dataset", "").lower() or DEFAULT_DATASET,
        fold=fold,
        split=split,
        start_s=start_s,
        end_s=end_s,
    )


def _strip_zero_fraction(text: str) -> str:
    """Return `2` for `2.0` and `2,0`, which spreadsheets write."""
    return re.sub(r"[.,]0*$", "", text)


def _parse_fold_and_split(fold_text: str, split_text: str, location: str) -> tuple[int | None, Split | None]:
    split = parse_split(split_text)
    if split_text and not split:
        raise UsageError(f"{location}: the split is {split_text!r}; expected train, val or test")
    if not fold_text or (split and parse_split(fold_text) == split):
        return None, split
    digit = _strip_zero_fraction(fold_text)
    if digit not in map(str, range(FOLD_COUNT)):
        raise UsageError(f"{location}: the fold is {fold_text!r}; expected 0 to {FOLD_COUNT - 1}")
    if split and int(digit) not in FOLDS_BY_SPLIT[split]:
        raise UsageError(
            f"{location}: the split {split_text!r} contradicts fold {digit} (0 is test, 1 is val, 2 to 4 are train); "
            "remove one of the two columns"
        )
    return int(digit), split


def _parse_time(text: str, column: str, location: str) -> float | None:
    """Return the seconds of `text`, which is S, M:SS or H:MM:SS with an optional fraction, or None if it is empty."""
    if not text:
        return None
    match = _TIME_PATTERN.fullmatch(text.lower())
    if not match:
        raise UsageError(f"{location}: {column} is {text!r}; expected a time in the file, such as 75.5 or 1:15.5")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds
