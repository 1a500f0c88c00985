"""Converts a number that is written with a unit, such as `500MB`, to the unit that its key names."""

import re

_BYTE_EXPONENTS = {"k": 1, "m": 2, "g": 3, "t": 4}
_GB_BY_UNIT = {
    prefix + suffix: base**exponent / 1e9
    for prefix, exponent in _BYTE_EXPONENTS.items()
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_SECONDS_BY_UNIT = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400.0),
}
_FACTORS_BY_KEY_SUFFIX: dict[str, dict[str, float]] = {
    "gb": _GB_BY_UNIT,
    "s": _SECONDS_BY_UNIT,
    "days": {unit: seconds / 86400 for unit, seconds in _SECONDS_BY_UNIT.items()},
    "hz": {"hz": 1, "fps": 1},
    "rate": {"hz": 1, "fps": 1},
    "degrees": {"°": 1, "deg": 1, "degrees": 1},
    "threshold": {"%": 0.01},
}
_QUANTITY_PATTERN = re.compile(r"(-?(?:\d+(?:\.\d*)?|\.\d+))\s*([a-z%°]+)")


def convert_quantity(key: str, text: str) -> str:
    """Return `text` as a plain number in the unit of `key`'s last word, or unchanged if it has no unit of that kind."""
    factors = _FACTORS_BY_KEY_SUFFIX.get(key.rpartition("_")[2])
    match = _QUANTITY_PATTERN.fullmatch(text.strip().lower()) if factors else None
    if not (factors and match and match[2] in factors):
        return text
    return f"{float(match[1]) * factors[match[2]]:.12g}"
