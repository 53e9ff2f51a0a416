"""Handlers are registered by name where they are written, so the table of supported calls cannot drift."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

_Handler = TypeVar("_Handler", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Registry:
    """One group of calls, by their documented names."""

    title: str
    handlers: dict[str, Callable[..., Any]] = field(default_factory=dict)

    def __call__(self, *names: str) -> Callable[[_Handler], _Handler]:
        def register(handler: _Handler) -> _Handler:
            self.handlers.update(dict.fromkeys(names, handler))
            return handler

        return register
