"""What the sandbox saw go wrong inside the bot: an exception, a refused message, or a gap of its own."""

import json
import re
import shlex
from dataclasses import replace

from harness.core.actions import Action
from harness.core.reasons import Reason
from harness.core.sandbox_events import HostRefused, Refused
from harness.judge import errors, timing
from harness.judge.incidents import Incident
from harness.judge.ledger import Ledger
from harness.judge.reading import find
from harness.judge.records import Conversation, Revision
from harness.judge.turn import Judging
from harness.judge.verdict import Finding
from harness.matrix.checks import Check

SYMPTOMS = frozenset(
    {
        *(Reason.NO_REPLY, Reason.WRONG_TEXT, Reason.ECHOED_PROMPT, Reason.WRONG_COUNT, Reason.UNSETTLED),
        *(Reason.ATTACHMENT_MISSING, Reason.BUTTON_MISSING, Reason.REACTION_MISSING),
        *(Reason.PRESS_UNANSWERED, Reason.OPERATOR_TIMEOUT, Reason.NOT_AS_SAID, Reason.WRONG_EFFECT),
    }
)
"""What a step comes to lack when its handler raises, or when one of the bot's calls is refused."""

BY_THE_ISOLATION = {"connect": Reason.HOST_REFUSED, "write": Reason.NOT_SUPPORTED}
"""The refused calls that are no platform's. Their error is a cause and, on the next line, a fix."""

_TAKES_THE_BOT_DOWN = ("restart", "stop", "start")
_NETWORK_SWITCHES = ("drop", "hang", "revoked")
_MARKUP = re.compile(r"</?[a-z][^>]*>|&#?\w+;|\]\([^)]*\)")


def is_excused(ledger: Ledger, conversation: Conversation, check: Check, incident: Incident) -> bool:
    """Whether a trace would be no fault, were it this conversation's. Raises `SlowPattern`."""
    patterns = (*check.table.expected_errors, *ledger.header.expected_errors)
    return (
        not check.table.guards.exceptions
        or errors.library_says_no(incident.trace)
        or any(find(pattern, incident.trace) for pattern in patterns)
        or _provoked(ledger, conversation, incident)
    )


def _provoked(ledger: Ledger, conversation: Conversation, incident: Incident) -> bool:
    """The check, a switch or a stalled machine made the trouble that the bot reports."""
    step = conversation.steps[conversation.step_at(incident.at)]
    calls = (call for each in conversation.steps for call in each.calls if call.at <= incident.at)
    refusals = (each.event for each in ledger.incidents.around(conversation, upto=incident.at))
    switches = {name.partition("=")[0] for name in ledger.switches or ()}
    cut_off = bool(switches & {*_NETWORK_SWITCHES}) and "faults-for=sender" not in (ledger.switches or ())
    return (
        cut_off
        or step.hook in _TAKES_THE_BOT_DOWN
        or step.began.action is Action.OUTAGE
        or any(call.answer and call.answer.fails for call in calls)
        or any(call.failed_on_purpose for at, call in conversation.http_calls if at <= incident.at)
        or _met_a_block(ledger, conversation, incident)
        or any(isinstance(event, Refused) and errors.is_injected(event) for event in refusals)
        or (errors.is_timeout(incident.trace) and timing.stalled(ledger, conversation.at, incident.at) > 1)
    )


def _met_a_block(ledger: Ledger, conversation: Conversation, incident: Incident) -> bool:
    """The check blocked the bot, and one of its messages has been refused for that."""
    blocks = [step.at for step in conversation.steps if step.began.action is Action.BLOCK]
    since = ledger.incidents.around(conversation, blocks[0], incident.at) if blocks else []
    return any(isinstance(each.event, Refused) and errors.is_block(each.event) for each in since)


def sandbox_gap(judging: Judging, since: float, upto: float, *, at_start: bool = False) -> Finding | None:
    """A host or a call that the bot was denied between these times, or if asked, when it started."""
    incidents = judging.ledger.incidents
    found = incidents.around(judging.conversation, since, upto)
    found += [each for each in incidents.unasked() if at_start and each.at <= upto]
    events = [incident.event for incident in found]
    if hosts := list(dict.fromkeys(event.address for event in events if isinstance(event, HostRefused))):
        flags = " ".join(f"--allow-host {shlex.quote(host)}" for host in hosts)
        fix = (
            f"To let the bot reach it, pass `{flags}`, or add this under [sandbox] in harness.toml:\n"
            f"allow_hosts = {json.dumps(hosts)}"
        )
        cause = f"The sandbox refused the bot's connection to {', '.join(hosts)}."
        return Finding(Reason.HOST_REFUSED, cause=cause, fix=fix)
    for event in events:
        if isinstance(event, Refused) and event.unsupported:
            if event.call in BY_THE_ISOLATION:
                cause, _, fix = event.error.partition("\n")
                return Finding(BY_THE_ISOLATION[event.call], cause=cause, fix=fix)
            cause = told(event)
            if "chat not found" in event.error:
                cause += "\nThe sandbox has no groups but its own, and one channel: @sandbox_channel."
            return Finding(Reason.NOT_SUPPORTED, cause=cause)
    return None


def told(refused: Refused) -> str:
    return f"The sandbox refused the bot's {refused.call}: {refused.error}"


def exception(judging: Judging, now: float) -> tuple[int, Finding] | None:
    """The first stack trace that keeps the conversation from passing, and its step."""
    ledger, conversation = judging.ledger, judging.conversation
    for incident in ledger.incidents.around(conversation, upto=now):
        if not incident.trace or is_excused(ledger, conversation, judging.check, incident):
            continue
        index = min(conversation.step_at(incident.at), len(judging.specs) - 1)
        if conversation not in ledger.incidents.owners(incident):
            if unclaimed := _unclaimed(judging, incident):
                return index, unclaimed
        elif gap := sandbox_gap(judging, conversation.at, incident.at, at_start=True):
            # `reply = true` would take an apology for an answer, and a gap at start-up may be unrelated.
            own_gap = sandbox_gap(judging, conversation.at, incident.at)
            if not (own_gap and judging.specs[index].specific):
                return index, replace(gap, cause=f"{gap.cause}\nThen the bot printed:\n{incident.trace}")
        else:
            return index, Finding(Reason.BOT_RAISED, "no exception", incident.trace)
    return None


def _unclaimed(judging: Judging, incident: Incident) -> Finding | None:
    """A trace of unknown owner blocks a conversation that was never run alone to find out."""
    incidents, conversation = judging.ledger.incidents, judging.conversation
    settled = incidents.is_explained(incident) or conversation.try_key in incidents.ran_alone
    if settled or conversation not in incident.running:
        return None
    return Finding(Reason.UNCLAIMED_ERROR, "no exception", incident.trace)


def lost_message(judging: Judging, now: float) -> tuple[int, Finding] | None:
    """The first message that the platform refused for its content, and that the bot did not make up for."""
    conversation = judging.conversation
    if not judging.check.table.guards.refusals:
        return None
    for incident in judging.ledger.incidents.of(conversation, upto=now):
        refused = incident.event
        if isinstance(refused, Refused) and errors.lost_a_message(refused):
            index = conversation.step_at(incident.at)
            if not _made_up_for(judging, index, incident.at, refused, now):
                actual = f"{refused.call}: {refused.error}"
                cause = f"The message was: {refused.text}" if refused.text.strip() else ""
                return index, Finding(Reason.MESSAGE_REFUSED, "every message to arrive", actual, cause=cause)
    return None


def _made_up_for(judging: Judging, index: int, at: float, refused: Refused, now: float) -> bool:
    """Bad markup is made up for by the same words; anything else, by whatever the bot posts instead."""
    turn = judging.turn(index, now).with_notices
    later = [
        revision.message
        for item in turn.items
        for revision in item.revisions
        if _came_after(revision, revision is item.post.first, at, refused)
    ]
    wanted = _words(refused.text)
    if not wanted or "parse entities" not in refused.error:
        return bool(later)
    # A streamed answer is already there in plain text when the edit that would format it is refused.
    standing = turn.messages if errors.is_edit(refused) else []
    shown = _words(" ".join(message.text for message in (*later, *standing)))
    return 2 * len(wanted & shown) > len(wanted) or any(message.attachments for message in later)


def _came_after(revision: Revision, is_new: bool, at: float, refused: Refused) -> bool:
    """The sandbox tells of a refusal before a driver sees the message ahead of it, so ids decide."""
    if refused.newest and is_new and not errors.is_edit(refused):
        return revision.message.id > refused.newest
    return revision.at > at


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", _MARKUP.sub(" ", text).casefold()))
