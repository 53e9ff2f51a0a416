"""A whole exploration: each platform in turn, then its findings, then its regression checks."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import anyio

from harness.core.reasons import Reason, Status
from harness.core.values import Platform
from harness.errors import InputError, ungrouped
from harness.explore.findings import Finding, narrowed, unconfirmed_findings
from harness.explore.plan import Plan
from harness.explore.platforms import platforms_of
from harness.explore.regressions import regression_checks
from harness.explore.search import Budget, Search
from harness.explore.starting_points import existing_paths
from harness.run.request import Listener, RunRequest

_AT_ONCE = 3
_OF_THE_PROCESS = (Reason.BOT_RAISED, Reason.BOT_EXITED)


class Progress(Protocol):
    def exploring(self, search: Search, seconds: float) -> None: ...

    def doing(self, what: str) -> None: ...


def for_exploring(request: RunRequest) -> RunRequest:
    """Nothing that a thousand odd inputs make the bot write is kept, whatever the project keeps of a run."""
    if not request.isolation.enabled:
        raise InputError(
            "exploring sends the bot a great many odd inputs, so it runs only on an isolated bot",
            "Leave out --no-isolate, and `isolate = false` in harness.toml.",
        )
    switches = (*request.switches, "show-ephemeral")
    return replace(request, switches=switches, isolation=replace(request.isolation, keep_writes=()))


@dataclass
class Exploration:
    request: RunRequest
    seed: int
    budget: Budget
    listener: Listener
    progress: Progress
    platforms: tuple[Platform, ...] = ()
    """Left out: those on which the bot comes up."""
    records: bool = False

    searches: list[Search] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    recorded: list[str] = field(default_factory=list)
    unsteady: int = 0
    """How many good paths could not be recorded."""
    interrupted: bool = False

    async def run(self, interrupt: anyio.Event) -> None:
        async def stop_when_asked() -> None:
            await interrupt.wait()
            self.interrupted = True
            working.cancel_scope.cancel()

        with ungrouped():
            async with anyio.create_task_group() as working:
                working.start_soon(stop_when_asked)
                await self._work()
                working.cancel_scope.cancel()

    async def _work(self) -> None:
        self.progress.doing("starting the bot")
        platforms = self.platforms or await platforms_of(self.request, self.listener)
        for platform in platforms:
            await self._explore(platform, self.budget.shared_by(len(platforms)))
        names: list[str] = []
        for search in self.searches:
            await self._confirm(search)
        for search in self.searches if self.records else ():
            self.progress.doing(f"recording the good paths on {search.platform.title()}")
            checks, unsteady = await regression_checks(search, names)
            self.recorded += checks
            self.unsteady += unsteady

    async def _explore(self, platform: Platform, budget: Budget) -> None:
        search = Search(self.request, Plan(platform, self.seed), self.listener)
        self.searches.append(search)
        for path in existing_paths(self.request, platform):
            search.plan.start_from(path)
        try:
            await search.run(budget, lambda seconds: self.progress.exploring(search, seconds))
        finally:
            self.findings += unconfirmed_findings(search, [finding.name for finding in self.findings])

    async def _confirm(self, search: Search) -> None:
        async def confirm(index: int) -> None:
            async with turns:
                self.progress.doing(f"confirming {self.findings[index].name} on a fresh bot")
                self.findings[index] = await narrowed(search, self.findings[index])

        turns = anyio.Semaphore(_AT_ONCE if search.copies_are_apart else 1)
        async with anyio.create_task_group() as confirming:
            for index, finding in enumerate(self.findings):
                if finding.platform is search.platform:
                    confirming.start_soon(confirm, index)

    @property
    def found(self) -> list[Finding]:
        """After Ctrl-C, also those that there was no time to confirm."""
        return [each for each in self.findings if each.is_confirmed or each.cell is None]

    @property
    def from_gaps(self) -> list[Finding]:
        return [each for each in self.findings if each.follows_from_a_gap]

    @property
    def unrepeated(self) -> list[str]:
        """What went wrong once, and not on a fresh bot."""
        apart = [*self.found, *self.from_gaps]
        failing = {(each.platform, each.path.flow) for each in apart}
        doubtful = (each for each in self.findings if each not in apart and not each.is_hearsay)
        # What the chat showed in a command that is reported already is most likely the same fault.
        faults = [
            each.fault
            for each in doubtful
            if each.fault.reason in _OF_THE_PROCESS or (each.platform, each.path.flow) not in failing
        ]
        faults += [fault for search in self.searches for fault in search.sightings.untraced]
        told = {each.fault.summary for each in apart}
        faults = [fault for fault in faults if fault.summary not in told]
        lines = (f"{fault.summary} ({fault.origin})" if fault.origin else fault.summary for fault in faults)
        return list(dict.fromkeys(lines))

    @property
    def gaps(self) -> list[str]:
        return list(dict.fromkeys(gap for search in self.searches for gap in search.gaps))

    @property
    def silent(self) -> list[Platform]:
        """Those on which the bot answered nothing, so that nothing was explored."""
        return [
            s.platform for s in self.searches if not any(each.answered for each in s.plan.screens.values())
        ]

    @property
    def status(self) -> Status:
        if self.found:
            return Status.FAILED
        in_doubt = self.unrepeated and not self.gaps
        return Status.BLOCKED if self.interrupted or self.silent or in_doubt else Status.PASSED
