"""The last search for secrets and ids before something shareable is written.

A hit costs a proof, so it must not happen by chance: `35` is in most digests and in many durations, and a
check may well be named after its bot. The less a field's content is ours to choose, the longer a value must
be to count there. Enum values and the format's own keys are fixed words, and hold nothing.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum

from pydantic import BaseModel

from harness.core.results import PlatformResult
from harness.proof.schema import Proof
from harness.redact import known_secrets, scrub

# The shortest value that is not there by chance.
_ANYWHERE = 16
_ID_AS_NUMBER = 9
_ID_IN_WORDS = 6
_NONCE_IN_WORDS = 8

_NAMES = {"check": "check", "matrix": "matrix", "name": "setting", "uses": "setting"}
_DIGEST = re.compile(r"(?=[0-9]*[a-f])[0-9a-f]{12,}|[0-9]{8}T[0-9]{12}Z")


class Barrier:
    """Each search says what kind of private value it found, and where. Never the value."""

    def __init__(self, private: Iterable[str] = (), nonces: Iterable[str] = ()) -> None:
        numbers = {value.lstrip("-") for value in private if re.fullmatch(r"-?[0-9]+", value)}
        # A Telegram group is -100… in the Bot API, and the rest of that everywhere else.
        self._ids = numbers | {number.removeprefix("100") for number in numbers if len(number) > 12}
        self._nonces = {nonce for nonce in nonces if len(nonce) >= _NONCE_IN_WORDS}
        self._long = {value for value in self._ids | self._nonces if len(value) >= _ANYWHERE}
        self._sizes = {len(value) for value in self._long | self._nonces}

    @classmethod
    def of_run(cls, result: PlatformResult) -> "Barrier":
        tries = [attempt for cell in result.cells for attempt in cell.tries]
        lanes = {lane for attempt in tries for lane in attempt.lanes}
        places = (str(number) for lane in lanes for number in (lane.chat, lane.thread) if number)
        nonces = (nonce for attempt in tries for nonce in attempt.nonces)
        return cls([*result.private, *result.target.split(), *places], nonces)

    def search_proof(self, proof: Proof, data: bytes) -> str | None:
        for field, value in set(_fields(proof)):
            text = str(value)
            if field in _NAMES:
                if leak := self.search_words(text):
                    return f"{leak} in the name of a {_NAMES[field]}"
            elif self._pieces(text) & self._long or (len(text) >= _ID_AS_NUMBER and text in self._ids):
                return f"an id or a nonce in `{field}`"
        return self.search_bytes(data)

    def search_words(self, text: str) -> str | None:
        """For text that a user chose, or that quotes such text."""
        if scrub(text) != text:
            return "a secret"
        numbers = re.findall(rf"[0-9]{{{_ID_IN_WORDS},}}", _DIGEST.sub(" ", text))
        if self._ids.intersection(numbers) or self._pieces(text) & (self._nonces | self._long):
            return "an id or a nonce"
        return None

    def search_bytes(self, data: bytes) -> str | None:
        """For a finished file, whose parts have been searched more closely."""
        long = (secret for secret in known_secrets() if len(secret) >= _ANYWHERE)
        return "a secret" if any(secret.encode(errors="replace") in data for secret in long) else None

    def _pieces(self, text: str) -> set[str]:
        return {text[i : i + size] for size in self._sizes for i in range(len(text) - size + 1)}


def _fields(value: object, field: str = "") -> Iterator[tuple[str, str | int]]:
    if isinstance(value, BaseModel):
        for name, inner in vars(value).items():
            yield from _fields(inner, name)
    elif isinstance(value, tuple):
        for inner in value:
            yield from _fields(inner, field)
    elif isinstance(value, str | int) and not isinstance(value, Enum | bool):
        yield field, value
