"""One bot's queue of updates. They stay until an offset confirms them, or a webhook takes them."""

import asyncio
import time
import zlib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import anyio

from harness.sandbox.telegram.botapi.render import View, reactions, user
from harness.sandbox.telegram.faults import Faults
from harness.sandbox.telegram.model import (
    Edited,
    Event,
    File,
    Json,
    Post,
    Posted,
    Pressed,
    Private,
    Reacted,
    Told,
)
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.world import unused_id

_FURTHEST_OFFSET = 11
"""Telegram ignores an offset that is further than this past its last update."""
_ONLY_ON_REQUEST = frozenset({"chat_member", "message_reaction", "message_reaction_count"})


@dataclass(slots=True, eq=False)
class Webhook:
    url: str
    address: str
    """Where the URL leads, known to be on loopback."""
    secret: str
    max_connections: int
    last_error: tuple[int, str] | None = None
    knocks: int = 0
    """How often its port has been found shut."""


@dataclass(frozen=True, slots=True, eq=False)
class Update:
    """Made into JSON only when it is delivered, since the sender's queue is often never read."""

    id: int
    kind: str
    event: Posted | Edited | Pressed | Reacted | Told
    about: Post | Told
    """As it was when the event happened."""
    date: int

    @property
    def queue(self) -> object:
        return self.event.by if isinstance(self.event, Pressed) else self.about.chat


class Inbox:
    def __init__(self, view: View, faults: Faults) -> None:
        self.view = view
        self.faults = faults
        self.pending: deque[Update] = deque()
        self.allowed: list[str] = []
        self.webhook: Webhook | None = None
        self.logged_out = False
        self.downloads: dict[str, File] = {}
        """By the paths that `getFile` has given out."""
        self._repeats: list[Update] = []
        self._held: dict[Post | Told, list[Update]] = {}
        self._last_id = unused_id()
        self._poller: object = None
        self._previous_poll = (0, float("-inf"))
        self.is_listening = False
        self._changed: anyio.Event | None = None
        view.world.listeners.append(self._hear)

    async def changed(self) -> None:
        self._changed = self._changed or anyio.Event()
        await self._changed.wait()

    def wake(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None

    async def listening(self) -> None:
        while not self.is_listening:
            await self.changed()

    def set_listening(self, listening: bool) -> None:
        if listening != self.is_listening:
            self.is_listening = listening
            self.wake()

    def set_webhook(self, webhook: Webhook | None) -> None:
        if webhook or self.webhook:
            self.forget()
        self.webhook = webhook
        self.wake()

    def clear(self) -> None:
        self.pending.clear()
        self._repeats.clear()

    async def poll(self, offset: int, limit: int, timeout: float) -> list[Json]:
        if self.webhook:
            raise TelegramError(
                "can't use getUpdates method while webhook is active; "
                "use deleteWebhook to delete the webhook first",
                409,
            )
        limit, timeout = self._slowed(offset, limit, timeout)
        if offset > self._last_id + _FURTHEST_OFFSET:
            offset = 0
        while self.pending and (len(self.pending) > -offset if offset < 0 else self.pending[0].id < offset):
            self.confirm(self.pending[0])
        # Libraries skip the backlog with their first poll, which is short or has a negative offset. That one
        # is no sign of listening, and is answered at once so that it does not hold up the start.
        if self._poller is None and (offset < 0 or not timeout):
            timeout = 0
        else:
            self.set_listening(True)
        self._poller = me = object()
        self.wake()
        with anyio.move_on_after(timeout):
            while not (self.pending or self._repeats):
                await self.changed()
                if self.webhook:
                    raise TelegramError("terminated by setWebhook request", 409)
                if self._poller is None:
                    return []  # Its process has ended, which is no conflict.
                if self._poller is not me:
                    raise TelegramError(
                        "terminated by other getUpdates request; "
                        "make sure that only one bot instance is running",
                        409,
                    )
        repeats, self._repeats = self._repeats[:limit], self._repeats[limit:]
        return [self.render(update) for update in (*repeats, *islice(self.pending, limit - len(repeats)))]

    def _slowed(self, offset: int, limit: int, timeout: float) -> tuple[int, float]:
        """Telegram's guard against a bot that asks for the same offset in a tight loop."""
        (previous, at), now = self._previous_poll, time.monotonic()
        self._previous_poll = (offset, now)
        if offset != previous or not self.view.world.switches.like_live:
            return limit, timeout
        return 1 if now < at + 0.5 else limit, max(timeout, 3) if now < at + 3 else timeout

    def forget(self) -> None:
        self._poller = None
        self.set_listening(False)

    def confirm(self, update: Update) -> None:
        with suppress(ValueError):
            self.pending.remove(update)
        if self.faults.strikes("redeliver"):
            asyncio.get_running_loop().call_later(self.faults.holdback(), self._repeat, update)

    def _repeat(self, update: Update) -> None:
        (self.pending if self.webhook else self._repeats).append(update)
        self.wake()

    def _hear(self, event: Event) -> None:
        kind = self._kind(event)
        if kind is None or (kind not in self.allowed if self.allowed else kind in _ONLY_ON_REQUEST):
            return
        assert isinstance(event, Posted | Edited | Pressed | Reacted | Told)
        about = event if isinstance(event, Told) else event.post
        then = about if isinstance(about, Told) else replace(about, reactions=dict(about.reactions))
        update = Update(0, kind, event, then, self.view.world.now())
        # A message's own updates stay in order: their ids are all that a bot has to order its edits by.
        if about in self._held:
            self._held[about].append(update)
        elif self.faults.strikes("reorder"):
            self._held[about] = [update]
            asyncio.get_running_loop().call_later(self.faults.holdback(), self._release, about)
        else:
            self._add(update)

    def _release(self, about: Post | Told) -> None:
        for update in self._held.pop(about):
            self._add(update)

    def _add(self, update: Update) -> None:
        self._last_id += 1
        self.pending.append(replace(update, id=self._last_id))
        self.wake()

    def _kind(self, event: Event) -> str | None:
        world, bot = self.view.world, self.view.bot
        match event:
            case Posted(post) if world.reaches(bot, post):
                return "channel_post" if post.chat is world.channel else "message"
            # Whether a bot's reaction reaches bots as an edit is not known.
            case Edited(post, reactor) if world.reaches(bot, post) and not (reactor and reactor.is_bot):
                return "edited_channel_post" if post.chat is world.channel else "edited_message"
            case Told() if event.bot is bot:
                return event.kind
            case Pressed(post) if post.writer is bot:
                return "callback_query"
            case Reacted(post, by) if not by.is_bot and world.is_in(bot, post.chat):
                if isinstance(post.chat, Private) or world.standing(bot, post.chat).admin:
                    return "message_reaction"
        return None

    def render(self, update: Update) -> Json:
        return {"update_id": update.id, update.kind: self._body(update)}

    def _body(self, update: Update) -> Json:
        view, event, post = self.view, update.event, update.about
        if isinstance(post, Told):
            return post.body
        if isinstance(event, Pressed):
            chat_id = post.chat.id_for(view.bot)
            return {
                "id": str(event.id),
                "from": user(event.by),
                **({"inline_message_id": post.inline_id} if post.via else {"message": view.message(post)}),
                "chat_instance": str(zlib.crc32(str(chat_id).encode())),
                "data": event.data,
            }
        if isinstance(event, Reacted):
            return {
                "chat": view.chat(post.chat),
                "message_id": post.id_for(view.bot),
                "user": user(event.by),
                "date": update.date,
                "old_reaction": reactions(event.before),
                "new_reaction": reactions(post.reactions.get(event.by, ())),
            }
        return view.message(post)
