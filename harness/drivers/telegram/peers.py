"""Finding chats. Dialogs come first: resolving the same names on every run earns day-long flood waits."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import Any

from telethon import functions, types, utils

from harness.drivers.calls import CallRefused
from harness.drivers.telegram.link import Link

_PAGE = 100
_MOST_PAGES = 50


async def dialogs(link: Link) -> AsyncGenerator[Any, None]:
    """The users, groups and channels of the account's chat list."""
    async with aclosing(_pages(link)) as pages:
        async for page in pages:
            for entity in page:
                yield entity


async def find(link: Link, names: Iterable[str]) -> dict[str, Any]:
    """Those that exist, of lower-case `@names` and ids in the Bot API's form."""
    wanted = set(names)
    found: dict[str, Any] = {}
    async with aclosing(_pages(link)) as pages:
        async for page in pages:
            found |= {name: entity for entity in page for name in wanted & names_of(entity)}
            if all(name.startswith("@") for name in wanted - found.keys()):
                break
    for name in sorted(wanted - found.keys()):
        if name.startswith("@") and (entity := await _resolve(link, name)):
            found[name] = entity
    return found


def usernames(entity: Any) -> list[str]:
    extra = [each.username for each in getattr(entity, "usernames", None) or () if each.active]
    return list(filter(None, [getattr(entity, "username", None), *extra]))


def names_of(entity: Any) -> set[str]:
    return {str(utils.get_peer_id(entity)), *(f"@{name.lower()}" for name in usernames(entity))}


def _entities(result: Any) -> dict[int, Any]:
    return {utils.get_peer_id(entity): entity for entity in (*result.users, *result.chats)}


async def _resolve(link: Link, name: str) -> Any:
    try:
        result = await link.call(functions.contacts.ResolveUsernameRequest(name[1:]))
    except CallRefused as refusal:
        if refusal.code in ("USERNAME_NOT_OCCUPIED", "USERNAME_INVALID"):
            return None
        raise
    return _entities(result)[utils.get_peer_id(result.peer)]


async def _pages(link: Link) -> AsyncGenerator[list[Any], None]:
    request = functions.messages.GetDialogsRequest(None, 0, types.InputPeerEmpty(), _PAGE, 0)
    for _ in range(_MOST_PAGES):
        result = await link.call(request)
        entities = _entities(result)
        listed = {
            utils.get_peer_id(each.peer): each for each in result.dialogs if isinstance(each, types.Dialog)
        }
        yield [entities[peer] for peer in listed if peer in entities]
        dated = {
            (utils.get_peer_id(message.peer_id), message.id): message
            for message in result.messages
            if not isinstance(message, types.MessageEmpty)
        }
        tops = [(peer, dialog.top_message) for peer, dialog in listed.items()]
        last = next((top for top in reversed(tops) if top in dated and top[0] in entities), None)
        if isinstance(result, types.messages.Dialogs) or last is None:
            return
        offset = utils.get_input_peer(entities[last[0]])
        request = functions.messages.GetDialogsRequest(
            dated[last].date, last[1], offset, _PAGE, 0, exclude_pinned=True
        )
