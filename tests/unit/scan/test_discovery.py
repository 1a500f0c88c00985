import os
import shutil

import cv2
import numpy as np
import pytest

from edge.outputs.reports import SourceFailure
from edge.scan.discovery import SkippedFile, find_recordings
from tests.support.paths import DEMO_CLIP

JPEG = cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1].tobytes()


@pytest.mark.parametrize("name", ["a.dat", "a.ps", "a.g64", "a"])
def test_video_is_found_whatever_its_suffix(name, tmp_path):
    shutil.copy(DEMO_CLIP, tmp_path / name)
    assert list(find_recordings([str(tmp_path)])) == [str(tmp_path / name)]


@pytest.mark.parametrize(("name", "content"), [("damaged.mp4", b"text"), ("untimed.dat", JPEG * 5)], ids=["mp4", "raw"])
def test_unusable_video_is_left_for_the_scan_to_report(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert list(find_recordings([str(tmp_path)])) == [str(tmp_path / name)]


@pytest.mark.parametrize(
    ("name", "create_file", "reason"),
    [
        ("notes.txt", lambda path: path.write_text("some notes\n" * 99), "not a video"),
        ("photo.jpg", lambda path: path.write_bytes(JPEG), "single picture"),
        ("empty", lambda path: path.touch(), "empty"),
        ("list", lambda path: path.write_text("ffconcat version 1.0\nfile a.mp4\n"), "playlist"),
        (".hidden.mp4", lambda path: path.touch(), "hidden"),
        ("pipe.mp4", os.mkfifo, "not a regular file"),
        ("loop", lambda path: path.symlink_to(path.parent), "a directory that contains it"),
        ("parent", lambda path: path.symlink_to(path.parent.parent), "a directory that contains it"),
        ("link.mp4", lambda path: path.symlink_to("a.mp4"), "the same file as"),
    ],
)
def test_other_file_is_skipped_with_its_reason(name, create_file, reason, tmp_path):
    shutil.copy(DEMO_CLIP, tmp_path / "a.mp4")
    create_file(tmp_path / name)
    items = list(find_recordings([str(tmp_path)]))
    items.remove(str(tmp_path / "a.mp4"))
    (skipped_file,) = items
    assert (type(skipped_file), skipped_file.source) == (SkippedFile, str(tmp_path / name))
    assert reason in skipped_file.message


def test_linked_directory_is_searched(tmp_path):
    for name in ("disk", "archive"):
        (tmp_path / name).mkdir()
    (tmp_path / "disk/a.mp4").touch()
    (tmp_path / "archive/link").symlink_to(tmp_path / "disk")
    assert list(find_recordings([str(tmp_path / "archive")])) == [str(tmp_path / "archive/link/a.mp4")]


def test_fifo_argument_is_skipped(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    assert list(map(type, find_recordings([str(tmp_path / "pipe.mp4")]))) == [SkippedFile]


def test_directory_without_videos_fails(tmp_path):
    assert list(find_recordings([str(tmp_path)])) == [SourceFailure(str(tmp_path), "holds no video files")]
