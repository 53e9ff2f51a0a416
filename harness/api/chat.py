"""One conversation with the bot, for code that is not async."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack

import anyio
from anyio.from_thread import BlockingPortal

from harness.api import values
from harness.api.dialogue import Dialogue
from harness.api.loop import call, shielded
from harness.api.requests import Duration, Names
from harness.api.values import Cell, Failed, Turn, error_of
from harness.core.actions import PASSIVE, Action
from harness.core.reasons import Reason
from harness.core.values import Attachment, Message
from harness.errors import Blocked, InputError
from harness.run.request import HookCall

T = TypeVar("T")
Item = str | Mapping[str, object]
Items = Item | Sequence[Item]

_NEED_NO_REPLY = PASSIVE | {Action.BLOCK, Action.MIGRATE}
_OF_THE_STEP = ("timeout", "settle", "overlap", "by", "model", "times", "http")


class _ExpectationsOfAHook(TypedDict, total=False):
    """The keys of a matrix's `expect`, and then those of the step itself."""

    reply: Literal[True]
    started: Literal[True]
    equals: Names
    exactly: Names
    contains: Names
    matches: Names
    sequence: Mapping[str, str | int]
    never: Names
    once: Names
    messages: int | Mapping[str, int]
    min_length: int
    formatting: Names
    button: Items
    link: Names
    modal: str
    choices: Names
    attachment: Items
    reaction: Names
    replies_to_prompt: bool
    typing: bool
    first_within: Duration
    silence: Duration
    as_said: Literal[True]
    model_saw: Items
    model_never_saw: Items
    model_calls: int | Mapping[str, int]
    member: Mapping[str, Names]
    prompt: Literal["deleted", "pinned"]
    elsewhere: Items

    timeout: Duration
    settle: Duration
    overlap: bool
    by: str
    times: int
    http: Mapping[str, object] | Sequence[Mapping[str, object]]
    model: Mapping[str, object] | Sequence[Mapping[str, object]]


class Expectations(_ExpectationsOfAHook, total=False):
    """`Chat.hook` has an argument of this name itself."""

    hook: str


class Chat:
    """Made by `Bot.chat`. Each method is one step of a check, and returns once the judge has passed it.

    A step that does not pass raises `Failed` or `Blocked`, and so does all that follows it.
    """

    def __init__(self, portal: BlockingPortal, dialogue: Dialogue, connected: Callable[[], bool]) -> None:
        self._portal, self._dialogue, self._connected = portal, dialogue, connected
        self._open = True
        self._raised: BaseException | None = None
        """The latest exception that told the caller of this chat's fault."""
        self._owes_verdict = True
        """False once the end of the chat has raised or returned it."""

    @property
    def platform(self) -> str:
        return self._dialogue.id.platform.value

    @property
    def place(self) -> str:
        """`dm`, `group` or `thread`."""
        return self._dialogue.lane.place.value

    @property
    def nonce(self) -> str:
        """The value of `{nonce}`."""
        return self._dialogue.player.conversation.nonce

    def send(
        self,
        text: str,
        *,
        attach: Mapping[str, str | bytes] | None = None,
        kind: str = "document",
        mention: bool = True,
        as_reply: bool | str = False,
        **expect: Unpack[Expectations],
    ) -> Turn:
        """Send a prompt. `attach` gives files by name, and `kind` says how; with them, `text` may be empty.

        `as_reply` replies to the bot's latest message, or to the latest that holds that text.
        """
        __tracebackhide__ = True
        return self._step(
            {
                "send": None if attach and not text else text,
                "mention": mention,
                "reply": as_reply,
                "kind": kind,
            },
            expect,
            attach,
        )

    def click(self, label: str | Mapping[str, int], **expect: Unpack[Expectations]) -> Turn:
        """Press the bot's latest button with this label, or one by its `row` and `column`."""
        __tracebackhide__ = True
        return self._step({"click": label}, expect)

    def slash(self, command: str, **expect: Unpack[Expectations]) -> Turn:
        """Run a command such as `/media status`."""
        __tracebackhide__ = True
        return self._step({"slash": command}, expect)

    def react(self, emoji: str, **expect: Unpack[Expectations]) -> Turn:
        """Put an emoji on the bot's latest message."""
        __tracebackhide__ = True
        return self._step({"react": emoji}, expect)

    def edit(self, text: str, **expect: Unpack[Expectations]) -> Turn:
        """Change the latest prompt."""
        __tracebackhide__ = True
        return self._step({"edit": text}, expect)

    def delete(self, **expect: Unpack[Expectations]) -> Turn:
        """Delete the latest prompt."""
        __tracebackhide__ = True
        return self._step({"delete": True}, expect)

    def forward(self, text: str, **expect: Unpack[Expectations]) -> Turn:
        """Forward the latest message that holds this text."""
        __tracebackhide__ = True
        return self._step({"forward": text}, expect)

    def location(self, latitude: float, longitude: float, **expect: Unpack[Expectations]) -> Turn:
        """Share a place."""
        __tracebackhide__ = True
        return self._step({"location": [latitude, longitude]}, expect)

    def contact(self, name: str, phone: str, **expect: Unpack[Expectations]) -> Turn:
        """Share a contact."""
        __tracebackhide__ = True
        return self._step({"contact": {"name": name, "phone": phone}}, expect)

    def choose(
        self, options: Names, *, in_menu: int | str | None = None, **expect: Unpack[Expectations]
    ) -> Turn:
        """Pick these options, users, roles or channels. `in_menu` is a menu's placeholder or number."""
        __tracebackhide__ = True
        return self._step({"choose": options} | ({} if in_menu is None else {"in_menu": in_menu}), expect)

    def fill(self, fields: Mapping[str, Names | bool], **expect: Unpack[Expectations]) -> Turn:
        """Submit the open modal, with these values by label."""
        __tracebackhide__ = True
        return self._step({"fill": fields}, expect)

    def menu(self, command: str, **expect: Unpack[Expectations]) -> Turn:
        """Run a context-menu command on the latest message, or on its author."""
        __tracebackhide__ = True
        return self._step({"menu": command}, expect)

    def inline(self, query: str, **expect: Unpack[Expectations]) -> Turn:
        """Ask for inline results."""
        __tracebackhide__ = True
        return self._step({"inline": query}, expect)

    def suggest(self, command: str, **expect: Unpack[Expectations]) -> Turn:
        """Ask for autocomplete of a command's last option, as in `/fruit name:ba`."""
        __tracebackhide__ = True
        return self._step({"suggest": command}, expect)

    def vote(self, answers: Names, **expect: Unpack[Expectations]) -> Turn:
        """Vote in the latest poll."""
        __tracebackhide__ = True
        return self._step({"vote": answers}, expect)

    def web_app(self, data: str, **expect: Unpack[Expectations]) -> Turn:
        """Send data as the latest Mini App button would."""
        __tracebackhide__ = True
        return self._step({"web_app": data}, expect)

    def pay(self, **expect: Unpack[Expectations]) -> Turn:
        """Pay the latest invoice."""
        __tracebackhide__ = True
        return self._step({"pay": True}, expect)

    def join(self, **expect: Unpack[Expectations]) -> Turn:
        """Have the other member join the group or server."""
        __tracebackhide__ = True
        return self._step({"join": True}, expect)

    def leave(self, **expect: Unpack[Expectations]) -> Turn:
        """Have the other member leave it."""
        __tracebackhide__ = True
        return self._step({"leave": True}, expect)

    def block(self, **expect: Unpack[Expectations]) -> Turn:
        """Block the bot, until the chat is closed."""
        __tracebackhide__ = True
        return self._step({"block": True}, expect)

    def migrate(self, **expect: Unpack[Expectations]) -> Turn:
        """Make the Telegram group a supergroup, with a new id."""
        __tracebackhide__ = True
        return self._step({"migrate": True}, expect)

    def wait(self, duration: Duration, **expect: Unpack[Expectations]) -> Turn:
        """Watch for at least this long."""
        __tracebackhide__ = True
        return self._step({"wait": duration}, expect)

    def outage(self, duration: Duration, fault: str = "cut", **expect: Unpack[Expectations]) -> Turn:
        """Fail the bot's connections for this long, then wait for it to connect again. Sandbox only."""
        __tracebackhide__ = True
        return self._step({"outage": duration, "fault": fault}, expect)

    def hook(self, hook: str | Callable[[], object], **expect: Unpack[_ExpectationsOfAHook]) -> Turn:
        """Run a hook from harness.toml, or call a function in another thread, and judge what the bot does."""
        __tracebackhide__ = True
        if isinstance(hook, str):
            return self._step({"hook": hook}, expect)
        hooks, raised = self._dialogue.connected.session.hooks, list[BaseException]()

        def guarded() -> None:
            try:
                if isinstance(made := hook(), Awaitable):
                    getattr(made, "close", lambda: None)()
                    raise InputError("an async function cannot be a hook", "Wrap it in a plain function.")
            except BaseException as error:
                raised.append(error)
                raise Blocked(
                    Reason.HOOK_FAILED, f"The function raised {error!r}.", "Correct the function."
                ) from None

        async def run(_: HookCall) -> None:
            await anyio.to_thread.run_sync(guarded, abandon_on_cancel=True)

        hooks[name := f"function {len(hooks)}"] = run
        try:
            return self._step({"hook": name}, expect)
        except Exception:
            if not raised:
                raise
        self._raised = raised[0]
        raise raised[0]

    def step(
        self, *, attach: Mapping[str, str | bytes] | None = None, kind: str = "document", **keys: Any
    ) -> Turn:
        """Any step of a matrix, by its keys: `chat.step(delete=True, expect={"silence": "2s"})`."""
        __tracebackhide__ = True
        dialogue = self._dialogue
        if not self._open:
            raise InputError("this chat is closed", "Open another.")
        self._require(dialogue.fault)
        draft = shielded(lambda: dialogue.draft.then(keys, attach or {}, kind))
        self._require(self._call(partial(dialogue.step, draft)))
        return self._call(partial(dialogue.turn, self._fetch))

    def close(self) -> None:
        """Give the verdict: show that a silent bot is alive, read the history again, and free the lane."""
        __tracebackhide__ = True
        if self._owes_verdict and self._connected():
            self._owes_verdict = False
            try:
                self._conclude()
            finally:
                self._abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        if error is None:
            return self.close()
        if error is self._raised:
            self._owes_verdict = False
        try:
            # The caller may catch its own exception and go on, so the verdict is kept for the bot's end.
            if isinstance(error, Exception):
                with suppress(InputError, Failed, values.Blocked):
                    self._conclude()
        finally:
            self._abandon()
        return None

    def __repr__(self) -> str:
        return f"<Chat {self.platform}/{self.place}>"

    def _conclude(self) -> None:
        __tracebackhide__ = True
        self._require(self._call(self._dialogue.conclude) if self._open else self._dialogue.fault)

    def _require(self, fault: Cell | None) -> None:
        __tracebackhide__ = True
        if fault and (error := error_of(fault)):
            self._raised = error
            raise error

    def _abandon(self) -> None:
        if self._open and self._connected():
            self._open = False
            self._call(self._dialogue.release)

    def _call(self, work: Callable[[], Awaitable[T]]) -> T:
        __tracebackhide__ = True
        if not self._connected():
            raise InputError("the bot is no longer connected", "Do this inside the `connect` block.")
        return call(self._portal, work)

    def _fetch(self, message: Message, file: Attachment) -> bytes:
        __tracebackhide__ = True
        return self._call(partial(self._dialogue.connected.fetch, message, file))

    def _step(
        self,
        action: dict[str, Any],
        given: _ExpectationsOfAHook,
        attach: Mapping[str, str | bytes] | None = None,
    ) -> Turn:
        __tracebackhide__ = True
        expect = dict(given)
        step: dict[str, Any] = action | {key: expect.pop(key) for key in _OF_THE_STEP if key in expect}
        # `contains=[]` expects nothing either.
        vague = all(value in (None, [], ()) for value in expect.values())
        if vague and not step.get("overlap") and action.keys().isdisjoint(_NEED_NO_REPLY):
            expect["reply"] = True
        return self.step(**step, expect=expect, attach=attach)


def end_each(endings: Iterable[Callable[[], None]]) -> None:
    """Calls them all and raises the gravest verdict, so that a skip or a block never hides a failure."""
    __tracebackhide__ = True
    errors: list[Exception] = []
    for end in endings:
        try:
            end()
        except (Failed, values.Blocked, InputError) as error:
            errors.append(error)
    if errors:
        raise min(errors, key=_mildness)


def _mildness(error: Exception) -> int:
    if isinstance(error, values.Blocked):
        return 2 if error.status == "skipped" else 1
    return 0 if isinstance(error, Failed) else 3
