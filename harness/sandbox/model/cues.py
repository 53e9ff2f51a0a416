"""Which step a call belongs to, and which line of that step's script answers it."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property

from harness.core.model import Cue, ScriptLine, Told
from harness.sandbox.model.wire import Asked

_KEPT = 2000
_COMMAND = re.compile(r"\A/\w+(?:@\w+)?(?=\s+\S)|<@[!&]?\d+>")
_PATH = re.compile(r"(?<![\w:/.~])~?/(?:[\w.@+-]+/)+[\w.@+-]+\.\w+")
_OPENING = 120
_FAIL_ONCE = ("context", "length")
"""An agent is meant to get past these, so the script goes on when it asks again."""


def _words(text: str) -> str:
    """An agent may wrap a prompt in JSON or XML, and a platform may take out its marks."""
    plain = re.sub(r"\\[nrt]|&\w{2,4};", " ", unicodedata.normalize("NFKC", text))
    return " ".join(["", *re.findall(r"[^\W_]+", plain), ""])


@dataclass(eq=False)
class Playing:
    cue: Cue
    line: int = 0
    failures: int = 0
    called: bool = False

    @cached_property
    def prompt(self) -> str:
        """Blank for an action that has no words."""
        return _words(_COMMAND.sub(" ", self.cue.prompt))

    @property
    def named(self) -> bool:
        """The model has been sent its chat's nonce."""
        return self.called and self.cue.nonce in self.prompt

    @property
    def waiting(self) -> bool:
        return not self.called or self.line < len(self.cue.script)

    def next_line(self, usual: ScriptLine, messages: tuple[Told, ...]) -> tuple[ScriptLine, bool]:
        """The line, and whether the script has nothing after it."""
        self.called, script = True, self.cue.script
        if self.line == len(script):
            # Asked the same again, a model says the same again, and a bot that does so must be seen to.
            again = script and script[-1].says and not script[-1].tool_lines
            return replace(script[-1], fails="") if again else usual, False
        line, is_last = script[self.line], self.line == len(script) - 1
        if _opens_attachment(line) and not attachment_in(messages):
            line = ScriptLine()
        if line.fails in _FAIL_ONCE and self.failures < (line.times or 1):
            self.failures += 1
            return line, is_last
        if line.fails and line.fails not in _FAIL_ONCE and (not line.times or self.failures < line.times):
            self.failures += 1
            return line, not line.times
        self.line, self.failures = self.line + 1, 0
        if line.fails == "length":
            line = _continued(line, messages)
        if line.says or line.tool_lines:
            return replace(line, fails=""), is_last
        return (usual, True) if is_last else self.next_line(usual, messages)


def _opens_attachment(line: ScriptLine) -> bool:
    return any("{attachment}" in each.runs + each.arguments + each.file for each in line.tool_lines)


def first_half(text: str) -> str:
    """It ends with a whole word, if it has more than one."""
    half = text[: (len(text) + 1) // 2]
    return half.rpartition(" ")[0] or half


def _continued(line: ScriptLine, messages: tuple[Told, ...]) -> ScriptLine:
    """An agent that sends back the half which it got is asking for the rest. Any other gets it all."""
    half = first_half(line.says)
    said = [message.text for message in messages if message.role == "assistant"]
    if said and said[-1].strip() == half.strip():
        return replace(line, says=line.says.removeprefix(half), pieces=())
    return line


def newest_turn(messages: tuple[Told, ...]) -> str:
    """The user's messages since the model last had the last word."""
    found: list[str] = []
    for message, following in zip(messages[::-1], (None, *messages[::-1]), strict=False):
        if message.role == "user":
            found.append(message.text)
        elif (
            found and message.role == "assistant" and message.text and following and following.role != "tool"
        ):
            break
    return "\n".join(found[::-1])


def attachment_in(messages: tuple[Told, ...]) -> str:
    """Many agents save a file that they are sent, and tell the model only where."""
    return last_path(newest_turn(messages))


def last_path(text: str) -> str:
    return str(next(reversed(_PATH.findall(text)), ""))


class Cues:
    def __init__(self) -> None:
        self._playing: list[Playing] = []
        self._openings: set[str] = set()

    def add(self, cue: Cue) -> None:
        self._playing = [*self._playing[-_KEPT:], Playing(cue)]

    def has_lookalike(self, cue: Cue) -> bool:
        """Another chat awaits a call for the same words, and no nonce has yet told the two apart."""
        if any(each.named and each.cue.nonce == cue.nonce for each in self._playing):
            return False
        prompt = Playing(cue).prompt
        others = (each for each in self._latest() if each.cue.nonce != cue.nonce and each.cue.script)
        return any(each.prompt == prompt and not each.called for each in others)

    def _latest(self) -> list[Playing]:
        return list({each.cue.nonce: each for each in self._playing}.values())

    def is_aside(self, asked: Asked) -> bool:
        """A call for a title or a summary quotes the prompt too, but has no tools and other instructions."""
        opening = asked.messages[0].text[:_OPENING] if asked.messages[0].role == "system" else ""
        if asked.tools:
            self._openings.add(opening)
            return False
        if self._openings:
            return opening not in self._openings
        instruction = _words(asked.messages[0].text)
        for playing in self._playing if " title " in instruction else ():
            instruction = instruction.replace(playing.prompt, " ")
        return " title " in instruction[:_OPENING]

    def find(self, asked: Asked, caller: Playing | None) -> Playing | None:
        """`caller` made the latest tool call whose output the model is sent."""
        if caller and asked.messages[-1].role == "tool":
            return caller
        turn = newest_turn(asked.messages)
        words, newest_first = _words(turn), self._playing[::-1]
        found = [each for each in newest_first if each.prompt.strip() and each.prompt in words]
        found = [a for a in found if not any(a.prompt in b.prompt != a.prompt for b in found if b.waiting)]
        latest = self._latest()
        wordless = [each for each in latest if not each.prompt.strip() and each.waiting]
        candidates = (
            [each for each in found if each.prompt == found[0].prompt]
            or [each for each in latest if each.cue.nonce in turn]
            or [each for each in wordless[::-1] if each.cue.script]
            or self._nudged(asked)
            or wordless[::-1]
        )

        def likelihood(each: Playing) -> tuple[bool, bool]:
            return each.waiting, any(each.cue.nonce in message.text for message in asked.messages)

        return max(candidates, key=likelihood, default=None)

    def last_named_in(self, text: str) -> Playing | None:
        """The latest step of the conversation whose nonce comes last in the text."""
        named = [each for each in self._latest() if each.cue.nonce in text]
        return max(named, key=lambda each: text.rfind(each.cue.nonce), default=None)

    def _nudged(self, asked: Asked) -> list[Playing]:
        """After a bad answer, an agent may tell the model in words of its own to try again."""
        for told in (told for told in reversed(asked.messages) if told.role == "user"):
            words = _words(told.text)
            if found := [each for each in self._playing if each.prompt.strip() and each.prompt in words]:
                return [each for each in found[-1:] if each.called and each.waiting]
        return []

    def passed_over(self, playing: Playing, asked: Asked) -> list[str]:
        """What was to be said to the earlier prompts of a burst, which came in this one call."""
        words, said = _words(newest_turn(asked.messages)), []
        for each in self._playing:
            same = each.cue.nonce == playing.cue.nonce and each.cue.step < playing.cue.step
            if same and not each.called and each.cue.script and each.prompt.strip() and each.prompt in words:
                said.append(each.cue.script[-1].says)
                each.called, each.line = True, len(each.cue.script)
        return list(filter(None, said))
