from unittest.mock import Mock

import pytest

from edge.utils.cache import DiskCache, compute_cache_key, get_cache_root

CACHE = DiskCache("results", version=1)


@pytest.fixture(autouse=True)
def isolate_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_cache_key_is_stable():
    assert compute_cache_key("http://127.0.0.1/hook") == "b2d9685919dc87e4893aab18"


def test_disk_cache_creates_entry_once():
    create = Mock(return_value=b"value")
    assert [CACHE.get_or_create("key", create=create) for _ in range(2)] == [b"value", b"value"]
    create.assert_called_once()


def test_disk_cache_misses_for_other_key():
    CACHE.write("key", 1, data=b"value")
    assert CACHE.read("key", 2) is None


def test_disk_cache_misses_for_other_version():
    CACHE.write("key", data=b"value")
    assert DiskCache(CACHE.name, version=2).read("key") is None


def test_disk_cache_replaces_truncated_entry():
    CACHE.write("key", data=b"old value")
    path = CACHE.get_path("key")
    path.write_bytes(path.read_bytes()[:-1])
    assert CACHE.get_or_create("key", create=lambda: b"new value") == b"new value"
    assert CACHE.read("key") == b"new value"


def test_disk_cache_computes_value_if_directory_is_unusable():
    get_cache_root().touch()
    assert CACHE.get_or_create("key", create=lambda: b"value") == b"value"


def test_cache_root_is_private():
    assert CACHE.directory.parent.stat().st_mode & 0o777 == 0o700
