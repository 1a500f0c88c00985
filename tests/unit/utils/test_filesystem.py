import pytest

from edge.errors import UsageError
from edge.utils.filesystem import create_directory_atomically, refuse_overwrite, write_atomically, write_durably


def test_write_atomically_keeps_old_content_on_error(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(RuntimeError), write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        raise RuntimeError
    assert {child: child.read_text() for child in tmp_path.iterdir()} == {path: "old"}


def test_write_durably_follows_symbolic_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    write_durably(tmp_path / "link", "text")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "text"


def test_create_directory_atomically_leaves_nothing_on_error(tmp_path):
    with pytest.raises(RuntimeError), create_directory_atomically(tmp_path / "model") as temporary_directory:
        (temporary_directory / "file").touch()
        raise RuntimeError
    assert list(tmp_path.iterdir()) == []


def test_create_directory_atomically_rejects_non_empty_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="would be overwritten"), create_directory_atomically(tmp_path):
        pass


def test_refuse_overwrite_detects_link_to_input(tmp_path):
    (tmp_path / "input").touch()
    (tmp_path / "output").symlink_to(tmp_path / "input")
    with pytest.raises(UsageError, match="is an input"):
        refuse_overwrite(tmp_path / "output", [tmp_path / "missing", tmp_path / "input"])
