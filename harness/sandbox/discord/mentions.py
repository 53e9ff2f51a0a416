"""Who a message really pings."""

import re

from harness.sandbox.discord.bits import Permission
from harness.sandbox.discord.components import walk
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.model import Body, Channel, Mentions, Message, User
from harness.sandbox.discord.world import World

EVERYTHING = frozenset({"users", "roles", "everyone"})
USERS_ONLY = frozenset({"users"})
"""The default of webhooks and interactions."""

_CODE = re.compile(r"\\.|```.+?```|``.+?``|`[^`]+`", re.DOTALL)
_USER = re.compile(r"<@!?([0-9]{1,20})>")
_ROLE = re.compile(r"<@&([0-9]{1,20})>")
_TEXT_DISPLAY = 10


class Allowed:
    """A request's `allowed_mentions`, or the default when it has none."""

    def __init__(self, form: Form, default: frozenset[str]) -> None:
        given = form.child("allowed_mentions")
        self.parse = default
        self.listed: dict[str, list[int]] = {"users": [], "roles": []}
        self.replied_user = given is None or bool(given.flag("replied_user"))
        if given is None:
            return
        kinds = given.listed("parse", 1521)
        self.parse = frozenset(kinds.need_text(index, 100) for index in kinds)
        if not self.parse <= EVERYTHING:
            raise given.invalid("parse", "BASE_TYPE_CHOICES", f"Value must be one of {sorted(EVERYTHING)}.")
        for kind in self.listed:
            self.listed[kind] = given.snowflakes(kind, 100)
            if self.listed[kind] and kind in self.parse:
                words = f'parse:["{kind}"] and {kind}: [ids...] are mutually exclusive.'
                raise given.invalid("", "MESSAGE_ALLOWED_MENTIONS_PARSE_EXCLUSIVE", words)

    def among(self, kind: str, found: list[str]) -> list[int]:
        return [id for id in dict.fromkeys(map(int, found)) if kind in self.parse or id in self.listed[kind]]


def find_mentions(
    world: World, channel: Channel, author: User, body: Body, allowed: Allowed, replied: Message | None
) -> Mentions:
    texts = [
        body.content,
        *(part["content"] for part in walk(body.components) if part["type"] == _TEXT_DISPLAY),
    ]
    # A backslash keeps a backtick from opening code, but does not stop a ping.
    text = "\n".join(_CODE.sub(lambda m: m[0] if m[0][0] == "\\" else " ", part) for part in texts)
    users = [world.users[id] for id in allowed.among("users", _USER.findall(text)) if id in world.users]
    if replied and allowed.replied_user and replied.author.id in world.users and replied.author not in users:
        users.append(replied.author)
    if channel.is_dm:
        return Mentions(tuple(users))
    # A webhook is no member, and no permission holds it back.
    mighty = author.id not in world.users or world.may(author, Permission.MENTION_EVERYONE, channel)
    roles = tuple(
        id
        for id in allowed.among("roles", _ROLE.findall(text))
        if id in world.roles and (mighty or world.roles[id].mentionable)
    )
    everyone = mighty and "everyone" in allowed.parse and ("@everyone" in text or "@here" in text)
    return Mentions(tuple(users), roles, everyone)
