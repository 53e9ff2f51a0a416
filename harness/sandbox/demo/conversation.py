"""What the bot sees of a chat and can do in it, the same on both platforms."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, Protocol

Style = Literal["markdown", "plain", "unescaped", "embed", "rich", "native"]
"""`markdown` renders bold, code and fences, and leaves stray marks alone. `unescaped` hands the text to
Telegram's own parser. `rich` is a Telegram rich message or Discord's Components V2. `native` is written
in the platform's own markup already."""


class CallFailed(Exception):
    """The platform answered a call with an error."""


@dataclass(frozen=True, slots=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    """Without the bot's mention. A slash command reads `/media status name=value`."""
    addressed: bool
    """It is a DM, mentions the bot, replies to it, or is a command meant for it."""
    author: int
    files: tuple[File, ...] = ()
    interaction: object | None = None
    """The `discord.Interaction` of a slash command."""
    edited: bool = False
    rest_of_album: bool = False
    quoted: str = ""
    """The text of the message that it replies to."""


@dataclass(frozen=True, slots=True)
class Post:
    text: str
    style: Style = "markdown"
    file: File | None = None
    buttons: tuple[str, ...] = ()
    reply: bool = True
    """Send it as a reply to the prompt."""
    pings: bool = False
    private: bool = False
    """Show the answer to a slash command only to the person who ran it."""


class Conversation(Protocol):
    """The DM, group or thread that one prompt came from. Calls raise `CallFailed`."""

    @property
    def limit(self) -> int:
        """The longest text of one message."""

    @property
    def chat(self) -> int:
        """For a thread, its parent."""

    @property
    def thread(self) -> int | None: ...

    @property
    def direct(self) -> bool: ...

    async def post(self, post: Post) -> int: ...

    async def edit(self, message: int, post: Post) -> None: ...

    async def delete(self, message: int) -> None: ...

    async def typing(self) -> None:
        """Show that an answer is coming. This defers a slash command."""

    async def pressed(self, message: int, only: int | None = None) -> str:
        """Wait for a button of that message to be pressed, by that user if named. Returns its label."""

    def moved(self, thread: int | None) -> "Conversation":
        """Another thread of this group, or for None the group itself, with no prompt to reply to."""

    async def branch(self, name: str) -> "Conversation":
        """A new thread that starts from the prompt, where that can be done; else this conversation."""


class Presses:
    """Button presses by chat and message. A press may come before the call that posted the button returns."""

    def __init__(self) -> None:
        self._queues: defaultdict[tuple[int, int], asyncio.Queue[tuple[str, int]]] = defaultdict(
            asyncio.Queue
        )

    def add(self, chat: int, message: int, label: str, user: int) -> None:
        self._queues[chat, message].put_nowait((label, user))

    async def take(self, chat: int, message: int, only: int | None) -> str:
        while True:
            label, user = await self._queues[chat, message].get()
            if only in (None, user):
                return label
