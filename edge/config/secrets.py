"""Expands `${NAME}` from systemd's credentials, the `EDGE_SECRETS` directory or the environment, in that order."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from edge.errors import UsageError

_PLACEHOLDER_PATTERN = re.compile(r"\$\{(\w+)\}")
_MISTYPED_PLACEHOLDER_PATTERN = re.compile(
    r"""\$\{ | \$\(\w+\) | \{\{\ *\w+\ *\}\}
    | (?<![^:/=@\ ]) (\$[A-Z_][A-Z\d_]+ | \{\$?[A-Z_][A-Z\d_]+\} | %[A-Z_][A-Z\d_]{2,}%) (?![^:/@&?.])""",
    re.VERBOSE,
)
"""Other tools' syntax. An upper-case name counts only as a whole value or URL part, as a password may contain `$`."""
_DIRECTORY_VARIABLES = ("CREDENTIALS_DIRECTORY", "EDGE_SECRETS")


def expand_secrets(text: str) -> str:
    """Replace each `${NAME}` in `text` with its value. Raises `UsageError` if one is not set."""
    return _PLACEHOLDER_PATTERN.sub(lambda match: _read_secret(match[1]), text)


def expand_url_secrets(url: str) -> str:
    """Like `expand_secrets`, but percent-encode the values in the userinfo and the query of `url`."""

    def expand_placeholder(match: re.Match[str]) -> str:
        value = _read_secret(match[1])
        is_userinfo_or_query = "@" in url[match.end() :] or "?" in url[: match.start()]
        return quote(value, safe="", errors="surrogateescape") if is_userinfo_or_query else value

    return _PLACEHOLDER_PATTERN.sub(expand_placeholder, url)


def list_placeholders(text: str) -> list[str]:
    """Return each distinct `${NAME}` in `text`."""
    return list(dict.fromkeys(match[0] for match in _PLACEHOLDER_PATTERN.finditer(text)))


def find_placeholder_mistake(text: str) -> str | None:
    """Return a message if `text` seems to name a secret in a syntax that is not expanded. It never quotes `text`."""
    literal_text = _PLACEHOLDER_PATTERN.sub("x", text)
    names = re.findall(r"\$([^\W\d]\w+)", literal_text)
    is_mistyped = _MISTYPED_PLACEHOLDER_PATTERN.search(literal_text) or any(map(_is_secret_name, names))
    if not is_mistyped:
        return None
    return "$NAME and similar forms are not expanded; write ${NAME}, with braces, or move a literal $ into a secret"


def _is_secret_name(name: str) -> bool:
    """Return whether `name` is set as a secret, or is like `mqtt_password`."""
    with suppress(UsageError, OSError):
        _read_secret(name)
        return True
    return bool(re.search(r"_(pass(word)?|pw|secret|token|key|user|url)$", name, re.IGNORECASE))


def _read_secret(name: str) -> str:
    for directory in filter(None, map(os.environ.get, _DIRECTORY_VARIABLES)):
        path = Path(directory) / name
        if path.exists():
            return path.read_text(encoding="utf-8-sig", errors="surrogateescape").rstrip("\r\n")
    if name not in os.environ:
        raise UsageError(f"${{{name}}} is not set; give it as a secret's file, a credential or an environment variable")
    return os.environ[name]
