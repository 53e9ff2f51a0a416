"""Finding out whose a stack trace or a late message was, by repeating tries one at a time."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

import anyio

from harness.core.reasons import Reason
from harness.core.run_events import SoloBegan, SoloEnded
from harness.errors import Blocked, InputError
from harness.judge import solos
from harness.judge.incidents import LONGEST_DELAY, Incident
from harness.judge.records import Conversation, TryKey
from harness.matrix.checks import SETUP, Check
from harness.run.platform_session import PlatformSession

_MARGIN = 0.5


class Solos:
    def __init__(
        self,
        session: PlatformSession,
        checks: Mapping[TryKey, Check],
        play: Callable[[TryKey], Awaitable[None]],
    ) -> None:
        self._session, self._checks, self._play = session, checks, play
        self._recording, self._ledger = session.recording, session.recording.ledger
        self._incidents = self._ledger.incidents

    async def run(self) -> None:
        """Raises `Blocked` if the bot cannot be started again."""
        await self._confirm_answers()
        traces = [incident for incident in self._incidents if self._matters(incident)]
        # A check that provokes errors is the likeliest cause, and if it is, nothing more need be run.
        for incident in traces:
            for suspect in incident.likeliest:
                if self._is_excused(suspect, incident):
                    await self._try_to_reproduce(incident, suspect)
        await self._watch_idle_bot([each for each in traces if not self._incidents.is_explained(each)])
        for incident in traces:
            for suspect in self._worth_trying(incident):
                await self._try_to_reproduce(incident, suspect)

    async def _confirm_answers(self) -> None:
        for conversation in list(self._ledger.conversations.values()):
            key = conversation.try_key
            if key not in self._checks or key in self._incidents.ran_alone:
                continue
            if previous := solos.lender(self._ledger, conversation, self._checks[key], self._recording.now()):
                self._tell(key, f"its answer may be a late message of {previous.began.cell.name}")
                await restart_bot(self._session)
                async with _alone(self._session):
                    await self._play(key)

    def _matters(self, incident: Incident) -> bool:
        if not incident.trace or self._incidents.is_explained(incident):
            return False
        return not all(self._is_excused(suspect, incident) for suspect in incident.likeliest)

    def _is_excused(self, suspect: Conversation, incident: Incident) -> bool:
        """A set-up has had its verdict, and is never repeated."""
        check = self._checks.get(suspect.try_key)
        return check is None or solos.is_excused(self._ledger, suspect, check, incident)

    async def _watch_idle_bot(self, traces: list[Incident]) -> None:
        """A bot goes on starting after it listens. What it then raises unasked is no check's fault."""
        first: dict[str, Incident] = {}
        for incident in traces:
            first.setdefault(incident.signature, incident)
        delays = [solos.since_start(self._ledger, incident) for incident in first.values()]
        if early := [delay for delay in delays if delay is not None]:
            await restart_bot(self._session, idle=max(early) + _MARGIN)

    def _worth_trying(self, incident: Incident) -> list[Conversation]:
        """The likeliest first: one whose call had just been refused."""
        only_one = len({suspect.try_key for suspect in incident.suspects}) == 1
        if only_one and incident.follows_at_once and not self._ledger.header.shared_bot:
            return []
        since = incident.at - _MARGIN
        return sorted(incident.suspects, key=lambda each: not self._incidents.of(each, since, incident.at))

    async def _try_to_reproduce(self, incident: Incident, suspect: Conversation) -> None:
        key = suspect.try_key
        if (
            key not in self._checks
            or self._incidents.is_explained(incident)
            or key in self._incidents.ran_alone
            or self._ledger.bot_down
        ):
            return
        self._tell(key, "the bot raised an exception that this check may have caused")
        # Any of the traces may be this try's, so watch for as long after its end as the last of them came.
        delays = (
            each.at - suspect.last_busy for each in self._incidents if each.trace and suspect in each.ended
        )
        linger = min(max(delays, default=-_MARGIN) + _MARGIN, LONGEST_DELAY)
        async with _alone(self._session):
            await self._play(key)
            await anyio.sleep(linger)

    def _tell(self, key: TryKey, why: str) -> None:
        self._session.listener.note(f"Running {key[0].name} again, alone: {why}.")


@asynccontextmanager
async def _alone(session: PlatformSession) -> AsyncIterator[None]:
    session.recording.add(SoloBegan())
    try:
        yield
    finally:
        session.recording.add(SoloEnded())


async def restart_bot(session: PlatformSession, *, idle: float = 0.0, even_if_down: bool = False) -> None:
    """If the sandbox runs the bot. Nothing that it prints meanwhile is laid to a check.

    A working bot that has been set up is left running: it may keep its set-up only in memory.
    """
    sandbox, ledger = session.context.sandbox, session.recording.ledger
    was_set_up = any(each.began.cell.check == SETUP for each in ledger.conversations.values())
    if sandbox and sandbox.runs_bot() and (even_if_down or not (ledger.bot_down or was_set_up)):
        async with _alone(session):
            try:
                await sandbox.restart_bot(session.platform)
            except InputError as error:
                cause = f"The bot could not be started again. {error.cause}"
                raise Blocked(Reason.INTERRUPTED, cause, error.fix) from None
            await anyio.sleep(idle)
