"""CSV that a spreadsheet decodes correctly, with formula injection escaped."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

_ROWS_PER_CHUNK = 1000
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])")  # noqa: RUF001
"""Also matches after other separators, since a spreadsheet that is configured for one splits the cell there."""


def iter_csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """Yield `header` and `rows` as UTF-8 CSV, in chunks that are suitable for streaming."""
    yield "\ufeff".encode()  # Without a byte order mark, Excel assumes another encoding.
    remaining_rows = iter(rows)
    chunk: list[Sequence[object]] = [header]
    while chunk:
        buffer = io.StringIO()
        csv.writer(buffer).writerows(map(_escape_formula, row) for row in chunk)
        yield buffer.getvalue().encode(errors="backslashreplace")
        chunk = list(islice(remaining_rows, _ROWS_PER_CHUNK))


def _escape_formula(cell: object) -> object:
    return _FORMULA_START.sub(r"\1'", cell) if isinstance(cell, str) else cell
