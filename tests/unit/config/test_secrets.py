from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.config.secrets import expand_secrets, expand_url_secrets, find_placeholder_mistake
from edge.utils.urls import StreamUrl


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1))
def test_expand_url_secrets_preserves_any_password(password):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECRET", password)
        url = expand_url_secrets("rtsp://admin:${SECRET}@127.0.0.1:554/live?key=${SECRET}")
    parts = urlsplit(StreamUrl.parse(url).url)
    assert (parts.hostname, parts.port) == ("127.0.0.1", 554)
    assert (unquote(parts.password), unquote(parts.query)) == (password, f"key={password}")


@pytest.mark.parametrize("template", ["{}", "rtsp://admin:{}@127.0.0.1/live"])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((value, True) for value in ("$GATE", "$gate_password", "$(GATE)", "%GATE%", "{GATE}", "${GATE", "${A:-b}")),
        *((value, False) for value in ("${GATE}", "pa$$word", "PA$SWORD", "$ecret1", "%C3%A9", "a${GATE}b")),
    ],
)
def test_find_placeholder_mistake_tells_placeholders_from_passwords(template, value, expected):
    assert bool(find_placeholder_mistake(template.format(value))) == expected


def test_expand_secrets_prefers_file_to_environment(monkeypatch, tmp_path):
    (tmp_path / "SECRET").write_text("from file\r\n")
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    monkeypatch.setenv("EDGE_SECRETS", str(tmp_path))
    monkeypatch.setenv("SECRET", "from environment")
    assert expand_secrets("<${SECRET}>") == "<from file>"
