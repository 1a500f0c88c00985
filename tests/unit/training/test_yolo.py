import pytest

from edge.errors import UsageError
from tests.support.training import load_snippets, write_yolo_dataset


@pytest.fixture
def config_path(tmp_path):
    return write_yolo_dataset(tmp_path)


def test_load_yolo_snippets_joins_consecutive_frames(config_path):
    (snippet,) = load_snippets(config_path)
    assert (snippet.weight, snippet.has_motion, snippet.is_fight) == (12, True, True)


def test_load_yolo_snippets_reports_file_and_line_of_invalid_label(config_path):
    (config_path.parent / "labels/train/yard_3.txt").write_text("\n0 120 80 30 60\n")
    with pytest.raises(UsageError, match=r"yard_3.txt, line 2"):
        load_snippets(config_path)


def test_load_yolo_snippets_rejects_empty_train_list(tmp_path):
    (tmp_path / "data.yaml").write_text("train: []\nnames: [idle]\n")
    with pytest.raises(UsageError, match="no training images"):
        load_snippets(tmp_path / "data.yaml")
