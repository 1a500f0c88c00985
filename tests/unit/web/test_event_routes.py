"""Listing, reviewing and exporting events, on a database that is migrated from schema version 1."""

import csv
import io
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.outputs.csv import iter_csv_chunks
from edge.storage.database import DATABASE_NAME, Database
from edge.storage.events import EventRepository, MediaNames
from edge.storage.migrations import MIGRATIONS
from tests.support.storage import add_stored_event

EVENT_COUNT = 2500
FIRST_START_TIME = 1_790_000_000.25
FORMULA = '=HYPERLINK("x");+1'


@pytest.fixture
def database(tmp_path):
    """Event `e<n>` belongs to the camera "gate" if n is even, else `FORMULA`. Three events share each start time."""
    directory = tmp_path / "store"
    directory.mkdir()
    with closing(sqlite3.connect(directory / DATABASE_NAME)) as connection, connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {MIGRATIONS[0]} PRAGMA user_version = 1;")
        connection.executemany(
            "INSERT INTO events VALUES (?1, ?2, ?3, ?3 + 4, ?3, 0.9, '[1,2,3,4]', '[\"kick\"]', 1, NULL, NULL, 0, ?3)",
            [
                (f"e{index}", ("gate", FORMULA)[index % 2], FIRST_START_TIME + index // 3)
                for index in range(EVENT_COUNT)
            ],
        )
    with closing(Database(directory)) as database:
        yield database


def list_event_indices(client, **query):
    indices = []
    cursor = ""
    while cursor is not None:
        page = client.get("/api/events", params=query | {"limit": 400, "cursor": cursor}).json()
        indices += [int(event["id"][1:]) for event in page["events"]]
        cursor = page["next"]
    return indices


def test_pagination_returns_each_event_once_newest_first(client):
    assert list_event_indices(client) == list(reversed(range(EVENT_COUNT)))


@pytest.mark.parametrize(
    ("query", "expected_indices"),
    [
        ({"camera": FORMULA, "since": FIRST_START_TIME + 0.5, "until": FIRST_START_TIME + 2.5}, [7, 5, 3]),
        ({"since": "0001-01-01", "until": "2020-02-29"}, []),
        ({"camera": "' OR 1 --"}, []),
    ],
)
def test_filter_selects_matching_events(client, query, expected_indices):
    assert list_event_indices(client, **query) == expected_indices


def test_verdict_filter_reflects_a_review(client):
    assert client.patch("/api/events/e7", json={"verdict": "false_alarm"}).json()["verdict"] == "false_alarm"
    assert list_event_indices(client, verdict="false_alarm") == list_event_indices(client, verdict="reviewed") == [7]
    assert len(list_event_indices(client, verdict="unreviewed")) == EVENT_COUNT - 1


def test_migrated_event_has_no_timeline(client):
    event = client.get("/api/events/e7").json()
    assert (event["box"], event["actions"], event["timeline"], event["clip"]) == ([1, 2, 3, 4], ["kick"], [], None)


@pytest.mark.parametrize(
    ("query", "expected_text"), [({"since": "monday"}, "since"), ({"limit": 0}, "limit"), ({"camra": "x"}, "'camera'")]
)
def test_invalid_query_error_names_the_parameter(client, query, expected_text):
    response = client.get("/api/events", params=query)
    assert response.status_code == 400
    assert expected_text in response.json()["error"]


def test_review_of_an_unknown_event_returns_404(client):
    assert client.patch("/api/events/none", json={"verdict": None}).status_code == 404


def test_review_with_a_non_object_body_returns_400(client):
    assert client.patch("/api/events/e7", json=[1]).status_code == 400


def test_routes_return_503_during_a_storage_fault(client, database):
    database.directory.rename(database.directory.with_name("moved"))
    responses = [
        client.get("/api/events"),
        client.get("/api/events.csv"),
        client.patch("/api/events/e7", json={"verdict": "fight"}),
    ]
    assert [response.status_code for response in responses] == [503] * 3


def test_zip_export_without_reviewed_clips_returns_404(client):
    assert client.get("/api/reviewed.zip").status_code == 404


def test_csv_export_escapes_formulas(client):
    rows = list(csv.DictReader(io.StringIO(client.get("/api/events.csv").content.decode("utf-8-sig"))))
    assert len(rows) == EVENT_COUNT
    assert (rows[0]["camera"], rows[0]["duration_s"], rows[0]["alerted"]) == ("'=HYPERLINK(\"x\");'+1", "4.0", "1")


def test_clip_route_supports_range_requests(client, database):
    add_stored_event(database, "a", clip=b"0123456789")
    response = client.get("/api/events/a/clip.mp4", headers={"Range": "bytes=2-4"})
    assert (response.status_code, response.content) == (206, b"234")


def test_snapshot_route_serves_no_file_outside_the_media_directory(client, database):
    add_stored_event(database, "a", clip=b"clip")
    EventRepository(database).set_media("a", MediaNames(f"media/../{DATABASE_NAME}", None), 1)
    assert client.get("/api/events/a/snapshot.jpg").status_code == 404


@given(st.lists(st.text('=+-@;,"\t\r\n a1', max_size=6), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_csv_has_no_formula_under_any_delimiter(cells, delimiter):
    text = b"".join(iter_csv_chunks(["name"], [cells])).decode("utf-8-sig")
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)
