import csv

import pytest

from edge.core.events import Action
from edge.outputs.csv import iter_csv_chunks
from edge.outputs.json_lines import format_json_line
from edge.outputs.reports import FrameReport, SourceFailure, StateChange
from edge.outputs.text import format_text_line, format_time


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (SourceFailure("a.mp4", "empty"), '{"type": "error", "source": "a.mp4", "message": "empty"}'),
        (
            StateChange("gate", "blind", "black", 1.23456),
            '{"type": "state", "camera": "gate", "state": "blind", "reason": "black", "time": 1.235}',
        ),
        (
            FrameReport("gate", 2.0, 0.500001, False, [Action("punch", (1, 2, 3, 4), 0.25, True)]),
            '{"type": "frame", "camera": "gate", "time": 2.0, "score": 0.5001, "alarm": false, '
            '"actions": [{"name": "punch", "box": [1, 2, 3, 4], "activation": 0.25, "violent": true}]}',
        ),
    ],
)
def test_json_line_has_the_released_fields(report, expected):
    assert format_json_line(report) == expected


def test_text_line_escapes_control_characters():
    assert format_text_line(SourceFailure("a\n\x1b.mp4", "empty")) == r"a\n\x1b.mp4: empty"


@pytest.mark.parametrize(("time_s", "expected"), [(5.04, "0:05.0"), (59.96, "1:00.0"), (3725, "1:02:05.0")])
def test_format_time_gives_the_position_in_a_file(time_s, expected):
    assert format_time(time_s) == expected


def parse_csv(rows):
    return list(csv.reader(b"".join(iter_csv_chunks(["value"], rows)).decode("utf-8-sig").splitlines()))[1:]


@pytest.mark.parametrize(("cell", "expected"), [("=1", "'=1"), (" @a", "' @a"), ("a;+1", "a;'+1"), (-1, "-1")])
def test_csv_escapes_formulas_in_text(cell, expected):
    assert parse_csv([[cell]]) == [[expected]]


def test_csv_keeps_every_row_across_chunks():
    assert parse_csv([index] for index in range(2500)) == [[str(index)] for index in range(2500)]
