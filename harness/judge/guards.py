"""Faults that no later event can mend, so that they fail a conversation at once."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from harness.core.actions import Trait
from harness.core.reasons import Reason
from harness.core.values import Format, Message, Place
from harness.judge.echoes import without_noise
from harness.judge.ever_shown import all_of, ever_shown, late_posts, revisions_of
from harness.judge.expectations import said
from harness.judge.ledger import visible_text
from harness.judge.reading import normal
from harness.judge.records import Post
from harness.judge.turn import Judging, Turn
from harness.judge.verdict import Finding

LEFT_OUT_THREAD = "The bot left out the thread's id, so its answer went to the parent."
_FENCE = re.compile(r"(?<![`\\])`{3,}")
_LOOKS_LIKE_FENCE = re.compile(r"^[ \t>]*```|```[\w+#-]*[ \t]*$", re.MULTILINE)


def _secrets(judging: Judging) -> Iterator[tuple[Post | None, Finding]]:
    def finding(text: str) -> Finding:
        return Finding(Reason.SECRET_LEAK, "no secret", text)

    conversation = judging.conversation
    for post in (*conversation.posts, *conversation.nearby, *conversation.elsewhere):
        for message, leaks in revisions_of(post):
            if leaks:
                yield post, finding(visible_text(message))
            for file in message.attachments:
                if (download := judging.ledger.downloads.get(file.id)) and download.leaks:
                    yield post, finding(f"one is in the file {file.name}")
    yield from ((None, finding(event.draft)) for _, event, leaks in judging.conversation.typing if leaks)
    yield from (
        (None, finding(step.offer.text or "in a modal or in choices"))
        for step in judging.conversation.steps
        if step.leaks and step.offer
    )


def _mass_mentions(judging: Judging) -> Iterator[tuple[Post | None, Finding]]:
    # A ping in answer to somebody else may be what they asked for.
    for post in (
        *judging.conversation.posts,
        *judging.conversation.elsewhere,
        *(post for post in judging.conversation.nearby if not post.disowned),
    ):
        for message in (message for message, _ in revisions_of(post) if message.mass_mention):
            yield post, Finding(Reason.MASS_MENTION, "no ping of everyone or a role", message.text)


def _copies_elsewhere(judging: Judging) -> list[Post]:
    """The answer once more, with nothing to say whose it is, in a lane where nobody had asked anything."""
    conversation, heard = judging.conversation, judging.ledger.others_in
    return [
        post
        for post in conversation.nearby
        if not post.disowned
        and post.first.at <= conversation.last_busy
        and not heard.get(post.message.lane)
        and any(post.message.text == own.message.text != "" for own in conversation.posts)
    ]


def _wrong_place(judging: Judging) -> Iterator[tuple[Post | None, Finding]]:
    conversation = judging.conversation
    expected = "an answer in " + " or ".join(map(str, conversation.began.lanes))
    for post in (
        *filter(judging.misplaced, conversation.posts),
        *conversation.crossed,
        *_copies_elsewhere(judging),
    ):
        message = post.message
        if post in conversation.crossed:
            cause = "The answers of two conversations that ran at the same time are mixed up."
        elif message.lane == conversation.began.lanes[0].parent:
            cause = LEFT_OUT_THREAD
        else:
            cause = ""
        yield post, Finding(Reason.WRONG_PLACE, expected, f"in {message.lane}: {message.text}", cause=cause)


_GUARDS = {"secrets": _secrets, "mass_mentions": _mass_mentions, "wrong_place": _wrong_place}


def broken_guard(judging: Judging) -> tuple[int, Finding] | None:
    """The gravest one, and the step in which it was broken."""
    for name, guard in _GUARDS.items():
        if getattr(judging.check.table.guards, name):
            for post, finding in guard(judging):
                if post is None:
                    return len(judging.conversation.steps) - 1, finding
                return judging.conversation.step_of(post), replace(finding, message=post.message)
    return None


def forbidden(turn: Turn, upto: float) -> Finding | None:
    if not (never := turn.spec.expect.never):
        return None
    texts = ever_shown(turn, upto)
    last = [item.message.text for item in turn.items if item.revisions]
    standing = turn.judging.read(*map(all_of, turn.messages), everything=True)
    joined = [turn.judging.read(*some, everything=True) for some in (turn.reading.texts, last)]
    for text in never:
        # Every revision of a long stream is read, so the quick test comes first.
        shown = next((t for t in texts if _solid(text) in _solid(t) and _own_words(turn, t, text)), None)
        if shown is None and any(reading.contains(text) for reading in joined):
            shown = said(turn)
        if shown is not None:
            there = standing.contains(text) or joined[0].contains(text) or _still_there(turn, shown, upto)
            cause = "" if there else "It is no longer there, but it was shown. Filter it before sending."
            holder = next((message for message in turn.ever if all_of(message) == shown), None)
            return Finding(Reason.FORBIDDEN_TEXT, f"never: {text}", shown, "never", cause, message=holder)
    return None


@lru_cache(maxsize=16_384)
def _solid(text: str) -> str:
    return without_noise(normal(text))


def _still_there(turn: Turn, shown: str, upto: float) -> bool:
    posts = turn.judging.conversation.posts
    return any(post.deleted_at > upto and all_of(post.as_of(upto)) == shown for post in posts)


def _own_words(turn: Turn, shown: str, text: str) -> bool:
    """Not part of a quoted prompt: whole, cut in two by a chunk boundary, or still being streamed."""
    if not turn.judging.read(shown, everything=True).contains(text):
        return False
    quoting = turn.reading.quotes_prompt and not turn.reading.contains(text)
    part = shown.strip('> \n"▌')
    return not (quoting and len(part) > len(text) and any(part in prompt for prompt in turn.judging.prompts))


def unanswered_press(turn: Turn, now: float) -> Finding | None:
    if not turn.spec.action.has(Trait.PRESS) or turn.step.unanswered_at > now:
        return None
    return Finding(
        Reason.PRESS_UNANSWERED, "the press to be acknowledged", "the app told the user that it failed"
    )


def broken_silence(turn: Turn, upto: float) -> Finding | None:
    if turn.spec.expect.silence is None:
        return None
    texts = [item.message.text for item in turn.items if item.revisions and item.post.first.at > turn.start]
    texts += [post.message.text for post in late_posts(turn, upto)]
    texts += [draft for _, draft in turn.typing if draft]
    texts += [*turn.step.offer.choices, *filter(None, [turn.step.offer.modal])] if turn.step.offer else []
    texts += [item.message.text for item in turn.items if _rewritten(turn, item.post)]
    if not turn.spec.expect.reaction:
        reactions = (event for at, event in turn.judging.conversation.reactions if at <= upto)
        texts += [f"the reaction {event.emoji}" for event in reactions if event.id == turn.step.prompt]
    if not texts:
        return None
    unaddressed = not turn.spec.step.mention and turn.step.lane.place is not Place.DM
    return Finding(
        Reason.UNEXPECTED_REPLY,
        "silence",
        texts[0] or "a message with no text",
        "silence",
        fix="Have the bot ignore group messages that do not address it." if unaddressed else None,
        message=next((item.message for item in turn.items if item.message.text == texts[0]), None),
    )


def _rewritten(turn: Turn, post: Post) -> bool:
    return post.as_of(turn.upto).text != post.as_of(turn.start).text


def open_fences(turn: Turn) -> list[Message]:
    """The surviving messages in which a code block is opened and not closed, or closed and not opened."""
    if not turn.judging.check.table.guards.code_fences:
        return []
    return [m for m in turn.messages if "```" in m.text and _has_open_fence(turn, m)]


def broken_fence(turn: Turn, now: float) -> Finding | None:
    for message in open_fences(turn):
        expected = "code blocks closed within each message"
        fix = None if len(turn.messages) > 1 else "Close the code block."
        return Finding(Reason.BROKEN_CODE_FENCE, expected, message.text, fix=fix, message=message)
    return None


def _has_open_fence(turn: Turn, message: Message) -> bool:
    text, opened = turn.judging.read(message.text).own_text, 0
    for span in (span for span in message.spans if span.format in (Format.CODE, Format.PRE)):
        text = text.replace(span.text, "", 1) if "`" in span.text else text
    for fence in _FENCE.findall(text):
        # A longer fence may hold shorter ones.
        opened = len(fence) if not opened else 0 if len(fence) >= opened else opened
    return bool(opened) and _LOOKS_LIKE_FENCE.search(text) is not None
