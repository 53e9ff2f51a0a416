"""For a step that failed: the messages that nearly counted, why each did not, and the likely cause."""

import difflib
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from harness.core.actions import Action, Trait
from harness.core.reasons import Reason
from harness.core.results import NearMiss
from harness.core.sandbox_events import Refused
from harness.core.values import Message, Place, Role
from harness.files.durations import show_duration
from harness.judge import doubts, errors, other_presses, strays, timing, troubles
from harness.judge.expectations import TEXT_RULES, first_unmet, shown, unmet
from harness.judge.guards import LEFT_OUT_THREAD
from harness.judge.incidents import Incident
from harness.judge.reading import CHUNK, SlowPattern, normal
from harness.judge.records import Post
from harness.judge.step import answer
from harness.judge.turn import Item, Judging, Turn
from harness.judge.verdict import Finding

_MOST = 5
_MOST_SCANNED = 200
_MAY_HAVE_STRAYED = (Reason.NO_REPLY, Reason.WRONG_TEXT, Reason.ATTACHMENT_MISSING, Reason.BUTTON_MISSING)
_UNANSWERED = (*_MAY_HAVE_STRAYED, Reason.ECHOED_PROMPT, Reason.OPERATOR_TIMEOUT)
_AFTER_TROUBLE = troubles.SYMPTOMS | {
    *(Reason.RAW_MARKUP, Reason.RAW_ERROR, Reason.WRONG_FORMATTING, Reason.ATTACHMENT_MISMATCH),
    *(Reason.BOT_EXITED, Reason.WRONG_CONTEXT, Reason.TOO_SLOW),
}
"""What a refused call, a refused host or an exception may lie behind."""
_MOST_TROUBLES = 3
_MOST_COMMANDS = 8
_LATE = 0.5
"""A trace is printed a moment after the message that tells of it."""
_PREFIXED = re.compile(r"[!?$.%&+;-]\w")
_REACHED_A_HANDLER = "The prompt reached a handler. Find where that stops; `-v` shows the bot's output."
_AFTER_A_429 = "When a call gets a 429, wait for as long as its `retry_after` says, and make the call again."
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
    """For a message in another lane: it is not that lane's own."""
    judging = turn.judging
    if post.owner is judging.conversation:
        return judging.check.names_lanes
    downloads = filter(None, (judging.ledger.downloads.get(file.id) for file in post.message.attachments))
    if not post.anchored and any(judging.conversation.nonce in download.head for download in downloads):
        return True
    return strays.may_be_meant_for(judging.ledger, judging.conversation, post, specific=turn.spec.specific)


def _strayed(turn: Turn) -> Message | None:
    """A message in another lane that, with those after it there, would have completed the answer."""
    if turn.messages and _would_do(turn, *turn.messages):
        return None
    for lane, posts in turn.judging.ledger.posts_in.items():
        first = bisect_right(posts, turn.start, key=lambda post: post.first.at)
        found = [
            post.message
            for post in (posts[first : first + _MOST_SCANNED] if lane != turn.step.lane else ())
            if post.first.at <= turn.upto and not post.first.recovered and _unwanted(turn, post)
        ]
        for candidates in (*([stray] for stray in found), found):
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


def _explain_silence(turn: Turn) -> tuple[str, str | None]:
    """The cause of `no_reply`, and the fix if the reason's own does not fit."""
    ledger, step, text = turn.judging.ledger, turn.spec.step, turn.spec.argument
    if turn.index and turn.judging.check.steps[turn.index - 1].action is Action.OUTAGE:
        patience = show_duration(turn.judging.specs[turn.index - 1].timeout)
        cause = f"The bot stopped answering after the outage. It was given {patience} to connect again."
        return cause, "Have it retry after any network error, and give up on a connection that goes silent."
    if turn.judging.check.is_control(turn.index):
        cause = "The bot was silent, but it did not answer the control prompt either, so it may be dead."
        return f"{cause} If it ignores that prompt, set `control` to one that it answers.", None
    if turn.typing:
        return "The bot showed that it was typing, and never sent its answer.", _REACHED_A_HANDLER
    if _sent_while_down(turn):
        return "The prompt was sent while the bot was down.", "Do not drop waiting updates at start-up."
    if turn.spec.action is not Action.SEND:
        return "", None
    in_dm, is_command = turn.step.lane.place is Place.DM, text.startswith("/") or bool(_PREFIXED.match(text))
    if step.mention and not in_dm and _PREFIXED.match(text):
        return (
            "The prompt came after a mention, so its prefix was not first. Write `mention = false`.",
            "",
        )
    deaf = ledger.rules.deaf
    unheard = not (text.startswith("/") or step.reply) if deaf.stops_mentions else not step.mention
    if unheard and not in_dm and (ledger.switches is None or deaf.switch in ledger.switches):
        return deaf.cause, None
    if ledger.commands and not is_command and not ledger.model_reached:
        return _name_commands(ledger.commands)
    if in_dm:
        return "", None
    if not step.mention and not is_command:
        return "The prompt did not address the bot, so it may have been ignored on purpose.", None
    if not ledger.rules.ignores_bots or turn.step.began.by_person or _hears_the_sender(turn):
        return "", None
    if is_command:
        return ledger.rules.ignores_bots, ""
    commands = "If the bot answers only commands such as `!help`, send one, with `mention = false`."
    return f"The prompt is not a command, and a bot sent it. {commands}", ledger.rules.ignores_bots


def _sent_while_down(turn: Turn) -> bool:
    """The latest prompt came between a `stop` and a `start`."""
    down = sent_while_down = False
    for step in turn.judging.conversation.steps[: turn.index + 1]:
        if step.hook in ("stop", "start", "restart"):
            down = step.hook == "stop"
        elif step.prompt is not None:
            sent_while_down = down
    return sent_while_down


def _name_commands(names: tuple[str, ...]) -> tuple[str, str]:
    listed = ", ".join(names[:_MOST_COMMANDS]) + ", …" * (len(names) > _MOST_COMMANDS)
    example = next((name for name in names if name.startswith("/")), None)
    fix = f'If it answers only commands, use one in the check: `slash = "{example}"`.' if example else ""
    return f"The prompt is not a command. The bot has these commands: {listed}", fix


def _hears_the_sender(turn: Turn) -> bool:
    ledger = turn.judging.ledger
    if "human-sender" in (ledger.switches or ()):
        return True
    spoken_to = (post for post in ledger.posts.values() if post.owner and not post.message.interaction)
    return any(post.anchored or post.message.lane.place is not Place.DM for post in spoken_to)


def _differs_in_case(turn: Turn, pattern: str) -> bool:
    """As whole words: `look` is not `OK` in lower case."""
    return turn.reading.search(rf"(?i)(?<!\w)(?:{pattern})(?!\w)") is not None


def _wrong_text_cause(turn: Turn) -> str:
    reading, expect = turn.reading, turn.spec.expect
    text = reading.text
    for wanted in map(normal, (*expect.equals, *expect.contains)):
        if reading.equals(wanted) or (reading.contains(wanted) and not expect.equals):
            continue
        if reading.contains(wanted):
            return "The text is there with more around it; `equals` wants a message that is only this."
        lower = turn.judging.read(text.lower())
        whole_words = re.search(rf"(?<!\w){re.escape(wanted.lower())}(?!\w)", lower.text)
        if lower.equals(wanted.lower()) or (whole_words and not expect.equals):
            return "Only upper and lower case differ."
        if reading.quotes_prompt and reading.uncut.contains(wanted):
            return "The text is there only inside a copy of the prompt."
        if any(wanted in message.text for message in turn.messages):
            return "The text is there only inside the nonce, an id or a hidden address."
        if difflib.SequenceMatcher(None, wanted, text[: 2 * len(wanted)]).ratio() > 0.9:
            return "The two texts differ in only a few characters."
    # With its case ignored, a class such as `[A-Z]+` matches any word.
    literal = (pattern for pattern in expect.matches if not re.search(r"\[|\\p|\(\?[a-zA-Z]+\)", pattern))
    if any(reading.search(pattern) is None and _differs_in_case(turn, pattern) for pattern in literal):
        return "Only upper and lower case differ."
    split = any(len(message.text) >= CHUNK for message in turn.messages[:-1])
    return "The answer is long: look for a dropped chunk." if split else ""


def _lost_nothing(incident: Incident, *, answered: bool) -> bool:
    """An edit that would have changed nothing, or a reading that the bot did without."""
    event = incident.event
    return isinstance(event, Refused) and (
        "not modified" in event.error or (answered and event.call.lower().startswith("get"))
    )


def _told(incident: Incident) -> str:
    if isinstance(incident.event, Refused):
        return troubles.told(incident.event)
    return f"Meanwhile the bot printed:\n{incident.trace}"


def _with_incidents(judging: Judging, index: int, finding: Finding, now: float) -> Finding:
    """Names what the sandbox saw go wrong during the step, if that is this conversation's."""
    conversation = judging.conversation
    start = conversation.steps[judging.first_step(index)].at
    end = (conversation.steps[index].ended_at or now) + _LATE
    if gap := troubles.sandbox_gap(judging, start, end):
        return replace(finding, reason=gap.reason, cause=gap.cause, fix=gap.fix)
    answered = finding.reason not in _UNANSWERED
    own = judging.ledger.incidents.of(conversation, start, end)
    own = [incident for incident in own if not _lost_nothing(incident, answered=answered)]
    if not own or finding.reason is Reason.BOT_EXITED:
        return finding
    # What was seen beats a guess at why the bot was silent.
    causes = [finding.cause] if finding.cause and finding.reason is not Reason.NO_REPLY else []
    causes += list(dict.fromkeys(map(_told, own)))[:_MOST_TROUBLES]
    fix = finding.fix
    if finding.reason in troubles.SYMPTOMS:
        limited = any(isinstance(each.event, Refused) and errors.is_rate_limit(each.event) for each in own)
        fix = _AFTER_A_429 if limited else "Start with the error that is shown as the cause."
    return replace(finding, cause="\n".join(causes), fix=fix)


def diagnose(judging: Judging, index: int, finding: Finding, now: float) -> Finding:
    """Adds to a finding. Its reason changes only for an answer in another lane, or for a fault of ours."""
    steps = judging.conversation.steps
    if not 0 <= index < len(steps):
        return other_presses.explain(judging.conversation, index, finding)
    if index < len(judging.specs):
        with suppress(SlowPattern):
            turn = answer(judging, index, steps[index].ended_at or now)
            if finding.reason in _UNANSWERED and finding.key != "elsewhere":
                finding = _diagnose(turn, finding, now)
            elif finding.reason is Reason.CONNECTION_LOST:
                finding = doubts.name_a_stall(turn, finding)
    finding = other_presses.explain(judging.conversation, index, finding)
    return _with_incidents(judging, index, finding, now) if finding.reason in _AFTER_TROUBLE else finding


def _diagnose(turn: Turn, finding: Finding, now: float) -> Finding:
    judging = turn.judging
    misses = tuple(dict.fromkeys(_near_misses(turn)))[:_MOST]
    guarded = finding.reason in _MAY_HAVE_STRAYED and judging.check.table.guards.wrong_place
    if guarded and (stray := _strayed(turn)):
        expected, actual = f"an answer in {turn.step.lane}", f"in {stray.lane}: {shown(stray)}"
        cause = LEFT_OUT_THREAD if stray.lane == turn.step.lane.parent else ""
        return Finding(Reason.WRONG_PLACE, expected, actual, cause=cause, near_misses=misses, message=stray)
    cause, fix = "", finding.fix
    in_time = answer(judging, turn.index, timing.deadline(turn))
    if unmet(in_time) and not unmet(answer(judging, turn.index, now)):
        cause = f"The answer came after the timeout of {show_duration(turn.spec.timeout)}."
        fix = "Speed the bot up, or raise --timeout."
    elif finding.reason is Reason.NO_REPLY and (misses or finding.cause):
        fix = ""
    elif finding.reason is Reason.NO_REPLY:
        cause, fix = _explain_silence(turn)
    elif finding.reason is Reason.WRONG_TEXT:
        cause = _wrong_text_cause(turn)
    message = finding.message or next((item.message for item in reversed(turn.surviving)), None)
    return replace(finding, near_misses=misses, cause=finding.cause or cause, fix=fix, message=message)
