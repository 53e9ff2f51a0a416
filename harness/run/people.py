"""The other member of a check, and the other chats in which a step expects the bot to write."""

from harness.core.actions import PASSIVE, Action, By
from harness.core.people import ExtraChat, Membership, MemberState, OtherPlace, Profile
from harness.core.reasons import Reason
from harness.core.run_events import MemberChosen, PlaceWatched
from harness.core.values import Lane, Place
from harness.drivers.base import HasOtherAccounts, WatchesExtraChats
from harness.errors import Blocked
from harness.judge.records import Conversation
from harness.matrix.checks import Check
from harness.matrix.effects import ProfileTable
from harness.run.needs import hands
from harness.run.platform_session import PlatformSession


async def choose_member(session: PlatformSession, conversation: Conversation, check: Check) -> None:
    """In the sandbox a new user, so that no other check's ban or role is theirs. Live, the second account."""
    channel, sandbox, lanes = session.channel, session.context.sandbox, conversation.began.lanes
    if sandbox:
        member = await sandbox.new_member(
            session.platform, _profile_of(check), lanes[0], not _joins_first(check)
        )
        add_chat(session, member.dm)
    else:
        assert isinstance(channel, HasOtherAccounts)
        member = await channel.second_account()
        if check.may_punish_other or any(lane.place is not Place.DM for lane in lanes):
            await _require_good_standing(channel)
    variables = {"other": member.mention, "other_id": str(member.id)}
    uses_dm = any(lane.place is Place.DM for lane in lanes)
    newest = 0
    if uses_dm:
        await channel.watch(member.dm.lane)
        newest = await session.newest(member.dm.lane)
    session.recording.add(
        MemberChosen(
            conversation.began.conversation,
            member.id,
            member.dm.lane,
            {name: value for name, value in variables.items() if name not in check.variables},
            uses_dm,
            newest,
        )
    )


async def _require_good_standing(channel: HasOtherAccounts) -> None:
    """A ban from an earlier run would pass for the bot's work in this one."""
    state = (await channel.second_accounts_membership()).state
    if state is not MemberState.PRESENT:
        cause = f"The second account was {state} in the group before this check began."
        raise Blocked(
            Reason.MISSING_PERMISSION, cause, "Lift that, and have the account join the group again."
        )


def add_chat(session: PlatformSession, chat: ExtraChat) -> None:
    if not isinstance(session.channel, WatchesExtraChats):
        raise Blocked(Reason.UNSUPPORTED, "A second bot sees only its own chats.", "Use --sender user.")
    session.channel.add_chat(chat)


def _profile_of(check: Check) -> Profile:
    """A member whom the check mentions needs a username of their own."""
    if check.table.profile or check.may_punish_other:
        return (check.table.profile or ProfileTable()).as_profile()
    return Profile()


def _joins_first(check: Check) -> bool:
    """Whether the member joins before any step needs them to be there."""
    for step in check.steps:
        if step.actor is By.OTHER or step.expect.member or "{other}" in step.argument:
            return step.action is Action.JOIN
    return False


async def read_membership(session: PlatformSession, conversation: Conversation) -> Membership:
    assert conversation.member is not None
    if sandbox := session.context.sandbox:
        return await sandbox.membership(session.platform, conversation.member.id)
    assert isinstance(session.channel, HasOtherAccounts)
    return await session.channel.second_accounts_membership()


async def watch_places(
    session: PlatformSession, conversation: Conversation, check: Check, index: int, lane: Lane
) -> None:
    """Call before the step, which is taken in `lane`."""
    for place in dict.fromkeys(wanted.place for wanted in check.steps[index].expect.elsewhere):
        there = await _lane_of(session, conversation, place, _who_acted(session, check, index, lane))
        if there == lane:
            cause = f"Here `{place}` is the chat in which the step is taken."
            raise Blocked(Reason.UNSUPPORTED, cause, 'Run the check in a group, or write `by = "other"`.')
        await session.channel.watch(there)
        is_extra = there not in session.channel.connection.lanes
        newest = await session.newest(there)
        session.recording.add(
            PlaceWatched(conversation.began.conversation, index, place, there, newest, is_extra)
        )


def _who_acted(session: PlatformSession, check: Check, index: int, lane: Lane) -> By:
    active = [step for step in check.steps[: index + 1] if step.action not in PASSIVE]
    if not active:
        return By.SENDER
    if active[-1].actor is By.OTHER:
        return By.OTHER
    return By.SENDER if hands(session, active[-1], lane) else By.PERSON


async def _lane_of(session: PlatformSession, conversation: Conversation, place: OtherPlace, by: By) -> Lane:
    if place is OtherPlace.DM and by is By.OTHER:
        assert conversation.member is not None
        return conversation.member.dm
    if place is OtherPlace.DM and by is By.PERSON and session.context.sandbox:
        place = OtherPlace.OWNER  # The sandbox's person owns the group.
    sandbox = session.context.sandbox
    if sandbox and (chat := await sandbox.extra_chat(session.platform, place)):
        add_chat(session, chat)
        return chat.lane
    wanted = Place.GROUP if place is OtherPlace.GROUP else Place.DM
    for lane in session.channel.connection.lanes:
        if lane.parent.place is wanted:
            return lane.parent
    raise Blocked(Reason.NO_LANE, f"The step expects a message in a {wanted}, and the target has none.")
