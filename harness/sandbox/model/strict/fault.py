"""What is wrong with a request, and how that is shown to the person who must fix it."""

import json
from collections.abc import Sequence
from typing import Any

IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_LONGEST_TEXT, _LONGEST_TURN = 120, 600


class InvalidRequest(Exception):
    """Its text is the provider's message."""

    def __init__(self, message: str, param: str | None = None, *, turn: int | None = None) -> None:
        super().__init__(message)
        self.param = param
        self.turn = turn
        """The place in the history of the turn that is at fault, if one is."""


def excerpt(history: Sequence[Any], turn: int) -> str:
    """The turn that is at fault, marked, between the turns that come just before and after it."""
    rows = []
    for index in range(max(turn - 1, 0), min(turn + 2, len(history))):
        text = json.dumps(_shortened(history[index]), ensure_ascii=False)
        rows.append(f"{'>' if index == turn else ' '} [{index}] {_cut(text, _LONGEST_TURN)}")
    return "\n".join(rows).encode(errors="replace").decode()


def _shortened(value: Any) -> Any:
    """Long texts are cut one by one, so that the ids which follow them still show."""
    if isinstance(value, dict):
        return {key: _shortened(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_shortened(inner) for inner in value]
    return _cut(value, _LONGEST_TEXT) if isinstance(value, str) else value


def _cut(text: str, limit: int) -> str:
    """Cuts between words, since a secret that is cut in two could no longer be masked."""
    if len(text) <= limit:
        return text
    return text[:limit].rpartition(" ")[0] + "…"
