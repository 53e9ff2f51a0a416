"""The correct bot. Each defect overrides one of its methods."""

import logging
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import anyio

from harness.sandbox.demo import shell
from harness.sandbox.demo.conversation import CallFailed, Conversation, File, Post, Prompt, Style
from harness.sandbox.demo.text import split

log = logging.getLogger(__name__)

FALLBACK = "I do not know that one. Try /help."
APPROVE, DENY = "Approve once", "Deny"
STANDING_BUTTON = "Help"
"""It needs no memory of its message, so it outlives a restart."""
_TYPING_EVERY = 4.0
_DIRECTIVE = re.compile(r"^MEDIA:(\S+)$\n?", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class DemoAnswer:
    """The final answer to a prompt, of any length. A line `MEDIA:path` sends a file from `Bot.files`."""

    text: str
    files: tuple[File, ...] = ()
    style: Style = "markdown"
    private: bool = False


@dataclass(frozen=True, slots=True)
class Turn:
    bot: "Bot"
    chat: Conversation
    prompt: Prompt

    @property
    def lane(self) -> tuple[int, int | None]:
        return (self.chat.chat, self.chat.thread)

    @property
    def memory(self) -> dict[str, str]:
        """What the bot remembers of this DM, group or thread."""
        return self.bot.memories[self.lane]

    async def say(self, text: str, *files: File, style: Style = "markdown", private: bool = False) -> None:
        """Give the final answer. Status messages go straight to `chat`."""
        await self.bot.deliver(self, DemoAnswer(text, files, style, private))

    async def ask(self, text: str, *labels: str, only: int | None = None) -> tuple[int, str]:
        """Post buttons and wait. Returns the message and the label that was pressed."""
        message = await self.chat.post(Post(text, "plain", buttons=labels))
        return message, await self.chat.pressed(message, only)

    async def work(self, seconds: float) -> bool:
        """Be busy for a while. False if the work was cancelled."""
        with self.cancellable() as scope:
            await anyio.sleep(seconds)
        return not scope.cancelled_caught

    @contextmanager
    def cancellable(self) -> Iterator[anyio.CancelScope]:
        """A block that `Bot.cancel` ends."""
        with anyio.CancelScope() as scope:
            self.bot.jobs[self.lane].append(scope)
            try:
                yield scope
            finally:
                self.bot.jobs[self.lane].remove(scope)


@dataclass(frozen=True, slots=True)
class Skill:
    pattern: str
    """Searched for in the prompt; `.` also matches a line end."""
    run: Callable[[Turn, re.Match[str]], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Plugin:
    skills: Sequence[Skill] = ()
    """The first that matches, over all plugins in order, answers the prompt."""
    commands: Sequence[Mapping[str, Any]] = ()
    """Slash commands to register, in Discord's JSON. Of two with one name, the first counts."""
    services: Sequence[Callable[["Bot"], Coroutine[Any, Any, None]]] = ()
    """Tasks that run for as long as the bot does."""


class Bot:
    forgets_progress = False
    """Whether a restart makes the bot take old prompts for new ones."""

    def __init__(self, platform: str, token: str, plugins: Sequence[Plugin], delay: float = 0.0) -> None:
        self.platform = platform
        self.token = token
        self.plugins = plugins
        self.delay = delay
        self.free_threads: set[int] = set()
        """Threads in which the bot answers without being addressed."""
        self.files: dict[str, bytes] = {}
        """The files that the bot pretends to have written, by path."""
        self.memories: defaultdict[tuple[int, int | None], dict[str, str]] = defaultdict(dict)
        self.jobs: defaultdict[tuple[int, int | None], list[anyio.CancelScope]] = defaultdict(list)

    @property
    def commands(self) -> list[Mapping[str, Any]]:
        by_name: dict[str, Mapping[str, Any]] = {}
        for plugin in self.plugins:
            for command in plugin.commands:
                by_name.setdefault(command["name"], command)
        return list(by_name.values())

    async def receive(self, chat: Conversation, prompt: Prompt) -> None:
        turn = Turn(self, chat, prompt)
        if not self.hears(turn):
            return
        try:
            if prompt.interaction is None:  # Discord allows a slash command only 3 s.
                await anyio.sleep(self.delay)
            await self.respond(turn)
        except CallFailed as error:
            log.warning("gave up on a prompt: %s", error)

    def hears(self, turn: Turn) -> bool:
        new = not (turn.prompt.edited or turn.prompt.rest_of_album)
        return new and (turn.prompt.addressed or turn.chat.thread in self.free_threads)

    async def press(
        self, chat: Conversation, label: str, acknowledge: Callable[[], Awaitable[object]]
    ) -> None:
        await acknowledge()
        if label == STANDING_BUTTON:
            await self.receive(chat, Prompt("/help", True, 0))

    def approver(self, turn: Turn) -> int | None:
        return turn.prompt.author

    async def approved(self, turn: Turn, command: str) -> bool:
        message, label = await turn.ask(f"May I run this? {command}", APPROVE, DENY, only=self.approver(turn))
        await turn.chat.edit(message, Post(f"{label}: {command}", "plain"))
        return label == APPROVE

    async def run(self, turn: Turn, command: str) -> tuple[bool, str] | None:
        """Whether it succeeded and what it printed, or None if it was cancelled."""
        result = None
        with turn.cancellable() as job:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.keep_typing, turn)
                result = await shell.run(command, self.files)
                job.cancel()
        return result

    async def keep_typing(self, turn: Turn) -> None:
        await anyio.sleep(0.5)  # A quick job needs none.
        while True:
            with suppress(CallFailed):
                await turn.chat.typing()
            await anyio.sleep(_TYPING_EVERY)

    async def respond(self, turn: Turn) -> None:
        for plugin in self.plugins:
            for skill in plugin.skills:
                if match := re.search(skill.pattern, turn.prompt.text, re.DOTALL):
                    await skill.run(turn, match)
                    return
        await turn.say(FALLBACK)

    async def deliver(self, turn: Turn, answer: DemoAnswer) -> None:
        for post in self.posts(self.follow_directives(answer), turn.chat.limit):
            await turn.chat.post(post)

    def follow_directives(self, answer: DemoAnswer) -> DemoAnswer:
        paths = [path for path in _DIRECTIVE.findall(answer.text) if path in self.files]
        if not paths:
            return answer
        files = (File(PurePosixPath(path).name, self.files[path]) for path in paths)
        return replace(answer, text=_DIRECTIVE.sub("", answer.text).strip(), files=(*answer.files, *files))

    def posts(self, answer: DemoAnswer, limit: int) -> list[Post]:
        """The answer as messages. The first is the reply, and a short last one carries the first file."""
        posts = [Post(chunk, answer.style) for chunk in self.chunks(answer.text, limit) if chunk.strip()]
        files = list(answer.files)
        if files and posts and len(posts[-1].text) <= 1024:
            posts[-1] = replace(posts[-1], file=files.pop(0))
        posts += [Post("", file=file) for file in files]
        return [replace(post, reply=not index, private=answer.private) for index, post in enumerate(posts)]

    def chunks(self, text: str, limit: int) -> list[str]:
        return split(text, limit)

    def cancel(self, turn: Turn) -> bool:
        """Stop the work in the turn's lane. False if there was none."""
        jobs = self.jobs[turn.lane]
        for job in jobs:
            job.cancel()
        return bool(jobs)
