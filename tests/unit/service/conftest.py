from contextlib import closing

import pytest

from edge.storage.database import Database
from tests.support.clock import FakeClock


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "store")) as opened:
        yield opened
