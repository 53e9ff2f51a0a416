"""A script's line as the answer to one call, and as the record of that answer."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from harness.core.model import OF_THE_CALL, ModelAnswered, ModelOptions, ScriptLine
from harness.sandbox.model.cues import attachment_in, first_half, last_path
from harness.sandbox.model.tools import NoSuchTool, tool_call
from harness.sandbox.model.wire import Asked, ModelReply, ToolCall, deltas

_VARIABLE = re.compile(rf"\{{({'|'.join(OF_THE_CALL)})\}}")
_CUT_SHORT = "This answer was going well until the line went dead in the middle of it."


def spoken(
    line: ScriptLine, asked: Asked, options: ModelOptions, reply: ModelReply, record: ModelAnswered
) -> tuple[ModelReply, ModelAnswered]:
    """Fills in a blank reply and its blank record."""
    if line.fails not in ("", "cut", "length"):
        return reply, replace(record, fails=line.fails)
    line = _filled(line, _values(asked))
    if line.fails:
        half = first_half(line.says or _CUT_SHORT)
        reply = replace(reply, pieces=deltas(half), out_of_tokens=line.fails == "length")
        return reply, replace(record, says=half, fails=line.fails)
    try:
        used = [tool_call(each, asked.tools, options) for each in line.tool_lines]
    except NoSuchTool as lack:
        reply = replace(reply, pieces=(f"I have no tool for that ({record.call}).",))
        return reply, replace(record, lacks_tool=str(lack))
    calls = tuple(
        ToolCall(f"call_{reply.id}n{number}", name, arguments)
        for number, (name, arguments) in enumerate(used)
    )
    reply = replace(reply, pieces=line.pieces or deltas(line.says), thinks=line.thinks, tool_calls=calls)
    record = replace(record, says=reply.says, thinks=line.thinks)
    if used:
        record = replace(record, tool=used[0][0], arguments=used[0][1], more_tools=tuple(used[1:]))
    return reply, record


def _values(asked: Asked) -> dict[str, str]:
    result = _latest_results(asked)
    return {"result": result, "result_path": last_path(result), "attachment": attachment_in(asked.messages)}


def _latest_results(asked: Asked) -> str:
    """The output of the last tool, or of all those that were called together."""
    newest_first = list(reversed(asked.messages))
    roles = [message.role for message in newest_first]
    if "tool" not in roles:
        return ""
    results = takewhile(lambda message: message.role == "tool", newest_first[roles.index("tool") :])
    return "\n".join(reversed([message.text for message in results]))


def _filled(line: ScriptLine, values: dict[str, str]) -> ScriptLine:
    def fill(text: str, spelled: Callable[[str], str] = str) -> str:
        return _VARIABLE.sub(lambda found: spelled(values[found[1]]), text)

    return replace(
        line,
        says=fill(line.says),
        pieces=tuple(map(fill, line.pieces)),
        runs=fill(line.runs),
        arguments=fill(line.arguments, lambda value: json.dumps(value)[1:-1]),
        # A path that the output does not hold stays as it is written, for the agent to refuse.
        file=fill(line.file) or line.file,
        caption=fill(line.caption),
        parallel=tuple(_filled(each, values) for each in line.parallel),
    )
