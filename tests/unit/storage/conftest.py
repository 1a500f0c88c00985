from contextlib import closing

import pytest

from edge.storage.database import Database


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "store")) as database:
        yield database
