"""Opening a platform, and what the conversations on it then share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from harness.core.chat_events import Seen
from harness.core.run_events import HistoryRead
from harness.core.transcript import Header
from harness.core.values import Environment, Lane, Platform
from harness.drivers.addresses import environment_of
from harness.drivers.base import Channel
from harness.drivers.call_log import CallLog
from harness.drivers.connect import connect
from harness.run.hooks import hooks_for
from harness.run.recording import Recording
from harness.run.request import CheckOptions, Context, Hook, Listener, RunRequest
from harness.run.sandbox_events import recording_sandbox_events, shares_bot

_NO_OPTIONS = CheckOptions()


@dataclass(frozen=True, slots=True)
class PlatformSession:
    request: RunRequest
    context: Context
    channel: Channel
    recording: Recording
    hooks: dict[str, Hook]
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
        return await self.channel.newest(lane)


def new_recording(request: RunRequest, platform: Platform, context: Context, run: str = "") -> Recording:
    """Its header holds all that the judge must know of the run."""
    settings = context.settings
    offline = Environment.SANDBOX if request.sandbox else Environment.LIVE
    return Recording(
        Header(
            run,
            platform,
            environment_of(settings) if settings else offline,
            settings.target.person if settings else None,
            request.timeout,
            request.settle,
            request.notices,
            paced=bool(settings and settings.paced),
            scripted_model=bool(context.model),
            expected_errors=request.project.expected_errors,
            shared_bot=shares_bot(request, context),
        )
    )


@asynccontextmanager
async def open_platform(
    request: RunRequest,
    context: Context,
    recording: Recording,
    listener: Listener,
    calls: CallLog | None = None,
) -> AsyncIterator[PlatformSession]:
    """Connect the driver, and record all that it and the sandbox see. Raises `Blocked` if it cannot connect.

    A run, a Python chat and the chat page all come through here, so that they judge alike.
    """
    assert context.settings is not None
    async with (
        recording_sandbox_events(context.sandbox, recording, context.model),
        connect(context.settings, recording.add, calls) as channel,
    ):
        yield PlatformSession(
            request, context, channel, recording, hooks_for(request, context.sandbox), listener
        )
