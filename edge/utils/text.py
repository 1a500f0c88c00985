"""Slugs and escaping."""

import re


def slugify(name: str) -> str:
    """Return `name` in the ASCII characters that MQTT topics and Home Assistant identifiers allow."""
    words = re.sub(r"[^\w-]+", "_", name).strip("_")
    return words.encode("punycode").decode().removesuffix("-")


def escape_unprintable(text: str) -> str:
    """Escape line breaks, terminal control codes and undecodable bytes in `text`. File names may contain them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
