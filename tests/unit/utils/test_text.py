import re

from hypothesis import given
from hypothesis import strategies as st

from edge.utils.text import escape_unprintable, slugify


@given(st.text(min_size=1).filter(lambda name: any(map(str.isalnum, name))))
def test_slugify_returns_one_ascii_topic_level(name):
    assert re.fullmatch(r"[A-Za-z0-9_-]+", slugify(name))


def test_escape_unprintable_escapes_only_unprintable_characters():
    assert escape_unprintable("é\n\x1b[0m\udcff") == r"é\n\x1b[0m\udcff"
