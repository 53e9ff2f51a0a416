"""Why a check's people or effects cannot be had in this run. Decided before anything is sent."""

from harness.core.actions import PASSIVE, By, Reach
from harness.core.people import OtherPlace
from harness.core.reasons import Reason
from harness.core.values import Lane, Place, Platform, SenderKind
from harness.errors import Blocked
from harness.matrix.checks import Check
from harness.matrix.select import PlannedCell
from harness.run.platform_session import PlatformSession

_NO_GROUP = "Checking the other member needs a group, and none is configured."


def effects_obstacle(session: PlatformSession, cell: PlannedCell, lane: Lane) -> Blocked | None:
    check, sandbox, platform = cell.check, session.context.sandbox, session.platform
    for key, reach in check.limited_keys(platform):
        if reach is Reach.NONE:
            fix = "Leave this platform out of the check's `platforms`."
            return Blocked(Reason.UNSUPPORTED, f"There is no `{key}` on {platform.title()}.", fix)
        if not sandbox:
            return Blocked(Reason.UNSUPPORTED, f"`{key}` works only in the sandbox.", "Add --sandbox.")
    if sandbox and not sandbox.runs_bot() and any(step.http for step in check.steps):
        cause = "`http` works only for a bot that the sandbox has started."
        return Blocked(Reason.UNSUPPORTED, cause, "Give the sandbox the bot's command.")
    if check.involves_other and (why := session.channel.lacks_other(lane)):
        return Blocked(Reason.UNSUPPORTED, why)
    if not sandbox and check.may_punish_other and not cell.named:
        cause = "It could ban or mute a real account, so live it runs only when it is named."
        return Blocked(Reason.NEEDS_PERSON, cause, f"Name it with `--check {check.name}`.")
    if why := _unseen(session, check, lane):
        return Blocked(Reason.UNSUPPORTED, why)
    return None


def _unseen(session: PlatformSession, check: Check, lane: Lane) -> str | None:
    connection, sandbox = session.channel.connection, session.context.sandbox
    by_second_bot = session.platform is Platform.TELEGRAM and connection.sender is SenderKind.BOT
    kinds = {each.parent.place for each in connection.lanes}
    groups = [each.parent for each in connection.lanes if each.place is not Place.DM]
    if check.may_punish_other and (why := session.channel.lacks_other(groups[0]) if groups else _NO_GROUP):
        return why
    acting = check.steps[0]
    for step in check.steps:
        acting = acting if step.action in PASSIVE else step
        if by_second_bot and (step.expect.prompt or step.expect.elsewhere or step.times > 1):
            return "A second bot cannot do or see that: use --sender user."
        for place in (wanted.place for wanted in step.expect.elsewhere):
            if place is OtherPlace.GROUP and Place.GROUP not in kinds:
                return "`elsewhere` names the group, and the target has none."
            if place is not OtherPlace.DM or acting.actor is By.OTHER:
                continue
            if not sandbox and Place.DM not in kinds:
                return "`elsewhere` names the DM, and the target has none."
            sent_by_a_bot = (
                connection.sender is SenderKind.BOT
                and acting.actor is By.SENDER
                and not session.channel.needs_person(acting.action, lane)
            )
            if sent_by_a_bot and not (sandbox and "human-sender" in sandbox.switches_on()):
                return 'The sender is a bot, and Discord has no DMs between bots. Write `by = "person"`.'
    return None
