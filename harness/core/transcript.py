"""The record of one platform's part of a run: all that the judge may read."""

from dataclasses import dataclass

from harness.core.chat_events import Observation
from harness.core.run_events import Act
from harness.core.sandbox_events import SandboxEvent
from harness.core.values import Environment, Platform

Event = Observation | Act | SandboxEvent


@dataclass(frozen=True, slots=True)
class Entry:
    at: float
    """Seconds since the run began, on a monotonic clock. Each entry is later than the one before."""
    event: Event


@dataclass(frozen=True, slots=True)
class Header:
    run: str
    platform: Platform
    environment: Environment
    person: int | None = None
    """The only person whose messages and clicks count, if one is named."""
    timeout: float | None = None
    settle: float | None = None
    """With `timeout`, the run's overrides of what the matrices say."""
    notices: tuple[str, ...] = ()
    """The project's own, besides those of each check."""
    scripted_model: bool = False
    paced: bool = False
    """The platform's rate limits apply."""
    expected_errors: tuple[str, ...] = ()
    """The project's own, besides those of each check."""
    shared_bot: bool = False
    """The bot's process serves another platform too, so what it prints may be about that one."""
    deletions_unheard: bool = False
    """The observer is not told of a deletion when it happens, and has to ask."""


@dataclass(frozen=True, slots=True)
class Transcript:
    header: Header
    entries: tuple[Entry, ...]
