"""The bot under test, connected: its chats, and the verdicts at the end."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Self

from harness import errors
from harness.api.chat import Chat, end_each
from harness.api.dialogue import ConnectedPlatform, Dialogue, connect_platform
from harness.api.loop import allow_old_imports, call, open_loop, shielded
from harness.api.requests import Announcer, Duration, Names, PathLike, choice, public_cell, run_options
from harness.api.values import Cell, error_of
from harness.app.request import base_request
from harness.authoring.draft import Draft
from harness.config.project import load_project
from harness.core.results import CellId, CellResult
from harness.core.values import Place, Platform
from harness.run.request import Context, RunRequest
from harness.run.session import Session
from harness.run.verdicts import unplayed


def connect(
    platforms: Names = (),
    *,
    live: bool = False,
    bot_cmd: str | None = None,
    model: str | None = None,
    config: PathLike | None = None,
    variables: Mapping[str, str] | None = None,
    timeout: Duration | None = None,
    settle: Duration | None = None,
) -> "Bot":
    """Start the bot in the sandbox, or with `live=True` reach the real one. Use the result in a `with`."""
    __tracebackhide__ = True
    options = shielded(
        lambda: run_options(platforms, live, bot_cmd, config, variables, timeout, settle, model)
    )
    request = shielded(lambda: base_request(options, load_project(options.config)))
    return Bot(replace(request, isolation=replace(request.isolation, shared_project=True)))


class Bot:
    """Made by `connect`. Leaving its block gives the final verdict on every chat."""

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._stack: ExitStack | None = None
        self._contexts: dict[Platform, Context] = {}
        self._connected: dict[Platform, ConnectedPlatform | errors.HarnessError] = {}
        self._chats: list[Chat] = []

    @property
    def platforms(self) -> tuple[str, ...]:
        return tuple(platform.value for platform in self._request.platforms)

    def chat(
        self,
        platform: str | None = None,
        where: str = "any",
        *,
        guards: Mapping[str, bool] | None = None,
        never: Names = (),
        notices: Names = (),
        expected_errors: Names = (),
        control: str | None = None,
        profile: Mapping[str, object] | None = None,
        timeout: Duration | None = None,
        settle: Duration | None = None,
    ) -> Chat:
        """Take a free `dm`, `group` or `thread`. `platform` may be left out when there is only one."""
        __tracebackhide__ = True
        timing = {"timeout": timeout, "settle": settle}
        patterns = {"notices": notices, "expected_errors": expected_errors}
        defaults: dict[str, object] = {
            "guards": guards,
            "never": never,
            "control": control,
            "profile": profile,
        }
        defaults |= patterns | timing
        return shielded(lambda: self._open_chat(platform, where, "chat", defaults))

    def files(self, platform: str | None = None) -> Path:
        """The project's folder as the bot in the sandbox has it. It is dropped with the bot's writes."""
        __tracebackhide__ = True
        return shielded(lambda: self._files(self._platform(platform)))

    def _files(self, platform: Platform) -> Path:
        sandbox = self._contexts[platform].sandbox
        if sandbox is None:
            raise errors.InputError("a live bot's files are not ours to open", "Use its own paths.")
        return sandbox.bot_files(platform)

    def _platform(self, name: str | None) -> Platform:
        if self._stack is None:
            raise errors.InputError("the bot is not connected", "Write `with harness.connect() as bot:`.")
        chosen = [choice(Platform, name)] if name else self._request.platforms
        if len(chosen) > 1 or chosen[0] not in self._request.platforms:
            raise errors.InputError(f"name the chat's platform: {' or '.join(self.platforms)}")
        return chosen[0]

    def __enter__(self) -> Self:
        __tracebackhide__ = True
        shielded(self._start)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        try:
            if kind is None:
                end_each([*(chat.close for chat in self._chats), self._require_no_late_fault])
        finally:
            shielded(self._stop)

    def _require_no_late_fault(self) -> None:
        __tracebackhide__ = True
        faults = sorted((fault for _, fault in self._finish()), key=lambda fault: fault.status != "failed")
        if faults and (gravest := error_of(faults[0])):
            gravest.args = ("\n\n".join(fault.explanation for fault in faults),)
            raise gravest

    def __repr__(self) -> str:
        return f"<Bot {', '.join(self.platforms)}: {'sandbox' if self._request.sandbox else 'live'}>"

    def _start(self) -> None:
        if self._contexts:
            raise errors.InputError("this connection has been used", "Call `connect` again.")
        opening = Session(self._request).open(Announcer())
        with ExitStack() as stack:
            self._portal = stack.enter_context(open_loop())
            self._contexts = stack.enter_context(self._portal.wrap_async_context_manager(opening))
            self._stack = stack.pop_all()

    def _stop(self) -> None:
        stack, self._stack = self._stack, None
        if stack:
            stack.close()

    def _finish(self) -> list[tuple[Dialogue, Cell]]:
        reached = (each for each in self._connected.values() if isinstance(each, ConnectedPlatform))
        return [late for each in reached for late in call(self._portal, each.finish)]

    def _connect(self, platform: Platform, stack: ExitStack) -> ConnectedPlatform:
        """A refusal is remembered: signing in again for each test would get the account banned."""
        if platform not in self._connected:
            allow_old_imports()
            opening = connect_platform(self._request, platform, self._contexts[platform])
            try:
                with errors.ungrouped():
                    self._connected[platform] = stack.enter_context(
                        self._portal.wrap_async_context_manager(opening)
                    )
            except errors.HarnessError as error:
                self._connected[platform] = error
        if isinstance(connected := self._connected[platform], ConnectedPlatform):
            return connected
        raise connected

    def _open_chat(self, platform: str | None, where: str, name: str, defaults: Mapping[str, object]) -> Chat:
        request, chosen = self._request, self._platform(platform)
        assert self._stack
        given = {key: value for key, value in defaults.items() if value is not None}
        timing = {key: value for key in ("timeout", "settle") if (value := getattr(request, key)) is not None}
        draft = Draft.begin(name, timing | given, request.variables)
        id = CellId(chosen, choice(Place, where), name, "python", "")
        try:
            dialogue = self._portal.call(self._connect(id.platform, self._stack).open, id, draft)
        except errors.Blocked as blocked:
            raise error_of(public_cell(CellResult.once(id, unplayed(blocked)))) or blocked from None
        self._chats.append(chat := Chat(self._portal, dialogue, lambda: self._stack is not None))
        return chat
