"""From what a person types, such as `/media status limit:3`, to the data of an interaction.

Options are written `name:value` as in Discord's client, or by position; the last takes the rest of the line.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

from harness.core.user_actions import Upload
from harness.sandbox.base import Command
from harness.sandbox.discord import cdn, message_shapes, shapes
from harness.sandbox.discord.bits import ALL_PERMISSIONS
from harness.sandbox.discord.commands import CHAT_INPUT, USER_COMMAND, OptionType
from harness.sandbox.discord.components import Kind
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.model import Attachment, Channel, Message, User
from harness.sandbox.discord.world import World

BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_WORD = re.compile(r'\s*("[^"]*"(?!\S)|\S+)')


class NotRegistered(LookupError):
    """The bot may yet register it."""


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text


def _split_fields(text: str, names: list[str], positional: int) -> dict[str, str]:
    """Values by name: those written `name:value`, and before them up to `positional` unnamed ones."""
    marks = "|".join(map(re.escape, names)) or "(?!)"
    rest, *named = re.split(rf"(?:^|\s)({marks})[:=]", text)
    values = {name: _unquoted(value) for name, value in zip(named[::2], named[1::2], strict=True)}
    free = [name for name in names[:positional] if name not in values]
    for name in free:
        if word := _WORD.match(rest):
            last = name == free[-1]
            values[name], rest = (_unquoted(rest), "") if last else (_unquoted(word[1]), rest[word.end() :])
    if rest.strip():
        raise LookupError(f"nothing takes {rest.strip()!r}")
    return values


def _available(world: World, channel: Channel) -> list[Json]:
    everywhere = list(world.commands.get((world.bot.id, None), {}).values())
    if channel.is_dm:
        return [c for c in everywhere if (1 in c["contexts"] if c["contexts"] else c["dm_permission"])]
    if not world.member(world.bot.id):
        return []
    local = [
        command
        for (application, guild), commands in world.commands.items()
        if application == world.bot.id and guild is not None
        for command in commands.values()
    ]
    return [*local, *(c for c in everywhere if not c["contexts"] or 0 in c["contexts"])]


def offered(world: World, channel: Channel) -> list[Command]:
    def leaves(name: str, command: Json) -> list[Command]:
        options = command.get("options") or []
        if options and options[0]["type"] <= OptionType.GROUP:
            return [leaf for option in options for leaf in leaves(f"{name} {option['name']}", option)]
        return [Command(name, command.get("description") or "", tuple(o["name"] for o in options))]

    named = (("/" * (c["type"] == CHAT_INPUT) + c["name"], c) for c in _available(world, channel))
    return [leaf for name, command in named for leaf in leaves(name, command)]


class Resolver:
    """Finds the users, roles and channels that a person names, and gathers them for the interaction."""

    def __init__(self, world: World, channel: Channel, actor: User) -> None:
        self._world, self._channel, self._actor = world, channel, actor
        self.resolved: dict[str, Json] = {}

    def _resolve(self, kind: str, shape: Json, id: int) -> str:
        self.resolved.setdefault(kind, {})[str(id)] = shape
        return str(id)

    def find_user(self, text: str) -> User | None:
        users = self._world.users.values()
        known = {name: user for user in users for name in (str(user.id), user.name)} | {
            "me": self._actor,
            "other": self._world.other_in.get(self._channel, self._world.bystander),
        }
        return known.get(text.strip("<@!>"))

    def user(self, text: str) -> str:
        user = self.find_user(text)
        if not user:
            raise LookupError(f"there is no user {text!r}")
        if not self._channel.is_dm and (member := self._world.member(user.id)):
            permissions = str(self._world.permissions(user, self._channel))
            self._resolve("members", shapes.partial_member(member) | {"permissions": permissions}, user.id)
        return self._resolve("users", shapes.user(user), user.id)

    def role(self, text: str) -> str:
        roles = self._world.roles.values()
        known = {name: role for role in roles for name in (str(role.id), role.name.lstrip("@"))}
        if not (role := known.get(text.strip("<@&>"))):
            raise LookupError(f"there is no role {text!r}; there are {', '.join(r.name for r in roles)}")
        return self._resolve("roles", shapes.role(self._world, role), role.id)

    def channel(self, text: str) -> str:
        world = self._world
        known = {name: c for c in world.channels.values() if not c.is_dm for name in (str(c.id), c.name)}
        if not (channel := known.get(text.strip("<#>"))):
            names = dict.fromkeys(each.name for each in known.values())
            raise LookupError(f"there is no channel {text!r}; there are {', '.join(names)}")
        permissions = {"permissions": str(world.permissions(self._actor, channel))}
        return self._resolve("channels", shapes.channel(world, channel, world.bot) | permissions, channel.id)

    def file(self, text: str) -> str:
        """With no file at hand, the text becomes one."""
        return self.upload(Upload("upload.txt", text.encode()))

    def upload(self, upload: Upload) -> str:
        world, name = self._world, cdn.stored_name(upload.name)
        kind, details = cdn.content_type(name), cdn.dimensions(upload.content)
        file = Attachment(world.new_id(), self._channel.id, name, upload.content, kind, details)
        world.attachments[file.id] = file, self._actor
        return self._resolve("attachments", cdn.describe(world, file) | {"ephemeral": True}, file.id)

    def message(self, id: int | None) -> Message:
        """With no id, the latest."""
        if not (found := self._channel.messages.get(id or max(self._channel.history, default=0))):
            raise LookupError("there is no message to use the command on")
        return found

    def whole_message(self, message: Message) -> str:
        shape = message_shapes.message(self._world, message, self._world.bot, True)
        return self._resolve("messages", shape, message.id)

    def choice(self, menu: int, text: str) -> str:
        """For a menu that Discord fills in itself."""
        if menu == Kind.CHANNEL_SELECT:
            return self.channel(text)
        is_user = menu == Kind.USER_SELECT or (menu == Kind.MENTIONABLE_SELECT and self.find_user(text))
        return self.user(text) if is_user else self.role(text)


class Invocation:
    """Raises `LookupError` for what Discord's client would not let a person send."""

    def __init__(
        self,
        world: World,
        channel: Channel,
        actor: User,
        text: str,
        *,
        target: int | None = None,
        unfinished: bool = False,
        files: Sequence[Upload] = (),
    ) -> None:
        """`target` is the message of a context menu. While `unfinished`, the last option is being typed.

        `files` go to the command's attachment options, in order.
        """
        self._files = files
        self._resolver, self._unfinished = Resolver(world, channel, actor), unfinished
        text = text.strip().removeprefix("/")
        fitting = (c for c in _available(world, channel) if not target or c["type"] != CHAT_INPUT)
        # Of those with one name, a slash command comes first, then the one for messages.
        for command in sorted(fitting, key=lambda c: (c["type"] == USER_COMMAND, c["type"], -len(c["name"]))):
            if found := re.match(rf"{re.escape(command['name'])}(\s+|$)", text):
                break
        else:
            where = "for DMs" if channel.is_dm else "in this server"
            raise NotRegistered(f"the bot has registered no command /{text.partition(' ')[0]} {where}")
        self.name: str = command["name"]
        needed = command["default_member_permissions"]
        held = world.permissions(actor, channel)
        self.offered = (
            channel.is_dm
            or needed is None
            or held == ALL_PERMISSIONS
            or 0 < int(needed) == held & int(needed)
        )
        """Whether the client shows the command to this member."""
        rest = text[found.end() :]
        self.data = present(
            id=command["id"], name=self.name, type=command["type"], guild_id=command.get("guild_id")
        )
        if command["type"] == CHAT_INPUT:
            self.data |= present(options=self._options(command.get("options", []), rest) or None)
        elif command["type"] == USER_COMMAND:
            author = self._resolver.message(target).author.id if target else None
            self.data["target_id"] = self._resolver.user(str(author or rest or "me"))
        else:
            self.data["target_id"] = self._resolver.whole_message(self._resolver.message(target))
        self.data |= present(resolved=self._resolver.resolved or None)

    def _options(self, options: list[Json], text: str) -> list[Json]:
        by_name = {option["name"]: option for option in options}
        if options and options[0]["type"] <= OptionType.GROUP:
            word, rest = [*text.split(maxsplit=1), "", ""][:2]
            if word not in by_name:
                raise NotRegistered(f"/{self.name} takes one of these subcommands: {', '.join(by_name)}")
            self.name += f" {word}"
            inner = self._options(by_name[word].get("options", []), rest)
            return [{"name": word, "type": by_name[word]["type"], "options": inner}]
        for_files = [option for option in options if option["type"] == OptionType.ATTACHMENT]
        if len(self._files) > len(for_files):
            raise LookupError(f"/{self.name} takes {len(for_files)} file(s)")
        attached = [
            {"name": option["name"], "type": option["type"], "value": self._resolver.upload(file)}
            for option, file in zip(for_files, self._files, strict=False)
        ]
        others = [option for option in options if option not in for_files[: len(attached)]]
        return [*self._typed_options(others, text), *attached]

    def _typed_options(self, options: list[Json], text: str) -> list[Json]:
        by_name = {option["name"]: option for option in options}
        # Unnamed text is first tried as the required options alone: a question is not cut at its first space.
        required = sum(bool(option.get("required")) for option in options)
        with suppress(LookupError):
            return self._values(by_name, _split_fields(text, list(by_name), max(required, 1)))
        return self._values(by_name, _split_fields(text, list(by_name), len(by_name)))

    def _values(self, options: dict[str, Json], typed: dict[str, str]) -> list[Json]:
        if self._unfinished:
            last = options.get(next(reversed(typed), next(iter(options), "")), {})
            if not last.get("autocomplete"):
                raise LookupError(f"the last option of /{self.name} has no autocomplete")
            focused = {
                "name": last["name"],
                "type": last["type"],
                "value": typed.pop(last["name"], ""),
                "focused": True,
            }
            done = (
                {"name": n, "type": options[n]["type"], "value": self._value(options[n], t)}
                for n, t in typed.items()
            )
            return [*done, focused]
        for name, option in options.items():
            if option.get("required") and not typed.get(name):
                raise LookupError(f"/{self.name} needs the option {name}")
        return [
            {"name": name, "type": option["type"], "value": self._value(option, typed[name])}
            for name, option in options.items()
            if typed.get(name)
        ]

    def _value(self, option: Json, text: str) -> object:
        try:
            if choices := option.get("choices"):
                return {str(choice[key]): choice["value"] for choice in choices for key in ("value", "name")}[
                    text
                ]
            match option["type"]:
                case OptionType.STRING:
                    _check_range(len(text), option.get("min_length"), option.get("max_length", 6000))
                    return text
                case OptionType.INTEGER | OptionType.NUMBER:
                    number = int(text) if option["type"] == OptionType.INTEGER else float(text)
                    _check_range(number, option.get("min_value"), option.get("max_value"))
                    return number
                case OptionType.BOOLEAN:
                    return BOOLEANS[text.lower()]
                case OptionType.CHANNEL:
                    return self._resolver.channel(text)
                case OptionType.ATTACHMENT:
                    return self._resolver.file(text)
                case OptionType.ROLE:
                    return self._resolver.role(text)
                case OptionType.MENTIONABLE:
                    return self._resolver.choice(Kind.MENTIONABLE_SELECT, text)
            return self._resolver.user(text)
        except (LookupError, ValueError):
            raise LookupError(f"{text!r} is not a valid {option['name']} for /{self.name}") from None


def _check_range(value: float, least: float | None, most: float | None) -> None:
    if not (-(2**53) if least is None else least) <= value <= (2**53 if most is None else most):
        raise ValueError(value)
