"""`--switch NAME[=VALUE]`, read into `Switches`."""

import dataclasses
import difflib
import re
from collections.abc import Callable, Iterable
from typing import Any

from harness.drivers.addresses import is_loopback
from harness.errors import InputError
from harness.files.durations import parse_duration
from harness.sandbox.base import Switches

_FLAGS = dict.fromkeys(("", "on", "true", "yes", "1"), True) | dict.fromkeys(
    ("off", "false", "no", "0"), False
)


def _nearest(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"


def _flag(value: str) -> bool:
    if value not in _FLAGS:
        raise ValueError("it takes no value, or on or off")
    return _FLAGS[value]


def _chance(value: str) -> float:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(%?)", value or "1")
    if not match or (chance := float(match[1]) / (100 if match[2] else 1)) > 1:
        raise ValueError("it takes a chance from 0 to 1, such as 0.1 or 10%")
    return chance


def _duration(value: str) -> float:
    if not value:
        raise ValueError("it needs a duration, such as 50ms or 2s")
    return parse_duration(value)


def _signed_duration(value: str) -> float:
    return -_duration(value[1:]) if value.startswith("-") else _duration(value.removeprefix("+"))


def _permissions(value: str) -> frozenset[str]:
    from harness.sandbox.discord.bits import Permission

    known = [name.lower() for name in Permission.__members__]
    names = [re.sub(r"[ -]+", "_", name.strip()) for name in value.strip(", ").split(",")]
    for name in names:
        if name not in known:
            raise ValueError(f"{name!r} is not a permission; {_nearest(name, known)}")
    return frozenset(names)


def _party(value: str) -> str:
    if value not in ("bot", "sender", "both"):
        raise ValueError("it takes bot, sender or both")
    return value


def _whole_number(value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", value):
        raise ValueError("it takes a whole number")
    return int(value)


def _port(value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", value) or not 0 < int(value) < 2**16:
        raise ValueError("it takes the port that the bot listens on, such as 8080")
    return int(value)


def _loopback_url(value: str) -> str:
    if not re.match(r"https?://", value) or not is_loopback(value):
        raise ValueError("it takes a loopback address, such as http://127.0.0.1:3000/interactions")
    return value


_BY_DEFAULT: dict[type, Callable[[str], object]] = {
    bool: _flag,
    float: _chance,
    frozenset: _permissions,
    str: _party,
    int: _whole_number,
}
READERS = (
    {field.name.replace("_", "-"): _BY_DEFAULT[type(field.default)] for field in dataclasses.fields(Switches)}
    | dict.fromkeys(("latency", "group-lag", "retry-after"), _duration)
    | {"clock-skew": _signed_duration, "webhook-port": _port, "interactions-url": _loopback_url}
)


def parse_switches(texts: Iterable[str]) -> Switches:
    """A later value beats an earlier one, except that denied permissions add up."""
    values: dict[str, Any] = {}
    for text in texts:
        name, _, typed = (part.strip() for part in text.partition("="))
        name = name.lower().replace("_", "-")
        typed = typed if name.endswith("url") else typed.lower()
        if name not in READERS:
            raise InputError(
                f"There is no sandbox switch called {name[:40]!r}; {_nearest(name, READERS)}",
                "Write each as --switch NAME or --switch NAME=VALUE.",
            )
        try:
            value = READERS[name](typed)
        except ValueError as error:
            raise InputError(
                f"The sandbox switch {name} cannot be {typed[:40]!r}: {error}",
                f"Write it as --switch {name}=VALUE.",
            ) from None
        field = name.replace("-", "_")
        values[field] = value | values.get(field, value) if isinstance(value, frozenset) else value
    return Switches(**values)
