"""Telling an answer that was given twice from a long answer, or a status line, that repeats itself."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from harness.chat.acts import Action
from harness.chat.reasons import Reason
from harness.judge.expectations import CONTENT_RULES, TEXT_RULES, first_unmet
from harness.judge.turn import Item, Turn
from harness.judge.verdict import Finding
from harness.matrix.checks import PASSIVE

CURSOR = re.compile(r"(?<![▀-▟])[▉-▏█▮⎸](?:\s*```)?\s*\Z")
"""What a streaming bot puts at the end of a preview. A row of blocks is a progress bar."""

_TRAILING = re.compile(r"(?:[\s▉-▏█▮⎸|_…●⏳✍\ufe0f]|\.\.\.|```)+\Z")
_CHUNK = 300
"""A shorter message is not one of the pieces into which a long answer was split."""
_MOST_COMPARED = 60


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[\u200b-\u200f\u2060\ufeff]", "", text).split())


def _signature(item: Item) -> Hashable:
    message = item.message
    files = tuple((file.name, file.size) for file in message.attachments)
    return _plain(message.text), files, tuple(button.label for button in message.buttons)


def _markers(turn: Turn) -> list[str]:
    expect = turn.spec.expect
    return [*expect.equals, *expect.contains, *expect.once]


def _suffices(turn: Turn, items: list[Item]) -> bool:
    """These messages alone are the answer that the step describes."""
    return turn.spec.specific and first_unmet(turn.keeping(items), CONTENT_RULES) is None


def _bears_on_answer(turn: Turn, item: Item) -> bool:
    reading = turn.scene.read(item.message.text)
    return (
        any(map(reading.contains, _markers(turn)))
        or any(reading.search(pattern) is not None for pattern in turn.spec.expect.matches)
        or bool(turn.spec.expect.button and item.message.buttons)
    )


def _identical(turn: Turn, items: list[Item]) -> Iterator[Item]:
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[_signature(item)].append(item)
    for group in (group for group in groups.values() if len(group) > 1):
        copy, text = group[1], group[1].message.text
        if copy.message.attachments or (len(text) < _CHUNK and _bears_on_answer(turn, copy)):
            yield copy
        # A marker that belongs in one chunk shows that the chunk was sent again.
        others = [item.message.text for item in items if item not in group]
        for marker in _markers(turn) if others or _suffices(turn, [copy]) else ():
            if turn.scene.read(text).count(marker) == 1 and not any(marker in other for other in others):
                yield copy


def _repeated_ending(turn: Turn, items: list[Item]) -> Iterator[Item]:
    """The turn ends with the same run of messages twice, and not because a long text is periodic."""
    signatures = list(map(_signature, items))
    sizes = [len(item.message.text) for item in items]
    for count in range(1, min(len(items) // 2, _MOST_COMPARED) + 1):
        if signatures[-count:] != signatures[-2 * count : -count]:
            continue
        full = sizes[-1] >= max(_CHUNK, 0.9 * max(sizes))
        follows_chunks = any(size >= _CHUNK for size in sizes[: -2 * count])
        at_limit = sizes[-1] >= 0.9 * turn.scene.ledger.header.platform.text_limit
        needed = turn.spec.specific and not _suffices(turn, items[-count:])
        if not (full and (follows_chunks or (at_limit and needed))):
            yield items[-1]


def _reworded(turn: Turn, items: list[Item]) -> Iterator[Item]:
    """Two messages that each answer in full, and differ only in numbers, punctuation or a short tail."""
    markers, expect = _markers(turn), turn.spec.expect
    telling = expect.matches or any(marker != turn.scene.strand.nonce for marker in markers)
    if not telling or (expect.messages and expect.messages.min > 1) or len(items) > _MOST_COMPARED:
        return
    skeletons, exact = set(), None
    for item in items:
        text = _plain(item.message.text)
        if exact and text.startswith(exact) and len(text) < len(exact) + 20 and not item.message.attachments:
            yield item
        if item.message.attachments or first_unmet(turn.keeping([item]), TEXT_RULES):
            continue
        exact = text if expect.equals else None
        # Marks such as ▸ and ✓ are kept: they tell the stages of a status line apart.
        words = re.sub(r"<@!?\d+>|@\w+|[^\w▸▶✓✔✗✘❌✅⏳]|[\d_]", "", text).lower()
        if (skeleton := (words, bool(item.message.buttons))) in skeletons:
            yield item
        skeletons.add(skeleton)


def abandoned_preview(turn: Turn) -> Finding | None:
    """A message that is the start of a later one, and that was plainly written as a preview."""
    items = turn.surviving[-_MOST_COMPARED:]
    texts = [_plain(turn.scene.read(item.message.text).own_text) for item in items]
    for index, (item, text) in enumerate(zip(items, texts, strict=True)):
        start = _TRAILING.sub("", text)
        cursor, streamed = CURSOR.search(text), _grew(item)
        plain_copy = 20 <= len(start) < _CHUNK or turn.scene.strand.nonce in start
        if item.message.attachments or not (cursor or streamed or (plain_copy and start != text)):
            continue
        for later in range(index + 1, len(items)):
            rest, captioned = " ".join(texts[later:]), items[later].message.attachments
            # A preview is Markdown as typed; the final text may be rendered.
            same = _letters(rest).startswith(_letters(start)) and (cursor or text != texts[later])
            if same and not captioned and (cursor or len(_letters(start)) >= 2):
                cause = "A preview was left behind, and its text was posted again."
                return replace(_finding(item), expected="the preview to be finished or deleted", cause=cause)
    return None


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _grew(item: Item) -> bool:
    texts = [_letters(revision.message.text) for revision in item.post.revisions[-2:]]
    return len(texts) == 2 and texts[0] != texts[1] and texts[1].startswith(texts[0])


def _finding(copy: Item) -> Finding:
    files = "".join(f" [file {file.name}]" for file in copy.message.attachments)
    return Finding(Reason.DUPLICATE_REPLY, "the answer once", f"a second time: {copy.message.text}{files}")


def within(turn: Turn) -> Finding | None:
    items = turn.surviving
    # Prompts sent in a row may each be given the same answer.
    prompts = [step for step in turn.scene.strand.steps[: turn.index + 1] if step.at >= turn.start]
    if sum(step.prompt is not None for step in prompts) > 1:
        by_prompt: dict[int | None, list[Item]] = defaultdict(list)
        for item in items:
            by_prompt[item.post.answers].append(item)
        groups = [group for answers, group in by_prompt.items() if answers is not None]
    else:
        groups = [items]
    for group in (group for group in groups if len(group) > 1):
        for rule in (_identical, _repeated_ending, _reworded):
            for copy in rule(turn, group):
                return _finding(copy)
    return None


def of_earlier(turn: Turn, earlier: Turn) -> Finding | None:
    """A new message in this turn that repeats an earlier step's answer, and was not asked for again."""
    if earlier.spec.step.overlap:
        return None
    answers = {_signature(item): item for item in earlier.surviving}
    for item in turn.surviving:
        original = answers.get(_signature(item))
        if original is None or original.post is item.post or item.post.first.at < turn.start:
            continue
        passive = turn.spec.action in PASSIVE
        if earlier.spec.specific and not (_bears_on_answer(earlier, item) or item.message.attachments):
            continue
        if turn.spec.action is Action.SEND and item.post.answers == earlier.index:
            return _finding(item)
        wanted = _bears_on_answer(turn, item) or (turn.spec.wants_answer and not turn.spec.specific)
        ours = turn.scene.strand.nonce in item.message.text and _suffices(earlier, [item])
        if not wanted and item.post.answers != turn.index and (passive or ours):
            return _finding(item)
    return None


def more_than_once(turn: Turn, upto: float) -> Finding | None:
    """`expect.once`, which reads on to the end of the run."""
    later = [post for post in turn.scene.strand.posts if turn.start < post.first.at <= upto]
    posts = dict.fromkeys([*(item.post for item in turn.surviving), *later])
    for text in turn.spec.expect.once:
        messages = [post.as_of(upto) for post in posts if post.deleted_at > upto]
        holders = [message for message in messages if turn.scene.read(message.text).contains(text)]
        if len(holders) > 1:
            actual = f"{len(holders)} messages, the last: {holders[-1].text}"
            return Finding(Reason.DUPLICATE_REPLY, f"one message that holds: {text}", actual, "once")
    return None
