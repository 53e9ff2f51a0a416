"""For a step that failed: the messages that nearly counted, why each did not, and the likely cause."""

import difflib
import json
import re
import shlex
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from harness.chat.actions import Action, Trait
from harness.chat.inside import BotRaised, Refused
from harness.chat.reasons import Reason
from harness.chat.results import NearMiss
from harness.chat.values import Lane, Message, Place, Role
from harness.files.durations import show_duration
from harness.judge import outages, timing
from harness.judge.expectations import TEXT_RULES, first_unmet, shown, unmet
from harness.judge.reading import CHUNK, SlowPattern, normal
from harness.judge.records import Post
from harness.judge.step import answer
from harness.judge.turn import Item, Judging, Turn
from harness.judge.verdict import Finding

_MOST = 5
_MOST_SCANNED = 200
_MAY_HAVE_STRAYED = (Reason.NO_REPLY, Reason.WRONG_TEXT, Reason.ATTACHMENT_MISSING, Reason.BUTTON_MISSING)
_UNANSWERED = (*_MAY_HAVE_STRAYED, Reason.ECHOED_PROMPT, Reason.OPERATOR_TIMEOUT)
_LACKING = (
    *_UNANSWERED,
    *(Reason.UNSETTLED, Reason.PRESS_UNANSWERED, Reason.REACTION_MISSING, Reason.WRONG_COUNT),
    *(Reason.RAW_MARKUP, Reason.RAW_ERROR, Reason.WRONG_FORMATTING, Reason.BOT_EXITED, Reason.NOT_AS_SAID),
)
"""What a call that was refused, or a handler that raised, may lie behind."""
_MOST_TROUBLES = 3
_LATE = 0.5
"""A trace is printed a moment after the message that tells of it."""
_AUTHORS = {
    Role.PERSON: "a person wrote it",
    Role.OTHER_BOT: "another bot wrote it",
    Role.WEBHOOK: "a webhook wrote it",
}


def _would_do(turn: Turn, *messages: Message) -> bool:
    """By their text, and by having a file or a button if one is wanted."""
    expect = turn.spec.expect
    alone = turn.keeping([Item(Post([]), message, True, [], False) for message in messages])
    return (
        (not expect.attachment or any(message.attachments for message in messages))
        and (not expect.button or any(message.buttons for message in messages))
        and first_unmet(alone, TEXT_RULES) is None
    )


def _unwanted(turn: Turn, post: Post) -> bool:
    """No cell there was waiting, or its file holds our nonce, or our thread's parent has it twice."""
    owner = post.owner
    if owner is turn.judging.conversation:
        return turn.judging.check.names_lanes
    if post.anchored or post.disowned:
        return False
    if owner is None or owner.last_busy < post.first.at:
        return True
    downloads = filter(None, (turn.judging.ledger.downloads.get(f.id) for f in post.message.attachments))
    if any(turn.judging.conversation.nonce in download.head for download in downloads):
        return True
    if post.message.lane != turn.step.lane.parent or turn.messages or not turn.spec.specific:
        return False
    same = sum(other.message.text == post.message.text for other in owner.posts)
    return same > sum(step.prompt is not None for step in owner.steps)


def _strayed(turn: Turn) -> Message | None:
    """A message in another lane that, with those after it there, would have completed the answer."""
    if turn.messages and _would_do(turn, *turn.messages):
        return None
    for lane, posts in turn.judging.ledger.posts_in.items():
        first = bisect_right(posts, turn.start, key=lambda post: post.first.at)
        strays = [
            post.message
            for post in (posts[first : first + _MOST_SCANNED] if lane != turn.step.lane else ())
            if post.first.at <= turn.upto and not post.first.recovered and _unwanted(turn, post)
        ]
        for candidates in (*([stray] for stray in strays), strays):
            together = sorted([*turn.messages, *candidates], key=lambda message: message.id)
            if candidates and _would_do(turn, *together):
                return candidates[0]
    return None


def _near_misses(turn: Turn) -> Iterator[NearMiss]:
    judging, lane = turn.judging, turn.step.lane
    counted = {item.post for item in turn.surviving}
    for item in turn.items:
        right = next((r for r in item.revisions[-_MOST_SCANNED:] if _would_do(turn, r.message)), None)
        if right and not right.message.loading and not (item.alive and _would_do(turn, item.message)):
            yield NearMiss(right.message.text, "it was edited away" if item.alive else "it was deleted")
    yield from (NearMiss(item.message.text, "it is a notice") for item in turn.notices)
    counted |= {item.post for item in turn.notices}
    for post in judging.ledger.posts_in.get(lane, [])[-_MOST_SCANNED:]:
        if post in counted or not turn.start < post.first.at or post.deleted_at <= turn.upto:
            continue
        if post.owner is judging.conversation and post.first.at > turn.upto:
            late = show_duration(post.first.at - timing.began(turn))
            yield NearMiss(post.message.text, f"it came after {late}, too late")
        elif post.first.at <= turn.upto and not post.message.loading:
            yield NearMiss(post.message.text, post.disowned or _why_not_counted(turn, post))
    for at, message in judging.ledger.others_in.get(lane, [])[-_MOST_SCANNED:]:
        bystander = message.author.role in _AUTHORS and message.id != turn.step.prompt
        if bystander and turn.start < at <= turn.upto and _would_do(turn, message):
            yield NearMiss(message.text, _AUTHORS[message.author.role])


def _why_not_counted(turn: Turn, post: Post) -> str:
    if post.owner is not turn.judging.conversation:
        return f"it belongs to {post.owner.began.cell.name}" if post.owner else "it is older than the prompt"
    if turn.spec.action.has(Trait.INTERACTION):
        return "it is an ordinary message, not an answer to the interaction"
    return "it answers an earlier prompt"


def _silent_cause(turn: Turn) -> str:
    ledger, step, text = turn.judging.ledger, turn.spec.step, turn.spec.argument
    if turn.judging.check.is_control(turn.index):
        return (
            "The bot was silent, but it did not answer the control prompt either, so it may be dead. "
            "If it ignores that prompt, set `control` to one that it answers."
        )
    if turn.typing:
        return "The bot showed that it was typing, and never sent its answer."
    if any(spec.step.hook == "stop" for spec in turn.judging.specs[: turn.index]):
        return "The prompt was sent while the bot was down. It may drop the updates that wait for it."
    if turn.step.lane.place is Place.DM or turn.spec.action is not Action.SEND:
        return ""
    deaf, command = ledger.rules.deaf, text.startswith("/") or step.reply
    if step.mention and re.match(r"[!?$.%&+;-]\w", text):
        return "The prompt came after a mention, so its prefix did not lead. Write `mention = false`."
    unheard = not command if deaf.stops_mentions else not step.mention
    if unheard and (ledger.switches is None or deaf.switch in ledger.switches):
        return deaf.cause
    if not step.mention:
        return "The prompt did not address the bot, so it may have been ignored on purpose."
    heard = any(post.anchored for post in ledger.posts.values()) or "human-sender" in (ledger.switches or ())
    return "" if heard or turn.step.began.by_person else ledger.rules.ignores_bots


def _wrong_text_cause(turn: Turn) -> str:
    reading, expect = turn.reading, turn.spec.expect
    text = reading.text
    for wanted in map(normal, (*expect.equals, *expect.contains)):
        if reading.equals(wanted) or (reading.contains(wanted) and not expect.equals):
            continue
        if reading.contains(wanted):
            return "The text is there with more around it; `equals` wants a message that is only this."
        if turn.judging.read(text.lower()).contains(wanted.lower()):
            return "Only upper and lower case differ."
        if reading.quotes_prompt and reading.uncut.contains(wanted):
            return "The text is there only inside a copy of the prompt."
        if any(wanted in message.text for message in turn.messages):
            return "The text is there only inside the nonce, an id or a hidden address."
        if difflib.SequenceMatcher(None, wanted, text[: 2 * len(wanted)]).ratio() > 0.9:
            return "The two texts differ in only a few characters."
    for pattern in (pattern for pattern in expect.matches if reading.search(pattern) is None):
        if reading.search(f"(?i){pattern}") is not None:
            return "Only upper and lower case differ."
    split = any(len(message.text) >= CHUNK for message in turn.messages[:-1])
    return "The answer is long: look for a dropped chunk." if split else ""


def _troubles(judging: Judging, index: int, now: float) -> list[Refused | BotRaised]:
    """What the sandbox saw go wrong during the step: in its lane first, then where no lane is known."""
    step, ledger = judging.conversation.steps[index], judging.ledger
    start, end = judging.conversation.steps[judging.first_step(index)].at, step.ended_at or now
    near = [step.lane, step.lane.parent, None]

    def place(trouble: Refused | BotRaised) -> Lane | None:
        lane = trouble.lane if isinstance(trouble, Refused) else None
        return step.lane if lane and ledger.home(lane) == step.lane else lane

    found = [
        (near.index(place(trouble)), trouble)
        for at, trouble in ledger.troubles
        if start <= at <= end + _LATE and place(trouble) in near
    ]
    return list(dict.fromkeys(trouble for _, trouble in sorted(found, key=lambda pair: pair[0])))


def _lost_nothing(trouble: Refused | BotRaised, *, answered: bool) -> bool:
    """An edit that would have changed nothing, or a reading that the bot did without."""
    return isinstance(trouble, Refused) and (
        "not modified" in trouble.error or (answered and trouble.call.lower().startswith("get"))
    )


def _told(trouble: Refused | BotRaised) -> str:
    if isinstance(trouble, BotRaised):
        return f"Meanwhile the bot printed:\n{trouble.output}"
    return f"The sandbox refused the bot's {trouble.call}: {trouble.error}"


def _host_refused(finding: Finding, hosts: list[str]) -> Finding:
    flags = " ".join(f"--allow-host {shlex.quote(host)}" for host in hosts)
    cause = (
        f"The sandbox refused the bot's connection to {', '.join(hosts)}.\n"
        f"To let the bot reach it for real, pass `{flags}`, or add this under [sandbox] in harness.toml:\n"
        f"allow_hosts = {json.dumps(hosts)}"
    )
    return replace(finding, reason=Reason.HOST_REFUSED, cause=cause)


def diagnose(judging: Judging, index: int, finding: Finding, now: float) -> Finding:
    """Adds to a finding. Its reason changes only for an answer in another lane, or a call that we lack."""
    steps = judging.conversation.steps
    if finding.reason in _UNANSWERED and index < len(judging.specs):
        with suppress(SlowPattern):
            finding = _diagnose(answer(judging, index, steps[index].ended_at or now), finding, now)
    if finding.reason is Reason.CONNECTION_LOST and 0 <= index < len(steps) and not judging.ledger.gaps:
        behind = outages.stalled(judging.ledger, steps[index].at, steps[index].ended_at or now)
        cause = f"It could neither act nor listen for {show_duration(behind)} of this step."
        return replace(finding, reason=Reason.FELL_BEHIND, cause=cause) if behind else finding
    if finding.reason not in _LACKING or not 0 <= index < len(steps):
        return finding
    start, end = steps[judging.first_step(index)].at, steps[index].ended_at or now
    if hosts := [address for at, address in judging.ledger.refused_hosts if start <= at <= end]:
        return _host_refused(finding, list(dict.fromkeys(hosts)))
    troubles = _troubles(judging, index, now)
    if lacked := [trouble for trouble in troubles if isinstance(trouble, Refused) and trouble.unsupported]:
        return replace(finding, reason=Reason.NOT_SUPPORTED, cause=_told(lacked[0]))
    troubles = [
        each for each in troubles if not _lost_nothing(each, answered=finding.reason not in _UNANSWERED)
    ]
    if not troubles or finding.reason is Reason.BOT_EXITED:
        return finding
    # What was seen beats a guess at why the bot was silent.
    own = [finding.cause] if finding.cause and finding.reason is not Reason.NO_REPLY else []
    return replace(finding, cause="\n".join([*own, *map(_told, troubles[:_MOST_TROUBLES])]))


def _diagnose(turn: Turn, finding: Finding, now: float) -> Finding:
    judging = turn.judging
    misses = tuple(dict.fromkeys(_near_misses(turn)))[:_MOST]
    guarded = finding.reason in _MAY_HAVE_STRAYED and judging.check.table.guards.wrong_place
    if guarded and (stray := _strayed(turn)):
        actual = f"in {stray.lane}: {shown(stray)}"
        return Finding(Reason.WRONG_PLACE, f"an answer in {turn.step.lane}", actual, near_misses=misses)
    in_time = answer(judging, turn.index, timing.deadline(turn))
    if unmet(in_time) and not unmet(answer(judging, turn.index, now)):
        cause = f"The answer came after the timeout of {show_duration(turn.spec.timeout)}; raise --timeout."
    elif finding.reason is Reason.NO_REPLY:
        cause = "" if misses else _silent_cause(turn)
    else:
        cause = _wrong_text_cause(turn) if finding.reason is Reason.WRONG_TEXT else ""
    return replace(finding, near_misses=misses, cause=finding.cause or cause)
