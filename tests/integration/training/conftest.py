import pytest

from tests.support.training import load_snippets, write_yolo_dataset


@pytest.fixture(scope="session")
def yolo_config_path(tmp_path_factory):
    return write_yolo_dataset(tmp_path_factory.mktemp("yolo"))


@pytest.fixture(scope="session")
def snippets(yolo_config_path):
    return load_snippets(yolo_config_path)
