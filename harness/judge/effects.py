"""What a step must bring about besides its answer.

Calls to outside APIs and messages in other chats are heard of as they happen. The other member, the prompt
and the user's hook are inspected once the bot has gone quiet, and again until they hold or time runs out.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from harness.core.people import Membership, MemberState, OtherPlace
from harness.core.reasons import Reason
from harness.core.run_events import Inspected
from harness.core.sandbox_events import HostRefused
from harness.core.values import Lane
from harness.judge import expectations, timing
from harness.judge.turn import Item, Turn
from harness.judge.verdict import Finding, Pending
from harness.matrix.effects import ExpectedMember
from harness.matrix.model import Elsewhere

_INSPECT_EVERY, _INSPECT_LIVE_EVERY = 0.5, 2.0
_MOST_CALLS = 10
_PLACES = {
    OtherPlace.DM: "the DM",
    OtherPlace.OWNER: "the owner's DM",
    OtherPlace.GROUP: "the group",
    OtherPlace.LOG: "the log chat",
}
_STATES = {
    MemberState.PRESENT: "present and able to write",
    MemberState.MUTED: "muted",
    MemberState.KICKED: "kicked",
    MemberState.BANNED: "banned",
    MemberState.ABSENT: "not in the group",
}
_NOT_WATCHED = Finding(Reason.NOT_RECORDED, cause="The run did not look for this effect.")


def describe(membership: Membership) -> str:
    roles = f", with the roles {', '.join(membership.roles)}" if membership.roles else ""
    return _STATES[membership.state] + roles


def refused(turn: Turn) -> Finding | None:
    """The platform kept the other member from acting. That is fine if the step wants nothing of the bot."""
    state, spec = turn.step.refused_as, turn.spec
    if state is None or not (spec.wants_answer or spec.http or spec.expect.elsewhere or spec.expect.prompt):
        return None
    actual = f"the platform refused it: they are {_STATES[state]}"
    return Finding(Reason.MEMBER_REFUSED, f"the other member to be able to {spec.action}", actual)


# Outside APIs


def uncalled(turn: Turn) -> Finding | None:
    if not turn.spec.http:
        return None
    conversation = turn.judging.conversation
    calls = [call for at, call in conversation.http_calls if turn.step.at < at <= turn.upto]
    answered = {call.entry for call in calls if call.step == turn.index}
    missing = next((answer for answer in turn.spec.http if answer.entry not in answered), None)
    if missing is None:
        return None
    made = [f"{call.method} {call.url}" for call in calls]
    for incident in turn.judging.ledger.incidents.around(conversation, turn.step.at, turn.upto):
        if isinstance(incident.event, HostRefused):
            made.append(f"a connection to {incident.event.address}, which was refused")
    actual = "\n".join(made[:_MOST_CALLS]) or "no call"
    return Finding(Reason.CALL_MISSING, f"a call to {missing.url}", actual, "http")


# Other chats


def lanes_elsewhere(turn: Turn) -> list[Lane]:
    return list(turn.step.places.values())


def turns_elsewhere(turn: Turn) -> Iterator[tuple[Elsewhere, Turn]]:
    """Each place that the step names, with the turn that the bot took there."""
    for wanted in turn.spec.expect.elsewhere:
        lane = turn.step.places.get(wanted.place)
        # A post that the bot tidies away after the step has passed was still made.
        alive_until = min(turn.upto, turn.step.ended_at or inf)
        items = []
        for post in turn.judging.conversation.elsewhere:
            revisions = post.between(turn.start, turn.upto)
            if post.message.lane == lane and revisions:
                alive = post.deleted_at > alive_until
                items.append(Item(post, post.as_of(turn.upto), alive, revisions, earlier=False))
        items.sort(key=lambda item: item.message.id)
        # A log often copies the prompt whole, and there that is no echo.
        yield wanted, replace(turn, items=items, notices=[], with_quotes=True, is_elsewhere=True)


def last_change_elsewhere(turn: Turn) -> float:
    changes = (each.at for _, there in turns_elsewhere(turn) for each in there.revisions)
    return max(changes, default=-inf)


def unposted(turn: Turn) -> Finding | None:
    for wanted, there in turns_elsewhere(turn):
        if wanted.place not in turn.step.places:
            return _NOT_WATCHED
        place = _PLACES[wanted.place]
        if not there.messages:
            return Finding(Reason.WRONG_EFFECT, f"a message in {place}", "nothing there", "elsewhere")
        for rule in expectations.RULES_ELSEWHERE:
            if finding := rule(there, wanted.as_expect()):
                return replace(finding, expected=f"in {place}, {finding.expected}", key="elsewhere")
    return None


def captures(turn: Turn) -> dict[str, str]:
    found: dict[str, str] = {}
    for wanted, there in turns_elsewhere(turn):
        for pattern in wanted.matches:
            found |= there.reading.search(pattern) or {}
    return found


# The member, the prompt and the hook


def _wrong_member(wanted: ExpectedMember, found: Membership) -> Finding | None:
    actual = f"they are {describe(found)}"
    if wanted.state and wanted.state != found.state:
        expected = f"the other member to be {_STATES[MemberState(wanted.state)]}"
        return Finding(Reason.WRONG_EFFECT, expected, actual, "member")
    for role in wanted.role:
        if role not in found.roles:
            return Finding(Reason.WRONG_EFFECT, f"the other member to have the role {role}", actual, "member")
    for role in wanted.no_role:
        if role in found.roles:
            return Finding(Reason.WRONG_EFFECT, f"the other member to lack the role {role}", actual, "member")
        if role not in found.known_roles:
            cause = f"The server has no role `{role}`, so any bot would pass. It has: "
            fix = "Correct the name, or give the member that role in the check's `profile`."
            cause += ", ".join(found.known_roles)
            return Finding(Reason.NOT_SUPPORTED, key="member", cause=cause, fix=fix)
    return None


def _wrong_state(turn: Turn, found: Inspected) -> Finding | None:
    expect = turn.spec.expect
    looked_at_all = (
        (not expect.member or found.membership)
        and (not expect.prompt or found.prompt)
        and (not expect.hook or found.hook == expect.hook)
    )
    if not looked_at_all:
        return _NOT_WATCHED
    if expect.member and found.membership and (finding := _wrong_member(expect.member, found.membership)):
        return finding
    if expect.prompt and found.prompt != expect.prompt:
        return Finding(
            Reason.WRONG_EFFECT, f"the prompt to be {expect.prompt}", f"it is {found.prompt}", "prompt"
        )
    if expect.hook and found.hook_failure:
        return Finding(Reason.WRONG_EFFECT, f"the hook `{expect.hook}` to exit 0", found.hook_failure, "hook")
    return None


def _is_inspected(turn: Turn) -> bool:
    expect = turn.spec.expect
    return bool(expect.member or expect.prompt or expect.hook)


def inspection(turn: Turn, quiet_since: float, now: float) -> Pending | Finding | None:
    """For a step that would pass otherwise. None once an inspection after `quiet_since` finds no fault."""
    if not _is_inspected(turn):
        return None
    done = [(at, found) for at, found in turn.step.inspections if at <= now]
    if not done or done[-1][1].began < quiet_since:
        return Pending(inspect=True)
    at, found = done[-1]
    finding, deadline = _wrong_state(turn, found), timing.deadline(turn)
    if finding is None or finding is _NOT_WATCHED or found.began >= deadline:
        return finding
    pause = _INSPECT_LIVE_EVERY if turn.judging.ledger.header.paced else _INSPECT_EVERY
    due = min(at + pause, deadline)
    return Pending(due, lacking=finding) if now < due else Pending(inspect=True)


def after_the_end(turn: Turn) -> Finding | None:
    """For a step that has ended: what a replay finds lacking, or what the bot has done since."""
    if finding := uncalled(turn) or unposted(turn):
        return finding
    if not _is_inspected(turn):
        return None
    if not turn.step.inspections:
        return _NOT_WATCHED
    return _wrong_state(turn, turn.step.inspections[-1][1]) or _late_punishment(turn)


def _late_punishment(turn: Turn) -> Finding | None:
    """A member who was to be left alone must be left alone until the next step. A mute may well lapse."""
    wanted, conversation = turn.spec.expect.member, turn.judging.conversation
    if wanted is None:
        return None
    later_steps = conversation.steps[turn.index + 1 :]
    own_steps = len(turn.judging.check.table.step)
    until = later_steps[0].at if later_steps and turn.index + 1 < own_steps else inf
    lasting = ExpectedMember.model_construct(
        state="present" if wanted.state == "present" else None, role=(), no_role=wanted.no_role
    )
    for at, membership in conversation.memberships:
        if (turn.step.ended_at or inf) < at <= until and (finding := _wrong_member(lasting, membership)):
            return finding
    return None
