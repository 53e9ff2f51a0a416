"""Finding out what the bot under test has deleted, which Telegram never tells a second bot.

No bot may edit another's message, but the refusal differs if the message is gone. So asking to edit one
changes nothing, and shows whether it is still there. Any other answer is taken to mean that it is.
"""

import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable

import anyio

from harness.core.chat_events import Deleted, Observation, Seen, Sink
from harness.core.reasons import Reason
from harness.core.values import Lane, Role
from harness.drivers.calls import CallRefused
from harness.drivers.tasks import background
from harness.drivers.watching import Gaps
from harness.errors import Blocked

_GONE = "message to edit not found"
# Well within the half hour for which Telegram's server remembers a message that it gave to a bot.
_OLDEST = 600
_MOST_IN_A_LANE = 50
# A bot that replaces a status line by its answer deletes the one just before or after it posts the other.
_AFTER_A_SECOND_MESSAGE = 0.5
_PROMPT_ANSWER = 0.4
_AFTER_A_FAILURE = 1.0


class Deletions:
    def __init__(self, try_edit: Callable[[Lane, int], Awaitable[object]], gaps: Gaps, sink: Sink) -> None:
        self._try_edit = try_edit
        self._gaps = gaps
        self._sink = sink
        self._standing: defaultdict[Lane, dict[int, float]] = defaultdict(dict)
        """The bot's newest messages, with when each came."""
        self._prompts: dict[Lane, int] = {}
        self._due: dict[Lane, float] = {}
        self._idle = anyio.CancelScope()
        self._one_at_a_time = anyio.Lock()

    def observe(self, event: Observation) -> None:
        """A sink, which passes everything on."""
        self._sink(event)
        if not isinstance(event, Seen) or event.from_history:
            return
        message, standing = event.message, self._standing[event.message.lane]
        if message.author.role is not Role.BOT:
            self._prompts[message.lane] = max(message.id, self._prompts.get(message.lane, 0))
        elif message.id not in standing:
            standing[message.id] = anyio.current_time()
            if len(standing) > _MOST_IN_A_LANE:
                del standing[min(standing)]
            if len(self._of_this_turn(message.lane)) > 1:
                self._due[message.lane] = anyio.current_time() + _AFTER_A_SECOND_MESSAGE
                self._idle.cancel()

    async def run(self) -> None:
        while True:
            with anyio.CancelScope() as self._idle:
                await anyio.sleep_until(min(self._due.values(), default=math.inf))
            for lane in [lane for lane, at in self._due.items() if at <= anyio.current_time()]:
                del self._due[lane]
                await self._sweep(lane)

    async def look(self, lane: Lane, after: int) -> None:
        await self._ask(lane, [message_id for message_id in self._standing[lane] if message_id > after])

    async def _sweep(self, lane: Lane) -> None:
        """While the answer is overdue there is a gap, or a replaced preview would count as a duplicate."""
        began = time.monotonic()

        async def overdue() -> None:
            await anyio.sleep(_PROMPT_ANSWER)
            self._gaps.open(lane, began)

        try:
            async with background() as tasks:
                tasks.start_soon(overdue)
                await self._ask(lane, self._of_this_turn(lane)[:-1])
        except Blocked:
            self._gaps.open(lane, began)
            self._due[lane] = anyio.current_time() + _AFTER_A_FAILURE
        else:
            self._gaps.close(lane, lossless=True)

    def _of_this_turn(self, lane: Lane) -> list[int]:
        return sorted(each for each in self._standing[lane] if each > self._prompts.get(lane, 0))

    async def _ask(self, lane: Lane, message_ids: Iterable[int]) -> None:
        standing = self._standing[lane]
        for message_id in message_ids:
            if anyio.current_time() - standing.get(message_id, -math.inf) > _OLDEST:
                continue
            try:
                async with self._one_at_a_time:
                    await self._try_edit(lane, message_id)
            except CallRefused as refusal:
                if refusal.reason is Reason.AUTH_FAILED:
                    raise
                if _GONE in str(refusal.code) and message_id in standing:
                    del standing[message_id]
                    self._sink(Deleted(lane.chat, message_id))
