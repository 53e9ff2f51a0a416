"""Which lanes a cell can run in, or why it must be skipped. Decided before anything is sent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from harness.core.actions import PASSIVE, Action, By, Reach, Trait
from harness.core.reasons import Reason
from harness.core.values import Lane, Place, Platform, SenderKind
from harness.drivers.base import Channel
from harness.errors import Blocked
from harness.matrix.checks import Check, step_reach
from harness.matrix.model import Step
from harness.matrix.select import PlannedCell
from harness.run.effect_needs import effects_obstacle
from harness.run.hooks import RESTARTS
from harness.run.platform_session import PlatformSession

MOST_SPARE = 500


@dataclass(frozen=True, slots=True)
class Need:
    lanes: tuple[Lane, ...]
    """The configured lanes that will do."""
    count: int
    may_create: bool = False
    """Threads that the run makes will do too."""
    fresh: bool = False
    """Its threads are made for it alone."""


def _changes_members(check: Check) -> bool:
    return any(step.action.has(Trait.MEMBERSHIP) for step in check.steps)


def hands(session: PlatformSession, step: Step, lane: Lane) -> Channel | None:
    """The driver that takes the step, or None if a person must."""
    channel = session.channel
    if step.action.reach[session.platform] is Reach.SANDBOX:
        return None  # No driver can pay or join.
    if step.actor is By.OTHER:
        return channel.other
    human = step.actor is By.PERSON and channel.connection.sender is not SenderKind.USER
    by_hand = (
        step.action.reach[session.platform] is not Reach.LIVE
        and channel.connection.sender is not SenderKind.USER
    )
    return None if human or by_hand or channel.needs_person(step.action, lane) else channel


def runs_alone(check: Check) -> bool:
    """It takes the bot down or cuts it off, changes who is in the group, or looks back at other cells."""
    return bool(
        check.hooks & RESTARTS
        or (check.hooks and check.table.level == 4)
        or check.steps[0].action is Action.RECALL
        or _changes_members(check)
        or check.takes(Action.BLOCK)
        or check.takes(Action.MIGRATE)
        # Nothing in a call or in a message to another chat need say which check caused it.
        or any(step.http or step.expect.elsewhere for step in check.steps)
        or check.has_outage
    )


def _step_obstacle(session: PlatformSession, cell: PlannedCell, step: Step, lane: Lane) -> Blocked | None:
    channel, action = session.channel, step.action
    connection = channel.connection
    unseen = (step.expect.typing is not None and channel.blind_to("typing", lane)) or (
        step.expect.reaction and channel.blind_to("reactions", lane)
    )
    if unseen:
        return Blocked(Reason.UNSUPPORTED, unseen)
    reach, sandbox = step_reach(step, session.platform), session.context.sandbox
    if reach is Reach.NONE or (reach is Reach.SANDBOX and not sandbox):
        where = "there is no such thing" if reach is Reach.NONE else "that can be done only in the sandbox"
        article = "an" if action[0] in "aeiou" else "a"
        return Blocked(
            Reason.UNSUPPORTED,
            f"A step is {article} `{action}`, and as it is written {where} on {session.platform.title()}.",
            "Leave this platform out of the check's `platforms`."
            if reach is Reach.NONE
            else "Add --sandbox.",
        )
    if action in PASSIVE:
        return None
    if step.actor is By.OTHER and (why := channel.lacks_other(lane)):
        return Blocked(Reason.UNSUPPORTED, why)
    driver = hands(session, step, lane)
    if why := (driver or channel).obstacle(action, lane, mention=step.mention and session.request.mention):
        return Blocked(Reason.UNSUPPORTED, why)
    if action is Action.RECALL or driver:
        return None
    typed = action is Action.SEND and not (step.attach or step.reply)
    # Where people click, the sandbox's person can do all the rest too.
    simulated = sandbox and (reach is Reach.SANDBOX or Action.CLICK.reach[session.platform] is Reach.PERSON)
    if not (typed or action.has(Trait.INTERACTION) or simulated):
        return Blocked(Reason.UNSUPPORTED, "A person is asked only to send text, run commands and click.")
    attended = cell.named or session.context.sandbox or connection.sender is SenderKind.PERSON
    return None if attended else Blocked(Reason.NEEDS_PERSON, f"Only a person can {action} there.")


def _obstacle(session: PlatformSession, cell: PlannedCell, lane: Lane) -> Blocked | None:
    of_steps = (_step_obstacle(session, cell, step, lane) for step in cell.check.steps)
    return next(filter(None, of_steps), None) or effects_obstacle(session, cell, lane)


def _suits_any(session: PlatformSession, check: Check, lanes: list[Lane]) -> list[Lane]:
    """Nothing is unaddressed in a DM, and a lane that needs a person is the last resort."""
    named_elsewhere = {wanted.place.value for step in check.steps for wanted in step.expect.elsewhere}
    lanes = [lane for lane in lanes if lane.place.value not in named_elsewhere]
    groups = [lane for lane in lanes if lane.place is Place.GROUP]
    if _changes_members(check) or check.takes(Action.MIGRATE):
        return groups
    if check.is_setup:
        return groups or lanes
    if any(step.expect.prompt or step.expect.elsewhere for step in check.steps):
        # Moderation is a group's matter, and the verdict must not depend on which lane was free.
        lanes = [lane for lane in lanes if lane.place is not Place.DM] or lanes
    if check.involves_other or any(not step.mention for step in check.steps):
        lanes = [lane for lane in lanes if lane.place is not Place.DM]
    return [lane for lane in lanes if not session.channel.needs_person(Action.SEND, lane)] or lanes


def _spread_to(cell: PlannedCell) -> Place | None:
    """The kind of lane that it gets to itself with `--spread`, unless it is about the usual ones."""
    check = cell.check
    if check.table.lanes == "all" or check.table.new_thread or runs_alone(check):
        return None
    # A set-up may have prepared the usual chats, and no others.
    if check.involves_other or check.setup or check.is_setup:
        return None
    return Place.GROUP if cell.id.place is Place.ANY else cell.id.place


def spare_lanes(cells: Iterable[PlannedCell], tries: int) -> Counter[Place]:
    """How many of each kind it takes for all of these cells to run at once."""
    spread = ((place, cell) for cell in cells if (place := _spread_to(cell)))
    wanted = Counter(place for place, cell in spread for _ in range(int(cell.check.table.lanes) * tries))
    return Counter({place: min(count, MOST_SPARE) for place, count in wanted.items()})


def need_of(session: PlatformSession, cell: PlannedCell) -> Need:
    """Raises `Blocked`, with a skipping reason, for a cell that cannot be served."""
    _require_hooks_and_model(session, cell.check)
    pinned = _pinned_threads(session, cell)
    lanes = _candidates(session, cell, pinned)
    takes_any_thread = cell.id.place in (Place.THREAD, Place.ANY) and not pinned
    fresh = takes_any_thread and (cell.check.table.new_thread or session.request.per_check_thread)
    # Lanes of one kind differ in nothing that a step could need.
    one_of_each = {} if fresh else {lane.place: lane for lane in lanes}
    obstacles = {place: _obstacle(session, cell, lane) for place, lane in one_of_each.items()}
    usable = () if fresh else tuple(lane for lane in lanes if not obstacles[lane.place])
    count = _lanes_wanted(cell.check, usable, pinned=bool(pinned))

    group = _group(session)
    if group and takes_any_thread and _may_create_threads(session, cell.check, lanes, fresh=fresh):
        if obstacle := _obstacle(session, cell, Lane(Place.THREAD, group.chat, 0)):
            raise obstacle
        return Need(usable, count, may_create=True, fresh=fresh)
    if len(usable) >= count:
        return Need(usable, count)
    if obstacle := next(filter(None, obstacles.values()), None):
        raise obstacle
    if fresh:
        cause = "It needs a thread of its own, and the sender cannot make one."
        raise Blocked(Reason.NO_LANE, cause, "Let the sender create threads there.")
    raise _too_few_lanes(session, cell, count, len(usable), pinned=bool(pinned))


def _require_hooks_and_model(session: PlatformSession, check: Check) -> None:
    if missing := sorted(check.hooks - session.hooks.keys()):
        raise Blocked(Reason.NEEDS_HOOK, f"There is no hook `{missing[0]}`.")
    if not session.recording.ledger.header.scripted_model and any(step.needs_model for step in check.steps):
        raise Blocked(Reason.NEEDS_MODEL, "It judges what the model is sent or says.")


def _group(session: PlatformSession) -> Lane | None:
    return next(
        (lane.parent for lane in session.channel.connection.lanes if lane.place is not Place.DM), None
    )


def _pinned_threads(session: PlatformSession, cell: PlannedCell) -> list[Lane]:
    """The threads that an option has named for this check."""
    group = _group(session)
    if group is None or cell.id.place not in (Place.THREAD, Place.ANY):
        return []
    threads = dict.fromkeys(session.options(cell.check.name).threads)
    return [Lane(Place.THREAD, group.chat, thread) for thread in threads]


def _candidates(session: PlatformSession, cell: PlannedCell, pinned: list[Lane]) -> list[Lane]:
    connection, place = session.channel.connection, cell.id.place
    own_kind = None if pinned else _spread_to(cell)
    spare = [lane for lane in connection.spare if lane.place is own_kind]
    if spare and not _obstacle(session, cell, spare[0]):
        return spare
    lanes = pinned or [lane for lane in connection.lanes if place in (Place.ANY, lane.place)]
    return _suits_any(session, cell.check, lanes) if place is Place.ANY else lanes


def _lanes_wanted(check: Check, usable: tuple[Lane, ...], *, pinned: bool) -> int:
    wanted = check.table.lanes
    if wanted == "all":
        return max(len(usable), 1)
    if pinned and wanted > 1 and not check.names_lanes:
        return max(len(usable), wanted)
    return wanted


def _may_create_threads(session: PlatformSession, check: Check, lanes: list[Lane], *, fresh: bool) -> bool:
    """A Telegram topic is seen by the whole group, so one is made only when that was asked for."""
    least = 1 if check.table.lanes == "all" else check.table.lanes
    has_too_few = session.platform is Platform.DISCORD and len(lanes) < least
    return session.channel.connection.can_create_threads and (fresh or has_too_few)


def _too_few_lanes(
    session: PlatformSession, cell: PlannedCell, wanted: int, found: int, *, pinned: bool
) -> Blocked:
    kind = "lane" if cell.id.place is Place.ANY else str(cell.id.place)
    cause = f"It needs {wanted} {kind}(s), and the target has {found}."
    can_spread = session.context.sandbox and not pinned and _spread_to(cell)
    if can_spread and not session.channel.connection.spare:
        return Blocked(Reason.NO_LANE, cause, "Add --spread, which makes as many as it needs.")
    return Blocked(Reason.NO_LANE, cause)
