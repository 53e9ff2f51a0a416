"""What a driver does not understand, and the shapes of its last calls, by which that can be looked into.

A shape is safe to share. It is built from names and types alone, and no value is ever read into it.
"""

import inspect
import json
import logging
import re
import time
import traceback
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import asdict, dataclass
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import anyio

from harness.core.reasons import Reason
from harness.errors import Blocked, ungrouped
from harness.redact import scrub

T = TypeVar("T")

_KEPT = 50
_MOST_FIELDS = 150
_DEPTH = 5
_SAMPLED = 3
# With no digit, it is no id, token or nonce.
_NAME = r"[A-Za-z_]{1,48}"
_METHOD = re.compile(rf"{_NAME}( (/({_NAME}|@me|\*))+)?")
_FIELD = re.compile(rf"(\.({_NAME}|\*)|\[\])*: ({_NAME}|\*)")
_MISREADINGS = (LookupError, TypeError, ValueError, AttributeError, AssertionError)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Shape:
    method: str
    status: int | None
    """None for what was pushed, and 0 for a call that got no answer."""
    at_ms: int
    took_ms: int
    fields: list[str]


@dataclass(slots=True)
class Reply:
    status: int = 0
    body: object = None


class CallLog:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._recent: deque[tuple[str, int | None, float, float, object]] = deque(maxlen=_KEPT)
        self._unread: Blocked | None = None
        """An update could not be read. It may have been about any check, so none can be judged."""
        self._waiting: set[anyio.CancelScope] = set()

    @contextmanager
    def call(self, method: str) -> Iterator[Reply]:
        reply, began = Reply(), time.monotonic()
        try:
            yield reply
        finally:
            self._note(method, reply.status, began, reply.body)

    def pushed(self, name: str, body: object) -> None:
        self._note(name, None, time.monotonic(), body)

    def _note(self, method: str, status: int | None, began: float, body: object) -> None:
        # What led up to an unread update is worth more than what came after it.
        if self._unread is None:
            self._recent.append((method, status, began - self._began, time.monotonic() - began, body))

    def as_json(self) -> bytes:
        shapes = [
            Shape(method, status, round(at * 1000), round(took * 1000), sorted({*_fields(body)}))
            for method, status, at, took, body in self._recent
        ]
        return _shareable(shapes)

    @contextmanager
    def understanding(self) -> Iterator[None]:
        """Around a driver's work for its caller. It ends early if an update cannot be read meanwhile."""
        with anyio.CancelScope() as scope, _blocking("an answer"):
            self._waiting.add(scope)
            try:
                if self._unread is None:
                    yield
                else:
                    raise self._unread.with_traceback(None)
            finally:
                self._waiting.remove(scope)
        if self._unread:
            raise self._unread.with_traceback(None)

    async def watch(self, task: Callable[[], Awaitable[None]], missed: Callable[[object], None]) -> None:
        """Run a task that reads updates. The gap that `missed` reports makes the run ask, and so be told."""
        try:
            with _blocking("an update"), ungrouped():
                await task()
        except Blocked as problem:
            self._unread = self._unread or problem
            missed(self)
            for scope in self._waiting:
                scope.cancel()


def blocks_on_surprise(driver: type[T]) -> type[T]:
    """Puts each public call of a driver inside `understanding` of its `calls`."""

    def call(method: Callable[..., Awaitable[Any]]) -> Callable[..., Any]:
        async def guarded(self: Any, *args: Any, **options: Any) -> Any:
            with self.calls.understanding():
                return await method(self, *args, **options)

        return guarded

    def stream(method: Callable[..., AsyncGenerator[Any, None]]) -> Callable[..., Any]:
        async def guarded(*args: Any) -> AsyncGenerator[Any, None]:
            with _blocking("an answer"):
                async with aclosing(method(*args)) as pieces:
                    async for piece in pieces:
                        yield piece

        return guarded

    for name, method in list(vars(driver).items()):
        # Threads are tidied away whatever has happened.
        if name == "remove_thread" or name.startswith("_"):
            continue
        if inspect.iscoroutinefunction(method):
            setattr(driver, name, wraps(method)(call(method)))
        elif inspect.isasyncgenfunction(method):
            setattr(driver, name, wraps(method)(stream(method)))
    return driver


@contextmanager
def _blocking(what: str) -> Iterator[None]:
    try:
        yield
    except _MISREADINGS as error:
        log.debug("The driver did not understand %s", what, exc_info=True)
        # The error's own text may quote a message.
        place = traceback.extract_tb(error.__traceback__)[-1]
        detail = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
        raise Blocked(
            Reason.NOT_UNDERSTOOD,
            f"The harness did not understand {what} from the platform ({detail}). "
            "`harness proofs bundle` describes the last calls, for a bug report.",
        ) from None


def _name(name: object) -> str:
    return name if isinstance(name, str) and re.fullmatch(_NAME, name) and scrub(name) == name else "*"


def _fields(node: object, path: str = "", depth: int = 0) -> Iterator[str]:
    yield f"{path}: {_name(type(node).__name__)}"
    if depth == _DEPTH:
        return
    if hasattr(node, "CONSTRUCTOR_ID"):
        node = {name: value for name, value in vars(node).items() if value not in (None, False)}
    if isinstance(node, dict):
        for name, value in islice(node.items(), _MOST_FIELDS):
            yield from _fields(value, f"{path}.{_name(name)}", depth + 1)
    elif isinstance(node, list):
        for each in node[:_SAMPLED]:
            yield from _fields(each, f"{path}[]", depth + 1)


def _shareable(shapes: list[Shape]) -> bytes:
    calls = [
        Shape(
            shape.method if _METHOD.fullmatch(shape.method) else "*",
            None if shape.status is None else int(shape.status),
            int(shape.at_ms),
            int(shape.took_ms),
            sorted(sorted(filter(_FIELD.fullmatch, shape.fields), key=len)[:_MOST_FIELDS]),
        )
        for shape in shapes[-_KEPT:]
    ]
    return scrub(json.dumps({"version": 1, "calls": list(map(asdict, calls))}, indent=1)).encode()


def for_bundle(stored: bytes) -> bytes | None:
    """A stored `as_json`, through the allow-list again. None if it is something else."""
    try:
        return _shareable([Shape(**each) for each in json.loads(stored)["calls"]])
    except (*_MISREADINGS, OverflowError, RecursionError):
        return None
