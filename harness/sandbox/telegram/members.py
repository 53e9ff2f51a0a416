"""Joining, leaving and being made to."""

import anyio

from harness.sandbox.telegram.botapi.render import View, user
from harness.sandbox.telegram.botapi.standings import chat_member
from harness.sandbox.telegram.model import Account, Detail, Group, JoinRequest, Post, Standing, Told
from harness.sandbox.telegram.world import World


def move(world: World, group: Group, account: Account, new: Standing, *, by: Account) -> Post | None:
    """Returns the notice in the group, if they came or went."""
    old, bot = world.standing(account, group), world.bot
    if new == old:
        return None
    group.standings[account] = new
    if new.present:
        group.thrown_out.discard(account)
    elif old.present and by is not account:
        group.thrown_out.add(account)
    if account is bot or world.standing(bot, group).admin:
        change = {
            "chat": View(world, bot).chat(group),
            "from": user(by),
            "date": world.now(),
            "old_chat_member": chat_member(account, old),
            "new_chat_member": chat_member(account, new),
        }
        world.emit(Told(bot, "my_chat_member" if account is bot else "chat_member", change, group))
    if old.present == new.present:
        return None
    came, went = Detail("new_chat_members", [user(account)]), Detail("left_chat_member", user(account))
    return world.notice(group, by, came if new.present else went)


def come_or_go(world: World, group: Group, account: Account, *, joining: bool) -> Post:
    """Whatever else their standing was is undone first, unseen."""
    inside = "administrator" if account.joins_as_admin else "member"
    before, after = ("left", inside) if joining else (inside, "left")
    group.standings[account] = Standing(before)
    notice = move(world, group, account, Standing(after), by=account)
    assert notice is not None
    return notice


def come_back(world: World, group: Group, account: Account) -> None:
    """The bystander is there to act again after leaving, unseen. A ban stays."""
    if (
        account is world.bystander
        and account in group.standings
        and world.standing(account, group).status == "left"
    ):
        group.join_requests.pop(account, None)
        del group.standings[account]


async def ask_to_join(world: World, group: Group, account: Account) -> Post | None:
    """Returns the notice of their joining, if the bot approves in time. The request stays open after that."""
    group.standings[account] = Standing("left")
    request = group.join_requests[account] = JoinRequest()
    # The bot may write to whoever asks to join.
    world.private(account, world.bot)
    if world.standing(world.bot, group).may("invite"):
        asked = {
            "chat": View(world, world.bot).chat(group),
            "from": user(account),
            "user_chat_id": account.id,
            "date": world.now(),
        }
        world.emit(Told(world.bot, "chat_join_request", asked, group))
    with anyio.move_on_after(world.query_timeout):
        await request.decided.wait()
    return request.notice
