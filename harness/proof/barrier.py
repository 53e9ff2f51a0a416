"""The last search for secrets and ids before something shareable is written.

A hit costs a proof, so it must not happen by chance: `35` is in most digests and in many durations, and a
check may well be named after its bot. The less a field's content is ours to choose, the longer a value must
be to count there. Enum values and the format's own keys are fixed words, and hold nothing.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum

from pydantic import BaseModel

from harness.chat.results import PlatformResult
from harness.redact import known_secrets, scrub

# The shortest value that is not there by chance.
_ANYWHERE = 16
_ID_AS_NUMBER = 9
_ID_IN_NAME = 6
_NONCE_IN_NAME = 8

_NAMES = frozenset({"check", "matrix"})


def find_leak(proof: BaseModel, data: bytes, result: PlatformResult) -> str | None:
    """What kind of private value the proof holds, and where. Never the value."""
    if holds_secret(data.decode()):
        return "a secret"
    ids = {value.lstrip("-") for value in _private(result) if re.fullmatch(r"-?[0-9]+", value)}
    nonces = {n for cell in result.cells for t in cell.tries for n in t.nonces if len(n) >= _NONCE_IN_NAME}
    long = {value for value in ids | nonces if len(value) >= _ANYWHERE}
    sizes = {len(value) for value in long | nonces}
    for field, value in set(_fields(proof)):
        text = str(value)
        pieces = {text[i : i + size] for size in sizes for i in range(len(text) - size + 1)}
        if field in _NAMES:
            if scrub(text) != text:
                return f"a secret in the name of a {field}"
            if pieces & nonces or ids.intersection(re.findall(rf"[0-9]{{{_ID_IN_NAME},}}", text)):
                return f"an id or a nonce in the name of a {field}"
        elif pieces & long or (len(text) >= _ID_AS_NUMBER and text in ids):
            return f"an id or a nonce in `{field}`"
    return None


def holds_secret(text: str) -> bool:
    """For finished text of any format. A short secret is looked for in names, before the text is made."""
    return any(len(secret) >= _ANYWHERE and secret in text for secret in known_secrets())


def _private(result: PlatformResult) -> Iterable[str]:
    yield from result.private
    yield from result.target.split()
    lanes = {lane for cell in result.cells for attempt in cell.tries for lane in attempt.lanes}
    yield from (str(number) for lane in lanes for number in (lane.chat, lane.thread) if number)


def _fields(value: object, field: str = "") -> Iterator[tuple[str, str | int]]:
    if isinstance(value, BaseModel):
        for name, inner in value:
            yield from _fields(inner, name)
    elif isinstance(value, tuple):
        for inner in value:
            yield from _fields(inner, field)
    elif isinstance(value, str | int) and not isinstance(value, Enum | bool):
        yield field, value
