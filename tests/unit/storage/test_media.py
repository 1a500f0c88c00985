"""Media file names, snapshots and finalization."""

from edge.storage.events import EventRepository, MediaNames
from edge.storage.media import MediaStore, build_media_names, find_media_file
from tests.support.storage import add_stored_event


def test_media_names_are_unique_for_equal_start_times():
    first = build_media_names("a", 1e9)
    second = build_media_names("b", 1e9)
    assert len({first.snapshot, first.clip, second.snapshot, second.clip}) == 4


def test_save_snapshot_does_not_recreate_a_missing_directory(database, caplog):
    database.directory.rename(database.directory.with_name("moved"))
    database.flush_backlog()
    media_store = MediaStore(database)
    media_store.save_snapshot("media/day/a.jpg", b"jpeg")
    assert not database.directory.exists()
    assert media_store.failure_count == 1
    assert "a.jpg was not saved: the directory is missing" in caplog.text


def test_finalize_media_discards_an_empty_file(database):
    add_stored_event(database, "a", clip=b"")
    media_store = MediaStore(database)
    media_store.save_snapshot("media/day/a.jpg", b"jpeg")
    media = media_store.finalize_media("a", MediaNames("media/day/a.jpg", "media/day/a.mp4"))
    event = EventRepository(database).get_event("a")
    assert media == event.media == MediaNames("media/day/a.jpg", None)
    assert event.size_bytes == 4
    assert not (database.directory / "media/day/a.mp4").exists()


def test_find_media_file_rejects_a_path_outside_the_media_directory(database):
    add_stored_event(database, "a", clip=b"clip")
    assert find_media_file(database.directory, "media/day/a.mp4").read_bytes() == b"clip"
    assert find_media_file(database.directory, "media/../events.sqlite") is None
