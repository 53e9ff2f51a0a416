"""Durations as people write them: `90`, `90s`, `500ms`, `2m`, `24h`, `7d`."""

import re

_UNITS = {"": 1.0, "ms": 0.001, "s": 1.0, "sec": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_LONGEST = 3650 * 86400.0


def parse_duration(value: object) -> float:
    """Seconds. Raises `ValueError` with a message for the user."""
    match = re.fullmatch(
        r"\s*([0-9]{1,12}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})\s*([a-z]*)\s*", str(value).lower()
    )
    if not match or match[2] not in _UNITS:
        raise ValueError(f"{str(value)[:40]!r} is not a duration; write one like 90, 90s, 500ms, 2m or 24h")
    seconds = float(match[1]) * _UNITS[match[2]]
    if seconds > _LONGEST:
        raise ValueError(f"{value!r} is longer than ten years")
    return seconds


def show_duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{round(seconds, 1):g}s"
