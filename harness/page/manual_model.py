"""The scripted model's calls on the page, and the user as the model."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from pydantic import BaseModel

from harness.authoring.toml_writing import literal, step_of
from harness.core.model import OF_THE_CALL, ModelAnswered, ModelCalled, ScriptLine
from harness.errors import InputError
from harness.page.board import Board
from harness.page.check_recording import CheckRecording
from harness.page.why import shown
from harness.run.masking import holds_configured_secret
from harness.sandbox.model.server import ScriptedModel

_SHORT = {"says": "Noted."}


class ManualAnswer(BaseModel):
    call: int
    line: dict[str, Any]
    """As in a step's `model`."""


class Manner(BaseModel):
    ask: bool
    """Whether calls wait for the user. If not, each gets a short answer."""


@dataclass(slots=True)
class _Open:
    item: dict[str, object]
    answered: anyio.Event = field(default_factory=anyio.Event)
    line: dict[str, Any] = field(default_factory=lambda: _SHORT)


def _script_line(line: dict[str, Any]) -> ScriptLine:
    return step_of({"send": "…", "model": line}).model[0].filled({})


class ManualModel:
    def __init__(
        self, model: ScriptedModel, board: Board, take_with: Callable[[str], CheckRecording | None]
    ) -> None:
        """`take_with` finds a recording by its nonce."""
        self._model, self._board, self._take_with, self._ask = model, board, take_with, True
        self._open: dict[int, _Open] = {}
        self.take: CheckRecording | None = None
        """The one in which the user last acted. It gets a call that cannot be traced to any step."""
        model.manual_model = self._manual_model
        model.listeners.append(lambda _, event: self._hear(event))
        board.put("manner", "", {"ask": True})

    def _hear(self, event: ModelCalled | ModelAnswered) -> None:
        if isinstance(event, ModelCalled):
            messages = [(told.role, shown(told.text), told.files) for told in event.messages]
            schemas = self._model.latest_tools
            tools = [(name, shown(json.dumps(schemas.get(name, {}), indent=2))) for name in event.tools]
            self._open[event.call] = _Open({"at": time.time(), "messages": messages, "tools": tools})
            self._show(event.call)
        elif event.call in self._open:
            tool, fails = (
                event.tool and f"{event.tool}({event.arguments})",
                event.fails and f"failed: {event.fails}",
            )
            said = "\n".join(filter(None, (event.says, tool, fails, event.lacks_tool)))
            self._show(event.call, answer=shown(said) or "The bot hung up.", hangs=event.fails == "hang")
            del self._open[event.call]

    def _show(self, call: int, **state: object) -> None:
        self._board.put("model", str(call), self._open[call].item | state)

    async def _manual_model(self, called: ModelCalled) -> ScriptLine:
        call, began = self._open[called.call], anyio.current_time()
        take = self._take_with(called.nonce) if called.nonce else self.take
        taken = take.steps[called.step if called.nonce else -1] if take and take.steps else None
        if self._ask:
            self._show(called.call, waiting=True)
            if taken:
                taken.asking += 1
            try:
                await call.answered.wait()
            finally:
                if taken:
                    taken.asking -= 1
                    taken.thinking += anyio.current_time() - began
            self._show(called.call)
        if take and taken:
            with suppress(InputError):  # A step that sends nothing takes no script.
                step_of(taken.written | {"model": call.line})
                taken.model.append(call.line)
                take.review()
        return _script_line(call.line)

    async def answer(self, given: ManualAnswer) -> None:
        if not (call := self._open.get(given.call)) or call.answered.is_set():
            raise InputError("That call is no longer waiting.")
        typed = json.dumps(literal(given.line), ensure_ascii=False)
        if holds_configured_secret(typed):
            raise InputError("That holds a secret, and it would be recorded.", "Answer without it.")
        for name in OF_THE_CALL:
            typed = typed.replace(f"{{{{{name}}}}}", f"{{{name}}}")
        line = json.loads(typed)
        _script_line(line)  # Raises for a line that a matrix could not hold.
        call.line = line
        call.answered.set()

    async def choose(self, given: Manner) -> None:
        self._ask = given.ask
        self._board.put("manner", "", {"ask": given.ask})
        for call in () if given.ask else self._open.values():
            call.answered.set()
