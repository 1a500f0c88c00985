"""The guard against writing to the file system underneath an unmounted disk."""

import shutil
from contextlib import closing

import pytest

from edge.storage.database import Database
from edge.utils.cache import compute_cache_key, get_cache_directory, get_cache_root
from edge.utils.filesystem import get_state_directory


@pytest.fixture(autouse=True)
def isolate_user_directories(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def get_fault_at_startup(directory):
    with closing(Database(directory)) as database:
        return database.fault


def write_cache_marker(directory, content):
    """Write the marker as release 0.1 does."""
    (get_cache_directory("stores") / compute_cache_key(str(directory))).write_text(content)


def test_missing_directory_is_not_recreated_after_the_cache_is_deleted(tmp_path):
    directory = tmp_path / "store"
    assert get_fault_at_startup(directory) == ""
    shutil.rmtree(directory)
    shutil.rmtree(get_cache_root(), ignore_errors=True)
    assert "missing" in get_fault_at_startup(directory)
    assert not directory.exists()


def test_cache_marker_is_migrated_while_the_directory_is_missing(tmp_path):
    directory = tmp_path / "store"
    write_cache_marker(directory, "")
    assert "missing" in get_fault_at_startup(directory)
    shutil.rmtree(get_cache_root())
    assert "missing" in get_fault_at_startup(directory)
    assert not directory.exists()


def test_migrated_marker_still_requires_a_mount_point(tmp_path):
    directory = tmp_path / "usb"
    directory.mkdir()
    write_cache_marker(directory, "mount point")
    assert "missing" in get_fault_at_startup(directory)
    shutil.rmtree(get_cache_root())
    assert "missing" in get_fault_at_startup(directory)
    assert not list(directory.iterdir())


def test_missing_state_directory_is_not_recreated_when_it_is_the_storage_directory():
    directory = get_state_directory()
    assert get_fault_at_startup(directory) == ""
    shutil.rmtree(directory)
    assert "missing" in get_fault_at_startup(directory)
    assert not directory.exists()


def test_manually_recreated_directory_gets_a_new_database(tmp_path):
    directory = tmp_path / "store"
    get_fault_at_startup(directory)
    shutil.rmtree(directory)
    directory.mkdir()
    assert get_fault_at_startup(directory) == ""
