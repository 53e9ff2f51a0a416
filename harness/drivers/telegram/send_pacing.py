"""Keeping under Telegram's documented rates, and leaving the bot under test room under its own.

They are a message a second in a chat, 20 a minute in a group, and 30 a second in all. The bot has no more
than the sender, and often needs several for one prompt, so prompts at the full rate would get it refused.
"""

from collections import deque

import anyio

from harness.core.chat_events import Observation, Seen, Sink
from harness.core.values import Lane, Message, Place, Role
from harness.drivers.calls import throttle
from harness.drivers.pacing import Pacer, Rate
from harness.drivers.watching import Recent

_MINUTE = 60
_IN_A_GROUP = 20
_KEPT_FREE = 6
"""Of each side's minute, for what is under way: answers still to come, and a cancel or a press."""


class SendPacing:
    def __init__(self, paced: bool, sink: Sink) -> None:
        self._pacer = Pacer() if paced else None
        self._sink = sink
        self._counted: Recent[tuple[int, float | None], bool] = Recent()
        self._spent = {
            role: deque[float](maxlen=_IN_A_GROUP - _KEPT_FREE) for role in (Role.BOT, Role.SENDER)
        }

    def observe(self, event: Observation) -> None:
        """A sink, which passes everything on."""
        if isinstance(event, Seen) and not event.from_history and self._is_news_in_group(event.message):
            self._spent[Role.BOT].append(anyio.current_time())
        self._sink(event)

    async def wait_turn(self, lane: Lane, messages: int = 1, *, prompt: str | None = None) -> None:
        """A `prompt` starts new work, so it waits for room. A running job may need a command or a press."""
        if self._pacer is None:
            return
        rates = [Rate("all", 30, 1), Rate(lane.chat, 1, 1)]
        if lane.place is not Place.DM:
            rates.append(Rate(lane.chat, _IN_A_GROUP, _MINUTE))
            can_wait = prompt is not None and not prompt.startswith("/")
            while can_wait and (wait := self._until_there_is_room()) > 0:
                await throttle(wait, self._sink, lane)
        now = anyio.current_time()
        wait = max(self._pacer.book(rates, now) for _ in range(messages))
        if lane.place is not Place.DM:
            self._spent[Role.SENDER].extend([now + wait] * messages)
        await throttle(wait, self._sink, lane)

    async def wait_for_next_page(self, lane: Lane) -> None:
        """Users report a flood wait after about 3,000 messages of history in 30 seconds."""
        if self._pacer:
            await throttle(
                self._pacer.book([Rate("history", 20, 30)], anyio.current_time()), self._sink, lane
            )

    def _until_there_is_room(self) -> float:
        oldest = [times[0] for times in self._spent.values() if len(times) == times.maxlen]
        return max(oldest) + _MINUTE - anyio.current_time() if oldest else 0

    def _is_news_in_group(self, message: Message) -> bool:
        revision = (message.id, message.edited)
        if message.author.role is not Role.BOT or message.lane.place is Place.DM or revision in self._counted:
            return False
        self._counted[revision] = True
        return True
