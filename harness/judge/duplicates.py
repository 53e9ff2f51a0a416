"""The duplicate guard.

Of two messages that answer one prompt, the later is a duplicate if

- it carries the same files;
- it is the earlier one again, perhaps with more after it, and that was the answer; or
- the earlier says all of the expected text, nonce included, and the later holds it too.

What stands in quotes, brackets or code is shown but not said, as in a line that reports a tool's call.
"""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import regex

from harness.core.actions import PASSIVE, Action
from harness.core.platforms import RULES
from harness.core.reasons import Reason
from harness.core.values import Message
from harness.judge.expectations import CONTENT_RULES, first_unmet, outside_code, parts, shown, unmet
from harness.judge.reading import CHUNK, Reading
from harness.judge.turn import Item, Turn
from harness.judge.verdict import Finding

_QUOTED = regex.compile(
    r"""(?: \p{Ps}[^\p{Pe}\n]*? | [\p{Pi}„][^\p{Pf}\p{Pi}\n]*? ) (?: [\p{Pe}\p{Pf}\p{Pi}] | (?:…|\.\.\.)$ )
      | (?<!\w)(["'`]) .*? (?: \1(?!\w) | (?:…|\.\.\.)$ )""",
    regex.VERBOSE | regex.MULTILINE,
)
_ANY = re.compile("")
_FULL = 0.9 * min(rules.text_limit for rules in RULES.values())
"""A bot for several platforms may split at the smallest limit on each."""
_MOST_COMPARED = 60
_NOTICES = "If one of them is a status line, name it under `notices`."


@dataclass(frozen=True, eq=False)
class _Answer:
    """One message, held against what a step expects."""

    turn: Turn
    message: Message

    @cached_property
    def reading(self) -> Reading:
        return self.turn.judging.read(self.message.text)

    @cached_property
    def text(self) -> str:
        labels = (button.label for button in self.message.buttons)
        cards = (
            f"{card.kind} {card.text} {card.detail}" for card in self.message.cards if not self.message.text
        )
        return " ".join([*self.reading.uncut.text.split(), *labels, *cards])

    @cached_property
    def files(self) -> Hashable:
        known = self.turn.judging.ledger.downloads
        files = self.message.attachments
        return tuple((file.name, file.size, file.id in known and known[file.id].sha256) for file in files)

    @cached_property
    def _expected(self) -> tuple[str, ...]:
        expect = self.turn.spec.expect
        return (*expect.equals, *expect.contains, *expect.once)

    @cached_property
    def bears_on_answer(self) -> bool:
        """A long text that repeats itself holds the same words many times, or none of them."""
        expect, reading, short = self.turn.spec.expect, self.reading, len(self.text) < CHUNK
        whole = self.turn.reading
        return (
            any(
                (n := reading.count(t)) > 0 and (short or (n == 1 and whole.count(t) < 3))
                for t in self._expected
            )
            or any(reading.count(part) == 1 and whole.count(part) < 3 for part in parts(expect))
            or (short and any(reading.search(pattern) is not None for pattern in expect.matches))
            or bool(expect.button and self.message.buttons)
        )

    def _all_in(self, reading: Reading) -> bool:
        nonce, patterns = self.turn.judging.conversation.nonce, self.turn.spec.expect.matches
        # Any status line may hold the nonce, or a word that is expected. Only an answer has both.
        wanted = (*self._expected, *patterns)
        return (
            any(nonce in text for text in wanted)
            and set(wanted) != {nonce}
            and all(map(reading.contains, self._expected))
            and all(reading.search(pattern) is not None for pattern in patterns)
        )

    @cached_property
    def holds_all(self) -> bool:
        return self._all_in(self.reading)

    @cached_property
    def says_all(self) -> bool:
        if not self.holds_all:
            return False
        said = _QUOTED.sub(" ", outside_code(self.turn, self.message, _ANY))
        return self._all_in(self.turn.judging.read(said))

    def repeats(self, earlier: "_Answer", *, ends_turn: bool) -> bool:
        if self.files or earlier.files:
            return self.files == earlier.files
        if self.text == earlier.text:
            return ends_turn or earlier.bears_on_answer
        goes_on = self.text.startswith(earlier.text) and not self.text[len(earlier.text)].isalnum()
        return (goes_on and earlier.bears_on_answer) or (self.holds_all and earlier.says_all)


def _finding(first: Message, again: Message) -> Finding:
    cause = "" if first.text == again.text or again.attachments else _NOTICES
    fix = "Send the answer in one message only." if cause else None
    actual = f"1. {shown(first)}\n2. {shown(again)}"
    return Finding(Reason.DUPLICATE_REPLY, "the answer once", actual, cause=cause, fix=fix, message=again)


def _ends_in_a_piece(turn: Turn, items: list[Item]) -> bool:
    """The last two messages are full, as the pieces of a long text that repeats itself would be."""
    if min(len(item.message.text) for item in items[-2:]) < _FULL:
        return False
    follows_pieces = any(len(item.message.text) >= CHUNK for item in items[:-2])
    return follows_pieces or first_unmet(turn.keeping(items[:-1]), CONTENT_RULES) is not None


def within(turn: Turn) -> Finding | None:
    steps, count = turn.judging.conversation.steps[: turn.index + 1], turn.spec.expect.messages
    prompts = [step.began.step for step in steps if step.at >= turn.start and step.prompt is not None]
    by_prompt: dict[int | None, list[Item]] = defaultdict(list)
    for item in turn.surviving:
        sole = prompts[0] if len(prompts) == 1 else None
        by_prompt[sole if item.post.answers is None else item.post.answers].append(item)
    for prompt, items in by_prompt.items():
        # Prompts sent in a row may each get the same answer, and a step may ask for several.
        allowed = max(
            len(prompts) if prompt is None else 1, count.min if count and count.max == count.min else 1
        )
        answers = [_Answer(turn, item.message) for item in items] if len(items) > allowed else []
        for index, answer in enumerate(answers[1:], 1):
            last = answer is answers[-1] and not _ends_in_a_piece(turn, items)
            before = answers[max(index - _MOST_COMPARED, 0) : index]
            if len(same := [one for one in before if answer.repeats(one, ends_turn=last)]) >= allowed:
                return _finding(same[0].message, answer.message)
    return None


def of_earlier(turn: Turn) -> Finding | None:
    """A new message that still answers an earlier step's prompt, and repeats that step's answer."""
    judging, first = turn.judging, turn.judging.first_step(turn.index)
    for item in (item for item in turn.surviving if first and item.post.first.at > turn.start):
        replied = item.post.answers if turn.spec.action is Action.SEND else None
        suspects = range(first) if not _asked_for(turn, item) else [replied] if replied is not None else []
        for earlier in (judging.turn(index, turn.start) for index in suspects if index < first):
            old = None if earlier.spec.step.overlap else _repeated(earlier, item)
            if old and (earlier.index == replied or _is_replay(turn, earlier, item)):
                return _finding(old, item.message)
    return None


def _repeated(earlier: Turn, item: Item) -> Message | None:
    again = _Answer(earlier, item.message)
    for old in earlier.surviving[-_MOST_COMPARED:]:
        was_answer = old is earlier.surviving[-1] and not earlier.spec.specific
        if again.repeats(_Answer(earlier, old.message), ends_turn=was_answer):
            return old.message
    return None


def _asked_for(turn: Turn, item: Item) -> bool:
    own, others = _Answer(turn, item.message), turn.keeping([one for one in turn.items if one is not item])
    if item.post.answers == turn.index or own.holds_all:
        return True
    return bool(turn.spec.wants_answer and unmet(others) and (not unmet(turn) or own.bears_on_answer))


def _is_replay(turn: Turn, earlier: Turn, item: Item) -> bool:
    if turn.spec.action in PASSIVE:
        return True
    # A bot may show a menu again. It takes the old nonce, or a hook in between, to tell a replay from that.
    text, between = item.message.text, turn.judging.check.steps[earlier.index : turn.index]
    signs = [earlier.spec.specific, turn.judging.conversation.nonce in text, any(s.hook for s in between)]
    is_answer = text == earlier.messages[-1].text or _Answer(earlier, item.message).holds_all
    return sum(signs) >= 2 and is_answer and turn.spec.argument != earlier.spec.argument


def more_than_once(turn: Turn, upto: float) -> Finding | None:
    """`expect.once`, which reads on to the end of the run."""
    if not turn.spec.expect.once:
        return None
    judging = turn.judging
    later = [post for post in judging.conversation.posts if turn.start < post.first.at <= upto]
    posts = dict.fromkeys([*(item.post for item in turn.surviving), *later])
    messages = [post.as_of(upto) for post in posts if post.deleted_at > upto]
    for text in turn.spec.expect.once:
        holders = [m for m in messages if judging.read(m.text).contains(text) and not judging.is_notice(m)]
        if len(holders) > 1:
            actual = "\n".join(f"{n}. {message.text}" for n, message in enumerate(holders[:3], 1))
            expected = f"one message that contains: {text}"
            return Finding(Reason.DUPLICATE_REPLY, expected, actual, "once", message=holders[1])
    return None
