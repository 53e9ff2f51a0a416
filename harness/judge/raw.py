"""The guards against text that was meant for a program: markup, stack traces, error bodies and tool calls.

Each is known by its shape. None counts where the check itself sent or expects it, and only a stack trace
counts inside code.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from harness.core.reasons import Reason
from harness.core.values import Message
from harness.judge.expectations import outside_code
from harness.judge.model_calls import words_said
from harness.judge.turn import TOAST, Turn
from harness.judge.verdict import Finding

# A frame of a stack trace: Python, JavaScript, Java, .NET, Go, Rust, Ruby and PHP.
_FRAME = r"""
      Traceback\ \(most\ recent\ call\ last\) | File\ "[^"\n]+",\ line\ \d+
    | ^[ \t]*at\ (?:(?:async\ |new\ )?\S+\ \()?(?:\w+:|\.{0,2})[/\\\w][^\s()]*[a-z][^\s():]*:\d+:\d+\)?$
    | ^[ \t]*at\ [\w$./<>]+\(\w+\.(?:java|kt|scala):\d+\) | \.cs:line\ \d+
    | ^goroutine\ \d+\ \[ | panicked\ at\ \S+\.rs:\d+ | \.rb:\d+:in\ [`'] | ^\#\d+\ \S+\.php\(\d+\):
"""
_TRACE = re.compile(_FRAME, re.VERBOSE | re.MULTILINE)
_ASKS_FOR_A_TRACE = re.compile(r"trace ?back|(?:stack|back) ?trace", re.IGNORECASE)
_NAMES_AN_ERROR = re.compile(r"[a-z](?:Error|Exception)\b")
_ERRORS = re.compile(
    _FRAME
    + r"""
    # An exception as Elixir prints it, or by its full name.
    | ^\*\*\ \([\w.]+Error\) | \b[a-z_]+(?:\.\w+)*\.[A-Z]\w*(?:Error|Exception):[ ]
    # An error's body, as JSON or as a Python dictionary.
    | [{,]\s*["']error["']:\s*\{ | (?:\{|["']:\s*[Ff]alse,)\s*["']error["']:\s*["'][^"']
    | [{,]\s*["']type["']:\s*["']\w*error["']
    | [{,]\s*["']message["']:[^{}]{0,2000}?["'](?:param["']:|(?:code|status)["']:\s*["']?[45]\d\d\b)
    | [{,]\s*["'](?:code|status)["']:\s*["']?[45]\d\d\b[^{}]{0,200}?["']message["']:
    # A call of a tool, and a model's own tokens.
    | ["'](?:name|tool)["']:\s*["'][\w.-]+["'],\s*["'](?:arguments|args|parameters|input)["']:
    | ["']arguments["']:\s*["{].{0,2000}?["'}],\s*["']name["']:
    | ["'](?:tool_calls|function_call)["']: | \[TOOL_CALLS?\] | <[|｜][\w▁]+[|｜]>
    | </?(?:\w+:)?(?:tool_call|tool_use|function_calls?)> | <(?:\w+:)?invoke\ name= | <function=\w
    """,
    re.VERBOSE | re.MULTILINE,
)
_TYPED_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
"""A preview may be plain text whose code is not yet rendered, or not yet closed."""

_ESCAPE = r"\\[.!#=+*-]|(?<=[^\W_])\\_(?=[^\W_])"
# Text that was escaped for a parser has every such mark escaped, and no other backslash. A path, a
# pattern or a formula in a sentence has not.
_NOT_ESCAPED = re.compile(r"(?<!\\)[.!](?!\w)|\\[^\W_]")


@cache
def _markup(tags: str) -> re.Pattern[str]:
    return re.compile(f"{_ESCAPE}|</(?:{tags})>|&(?:lt|gt|amp|quot|#39|#x27);" if tags else _ESCAPE)


@lru_cache(maxsize=16_384)
def _might_hold(shape: re.Pattern[str], text: str) -> bool:
    """Every revision of a long stream is read each time that its step is judged."""
    return shape.search(text) is not None


def _own(turn: Turn, shape: re.Pattern[str], prose: str, found: str) -> bool:
    """The check sent it, or expects something that is not there without it."""
    judging, expect = turn.judging, turn.spec.expect
    wanted = (*expect.equals, *expect.contains, *expect.once)
    sent = (file.text or "" for step in judging.check.steps for file in step.attach)
    if any(found in text for text in (*judging.prompts, *sent, *wanted, *words_said(turn))):
        return True
    whole, without = judging.read(prose), judging.read(shape.sub(" ", prose))
    return any(whole.contains(text) and not without.contains(text) for text in wanted) or any(
        whole.search(pattern) is not None and without.search(pattern) is None for pattern in expect.matches
    )


def _shown(
    turn: Turn, shape: re.Pattern[str], messages: Iterable[Message]
) -> Iterator[tuple[Message, str, str]]:
    """Each message that shows the shape, with its words outside code and the part that has the shape."""
    for message in (message for message in messages if _might_hold(shape, message.text)):
        prose = _TYPED_CODE.sub(" ", outside_code(turn, message, shape))
        found = [match[0].strip() for match in shape.finditer(prose)]
        if found and not any(_own(turn, shape, prose, part) for part in dict.fromkeys(found)):
            yield from ((message, prose, part) for part in found)


def raw_errors(turn: Turn, now: float) -> Finding | None:
    toasts = (message for message in turn.messages if message.id == TOAST)
    for message, _, _ in _shown(turn, _ERRORS, (*turn.ever, *toasts)):
        return Finding(Reason.RAW_ERROR, "words for a person", message.text, message=message)
    for message in turn.ever:
        if _might_hold(_TRACE, message.text) and not _trace_was_asked_for(turn, message):
            return Finding(Reason.RAW_ERROR, "words for a person", message.text, message=message)
    return None


def _trace_was_asked_for(turn: Turn, message: Message) -> bool:
    if any(_ASKS_FOR_A_TRACE.search(prompt) for prompt in turn.judging.prompts):
        return True
    expect = turn.spec.expect
    if any(_NAMES_AN_ERROR.search(wanted) for wanted in (*expect.contains, *expect.once, *expect.matches)):
        return True
    frames = dict.fromkeys(match[0].strip() for match in _TRACE.finditer(message.text))
    return any(_own(turn, _TRACE, message.text, frame) for frame in frames)


def raw_markup(turn: Turn, now: float) -> Finding | None:
    for message, prose, found in _shown(turn, _markup(turn.judging.ledger.rules.tags), turn.messages):
        if found == "\\_" or not found.startswith("\\") or not _NOT_ESCAPED.search(prose):
            cause = f"It shows: {found}"
            return Finding(Reason.RAW_MARKUP, "rendered text", message.text, cause=cause, message=message)
    return None
