"""What the conversations on one platform share."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.core.chat_events import Seen
from harness.core.run_events import HistoryRead
from harness.core.values import Lane, Platform
from harness.drivers.base import Channel
from harness.run.recording import Recording
from harness.run.request import CheckOptions, Context, Hook, Listener, RunRequest

_NO_OPTIONS = CheckOptions()


@dataclass(frozen=True, slots=True)
class PlatformSession:
    request: RunRequest
    context: Context
    channel: Channel
    recording: Recording
    hooks: Mapping[str, Hook]
    listener: Listener

    @property
    def platform(self) -> Platform:
        return self.channel.connection.platform

    def options(self, check: str) -> CheckOptions:
        return self.request.options.get(check, _NO_OPTIONS)

    async def read_history(self, lane: Lane, after: int) -> None:
        began = self.recording.now()
        messages = await self.channel.history(lane, after=after)
        for message in messages or ():
            known = self.recording.ledger.posts.get(message.ref)
            # A push that came while we were reading is newer than what we read.
            if known is None or known.revisions[-1].at < began:
                self.recording.add(Seen(message, from_history=True))
        present = None if messages is None else tuple(message.id for message in messages)
        self.recording.add(HistoryRead(lane, after, began, present))

    async def newest(self, lane: Lane) -> int:
        """The id above which everything in the lane and its parent is new."""
        found = [await self.channel.history(each, limit=1) for each in dict.fromkeys((lane, lane.parent))]
        return max((message.id for messages in found for message in messages or ()), default=0)
