"""Telling a streamed preview that was left behind from a status line or a chunk of a long answer."""

import re

from harness.core.reasons import Reason
from harness.judge.expectations import shown
from harness.judge.reading import CHUNK
from harness.judge.turn import Item, Turn
from harness.judge.verdict import Finding

CURSOR = re.compile(r"(?<![▀-▟])[▉-▏█▮⎸](?:\s*```)?\s*\Z")
"""What a streaming bot puts at the end of a preview. A row of blocks is a progress bar."""

_MAYBE_CURSOR = re.compile(r"[|_●⬤■◼▪▐❚⏳✍]\ufe0f?\s*\Z")
_TRAILS_OFF = re.compile(r"(?:…|\.\.\.)\s*\Z")
_MOST_COMPARED = 60


def _letters(text: str) -> str:
    """A preview is Markdown as typed, and the final text may be rendered."""
    return re.sub(r"[\W_]+", "", text)


def grew(item: Item) -> bool:
    """Its last edit that changed any word only added to the end."""
    final = _letters(item.message.text)
    earlier = (_letters(revision.message.text) for revision in reversed(item.post.revisions[-4:]))
    return final.startswith(next((text for text in earlier if text != final), " "))


def _looks_unfinished(turn: Turn, item: Item, start: str) -> bool:
    text, expect = item.message.text, turn.spec.expect
    if _TRAILS_OFF.search(text):
        # `Working…` is a status line, even if the answer then begins with that word.
        wanted = any(_letters(marker).startswith(start) for marker in (*expect.equals, *expect.contains))
        if wanted or 16 <= len(start) < CHUNK or turn.judging.conversation.nonce in start:
            return True
    return (len(text) < CHUNK and _MAYBE_CURSOR.search(text) is not None) or grew(item)


def abandoned(turn: Turn) -> Finding | None:
    """A message with a cursor beside the final text, or an unfinished one that a later one starts with."""
    items = turn.surviving[-_MOST_COMPARED:]
    texts = [_letters(turn.judging.read(item.message.text).text) for item in items]
    for index, (item, start) in enumerate(zip(items, texts, strict=True)):
        later = range(index + 1, len(items))
        if CURSOR.search(item.message.text):
            left = bool(later) or any(start and text.startswith(start) for text in texts[:index])
        elif item.message.attachments:
            continue
        else:
            # An equal text is a duplicate or a repetitive answer, which other rules tell apart.
            plain = (n for n in later if not items[n].message.attachments)
            others = (n for n in plain if items[n].message.text != item.message.text)
            left = (
                len(start) >= 2
                and _looks_unfinished(turn, item, start)
                and any("".join(texts[n : n + 3]).startswith(start) for n in others)
            )
        if left:
            expected, cause = "the preview to be finished or deleted", "The final text was posted beside it."
            fix = "Edit the preview into the final text, or delete it."
            actual = shown(item.message)
            return Finding(
                Reason.DUPLICATE_REPLY, expected, actual, cause=cause, fix=fix, message=item.message
            )
    return None
