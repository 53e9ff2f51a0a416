"""A call and its answer, whichever of the three APIs carried them."""

import json
import mimetypes
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from harness.core.model import Told

Json = dict[str, Any]
NAME = "scripted"
CONTEXT_LENGTH = 200_000
"""In tokens, as the model's card says."""
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)")
_SHORTEST_DELTA, _MOST_DELTAS = 16, 40


@dataclass(frozen=True, slots=True)
class Asked:
    messages: tuple[Told, ...]
    tools: Mapping[str, Json] = field(default_factory=dict)
    """The JSON Schema of each tool's arguments."""
    result_of: str = ""
    """The id of the latest tool call whose output is among the messages."""
    wants_json: bool = False

    @property
    def size(self) -> int:
        """In characters."""
        return sum(len(message.text) for message in self.messages)

    @property
    def tokens(self) -> int:
        return sum(tokens(message.text) for message in self.messages)


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As JSON."""


@dataclass(frozen=True, slots=True)
class ModelReply:
    id: str
    pieces: tuple[str, ...] = ()
    """Its words, as they are streamed."""
    thinks: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tokens_in: int = 0
    out_of_tokens: bool = False
    """It stops at the token limit."""

    @property
    def says(self) -> str:
        return "".join(self.pieces)

    @property
    def tokens_out(self) -> int:
        return tokens(self.says + self.thinks + "".join(call.arguments for call in self.tool_calls))


@dataclass(frozen=True, slots=True)
class Frame:
    """One server-sent event."""

    data: Json | str
    event: str = ""
    piece: bool = False
    """It carries one of the answer's pieces."""

    def encoded(self) -> bytes:
        data = self.data if isinstance(self.data, str) else json.dumps(self.data)
        return (f"event: {self.event}\n" * bool(self.event) + f"data: {data}\n\n").encode()


class Api(Protocol):
    def read(self, body: Json) -> Asked:
        """May raise anything for a body of the wrong shape."""

    def check(self, body: Json, betas: str) -> None:
        """Raises `InvalidRequest` if the provider would refuse it. `betas` is the header `anthropic-beta`."""

    def history(self, body: Json) -> list[Json]:
        """The turns, as they were sent."""

    def whole(self, body: Json, answer: ModelReply) -> Json: ...

    def stream(self, body: Json, answer: ModelReply) -> Iterator[Frame]: ...

    def error(self, status: int, message: str, param: str | None = None) -> Json: ...

    def context_error(self, tokens: int) -> Json:
        """The body of the 400 for a request of so many tokens."""


def tokens(text: str) -> int:
    return len(text) // 4 + 1


def deltas(text: str) -> tuple[str, ...]:
    size = max(_SHORTEST_DELTA, len(text) // _MOST_DELTAS + 1)
    return tuple(text[at : at + size] for at in range(0, len(text), size))


def told(role: str, content: str | Iterable[Json] | None) -> Told:
    """The three APIs name a message's parts in ways that do not clash, so one reader serves them."""
    parts = [{"text": content}] if isinstance(content, str) else list(content or ())
    texts = (part.get("text") or _plain_document(part) for part in parts)
    # An agent sends the same history again and again, and the sandbox keeps each call.
    text = sys.intern("\n".join(filter(None, texts)).encode(errors="replace").decode())
    return Told("system" if role == "developer" else role, text, tuple(filter(None, map(_media_type, parts))))


def _plain_document(part: Json) -> str:
    source = part.get("source") or {}
    return str(source["data"]) if source.get("type") == "text" else ""


def _media_type(part: Json) -> str:
    kind = part.get("type", "")
    if not re.search("image|audio|video|file|document", kind):
        return ""
    inner = part.get(kind) or part.get("source") or part.get("image_url") or part
    inner = {"url": inner} if isinstance(inner, str) else inner
    address = inner.get("url") or inner.get("file_data") or inner.get("file_url") or ""
    if found := _DATA_URL.match(address):
        return found[1]
    if "audio" in kind:
        return f"audio/{inner.get('format', '*')}"
    guessed = mimetypes.guess_type(inner.get("filename") or address.partition("?")[0])[0]
    return inner.get("media_type") or guessed or ("image/*" if "image" in kind else "application/*")
