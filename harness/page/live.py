"""A chat with a running bot: all that the page can ask for."""

import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskGroup
from pydantic import BaseModel

from harness.authoring import saving
from harness.authoring.toml_writing import Expectation
from harness.config.project import scripted_model
from harness.core.actions import Action, By, Trait
from harness.core.platforms import RULES
from harness.core.user_actions import FileKind
from harness.core.values import Lane, Platform
from harness.errors import HarnessError, InputError, first_error
from harness.matrix.load import LARGEST_UPLOAD
from harness.matrix.model import Expect
from harness.page.acting import Act
from harness.page.board import Board
from harness.page.check_recording import CheckRecording
from harness.page.manual_model import Manner, ManualAnswer, ManualModel
from harness.page.rooms import Rooms, open_rooms
from harness.page.server import Site
from harness.page.trial import run_trial, trial_request
from harness.page.why import Why, shown
from harness.run.request import Listener, RunRequest
from harness.run.session import Session, open_sandbox
from harness.sandbox.host import LocalSandbox, demo_bot, example_agent
from harness.sandbox.supervisor.command import BotCommand

Given = TypeVar("Given", bound=BaseModel)

_LEAST_WAIT = 5.0
_TO_TRY = ("/help", "ping hello", "/order tea", "Generate an image", "Run the shell command `echo hi`")
"""What the demo bot understands."""


class InRoom(BaseModel):
    room: str


class Naming(InRoom):
    name: str
    everywhere: bool


class OfStep(InRoom):
    step: int
    expect: list[Expectation] | None = None


class Picked(InRoom):
    message: int
    key: str
    text: str


class Saving(InRoom):
    path: str
    name: str = ""


class Typed(InRoom):
    text: str
    by: By = By.PERSON


class LiveChat:
    def __init__(
        self,
        request: RunRequest,
        sandbox: LocalSandbox,
        rooms: dict[Platform, Rooms],
        board: Board,
        tasks: TaskGroup,
    ) -> None:
        self._request, self._sandbox, self._rooms, self._board = request, sandbox, rooms, board
        self._tasks, self._running = tasks, False
        self._manual_model = sandbox.model and ManualModel(sandbox.model, board, self._take_with)

    def site(self) -> Site:
        def taking(
            kind: type[Given], command: Callable[[Given], Awaitable[object]]
        ) -> Callable[[Any], Awaitable[object]]:
            return lambda given: command(kind.model_validate(given))

        commands = {
            "act": taking(Act, self._act),
            "name": taking(Naming, self._name),
            "expect": taking(OfStep, self._expect),
            "drop": taking(OfStep, self._drop),
            "pick": taking(Picked, self._pick),
            "start-over": taking(InRoom, self._start_over),
            "undo": taking(InRoom, self._undo),
            "suggest": taking(Typed, self._suggest),
            "run": taking(InRoom, self._run),
            "save": taking(Saving, self._save),
            "restart": taking(InRoom, self._restart),
        }
        if self._manual_model:
            commands |= {
                "answer": taking(ManualAnswer, self._manual_model.answer),
                "manner": taking(Manner, self._manual_model.choose),
            }
        return Site(self._board, commands, self._file)

    def _room(self, id: str) -> tuple[Rooms, Lane]:
        for rooms in (rooms for rooms in self._rooms.values() if id in rooms.lanes):
            return rooms, rooms.lanes[id]
        raise InputError("There is no such chat.")

    def _take(self, given: InRoom | Act) -> tuple[Rooms, CheckRecording]:
        rooms, lane = self._room(given.room)
        return rooms, rooms.take(lane)

    def _take_with(self, nonce: str) -> CheckRecording | None:
        takes = (take for rooms in self._rooms.values() for take in rooms.takes)
        return next((take for take in takes if take.conversation.nonce == nonce), None)

    async def _file(self, platform: str, id: str) -> tuple[str, bytes] | None:
        return await self._rooms[Platform(platform)].file(id) if platform in self._rooms else None

    async def _act(self, act: Act) -> None:
        if act.action is Action.RECALL:
            raise InputError("`recall` is for a check that follows a restart.")
        rooms, take = self._take(act)
        if self._manual_model:
            self._manual_model.take = take
        await rooms.act(act)

    async def _name(self, given: Naming) -> None:
        rooms, take = self._take(given)
        take.name, take.everywhere = given.name.strip(), given.everywhere
        rooms.show_take(take)

    async def _expect(self, given: OfStep) -> None:
        self._take(given)[1].expect(given.step, given.expect)

    async def _drop(self, given: OfStep) -> None:
        self._take(given)[1].drop(given.step)

    async def _pick(self, given: Picked) -> None:
        rooms, lane = self._room(given.room)
        rooms.take(lane).expect_text(rooms.message(lane, given.message), given.key, given.text.strip())

    async def _start_over(self, given: InRoom) -> None:
        rooms, lane = self._room(given.room)
        rooms.start_over(lane)

    async def _undo(self, given: InRoom) -> None:
        rooms, lane = self._room(given.room)
        rooms.undo(lane)

    async def _suggest(self, given: Typed) -> list[tuple[str, str]]:
        rooms, lane = self._room(given.room)
        return await rooms.suggestions(lane, given.text, given.by)

    def _finished(self, given: InRoom) -> tuple[Rooms, CheckRecording]:
        rooms, take = self._take(given)
        take.review()
        if not take.recorded:
            raise InputError("Nothing has been recorded here.", "Say something to the bot first.")
        return rooms, take

    async def _run(self, given: InRoom) -> None:
        rooms, take = self._finished(given)
        if self._running:
            raise InputError("A check is already running.", "Wait for its verdict.")
        request = self._request
        model = scripted_model(request.project, request.model, request.model_port, sandbox=True)
        if model and model.port:
            cause = "A run needs a model of its own, and this chat holds the model's fixed port."
            raise InputError(cause, "Save the check, stop the chat, and use `harness run --sandbox`.")
        # A wrong answer is declared only at the timeout, and nobody at a page wants to wait a minute.
        wait = round(_LEAST_WAIT + 3 * max(taken.answered_in for taken in take.recorded.values()))
        request = trial_request(request, toml := take.toml, take.files, wait)

        def show(**state: object) -> None:
            self._board.put("trials", rooms.id_of(take), {"toml": toml, **state})

        async def run() -> None:
            try:
                show(cells=await run_trial(request))
            except Exception as error:
                show(error=shown(_not_run(first_error(error))))
            finally:
                self._running = False

        self._running = True
        show(running=request.timeout)
        self._tasks.start_soon(run)

    async def _save(self, given: Saving) -> dict[str, str]:
        take, request = self._finished(given)[1], self._request
        name = given.name.strip() or take.check_name
        path = saving.save(
            request.project.root, given.path, take.toml_named(name), take.files, request.variables
        )
        take.name = name
        take.review()
        self._board.put("matrices", "", saving.suggested(request.project))
        return {"path": path.as_posix(), "check": take.check_name}

    async def _restart(self, given: InRoom) -> None:
        platform = self._room(given.room)[0].platform
        served = [self._rooms[platform]] if self._sandbox.copy_for_each() else list(self._rooms.values())
        for rooms in served:
            rooms.show_bot("starting")
        try:
            await self._sandbox.restart_bot(platform)
        except InputError as error:
            for rooms in served:
                rooms.show_bot("exited", str(error))


def _not_run(error: BaseException) -> str:
    if isinstance(error, HarnessError):
        return f"{error}\nThe chat's own copy of the bot runs meanwhile, and may hold a port or a lock."
    return f"This is a fault in the harness, not a verdict on the bot. Please report it.\n{error!r}"


def _setup(request: RunRequest, flags: list[str], tries: tuple[str, ...], model: bool) -> dict[str, object]:
    return {
        "bot": request.bot and shown(request.bot.text),
        "run": shown(shlex.join(["harness", "run", "--sandbox", *flags])),
        "tries": tries,
        "model": model,
        "actions": {
            action: {
                "takes": action.takes.name.lower(),
                "does": action.does,
                "aimed": action.has(Trait.ON_ANSWER | Trait.ON_PROMPT),
            }
            for action in Action
            if action is not Action.RECALL
        },
        "expectations": list(Expect.model_fields),
        "kinds": list(FileKind),
        "largest": LARGEST_UPLOAD,
        "typing": {platform: rules.typing_lasts for platform, rules in RULES.items()},
    }


@asynccontextmanager
async def open_chat(request: RunRequest, flags: list[str], listener: Listener) -> AsyncIterator[Site]:
    """`flags` make `harness run --sandbox` start the same bot in the same way."""
    project, board = request.project, Board()
    bot = request.bot or (BotCommand.parse(project.bot_cmd) if project.bot_cmd else None)
    model = scripted_model(project, request.model, request.model_port, sandbox=True)
    if bot is None:
        listener.note(f"No --bot-cmd was given, so this is the {'example agent' if model else 'demo bot'}.")
    tries = () if bot else ("Hello!", "What is in the box?") if model else _TO_TRY
    bot = bot or (example_agent("--patience", "3600") if model else demo_bot())
    # With a bot of its own, the chat never joins a sandbox that is already serving.
    request, why = replace(request, bot=bot), Why(board)
    Session(request)  # From now on the project's secrets are masked and guarded, as in a run.
    request = replace(request, use_secrets=False)
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(
            open_sandbox(
                request,
                listener,
                lambda platform, line: why.log(None if request.one_bot else platform, line),
                why.called,
            )
        )
        assert isinstance(sandbox, LocalSandbox)
        rooms = {
            platform: await stack.enter_async_context(open_rooms(request, sandbox, platform, board, why))
            for platform in request.platforms
        }
        tasks = await stack.enter_async_context(anyio.create_task_group())
        board.put("setup", "", _setup(request, flags, tries, bool(model)))
        board.put("matrices", "", saving.suggested(project))
        yield LiveChat(request, sandbox, rooms, board, tasks).site()
        tasks.cancel_scope.cancel()
