"""From what a person types, such as `/media status limit:3`, to the data of an interaction.

Options are written `name:value` as in Discord's client, or by position; the last takes the rest of the line.
"""

import re
from contextlib import suppress

from harness.sandbox.discord import cdn, message_shapes, shapes
from harness.sandbox.discord.commands import CHAT_INPUT, USER_COMMAND, OptionType
from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.forms import present
from harness.sandbox.discord.model import Attachment, Channel, User
from harness.sandbox.discord.world import World

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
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


class Invocation:
    """Raises `LookupError` for what Discord's client would not let a person send."""

    def __init__(self, world: World, channel: Channel, text: str) -> None:
        self._world, self._channel = world, channel
        self._resolved: dict[str, Json] = {}
        text = text.strip().removeprefix("/")
        for command in _available(world, channel):
            if found := re.match(rf"{re.escape(command['name'])}(\s+|$)", text):
                break
        else:
            where = "for DMs" if channel.is_dm else "in this server"
            raise NotRegistered(f"the bot has registered no command /{text.partition(' ')[0]} {where}")
        self.name: str = command["name"]
        rest = text[found.end() :]
        self.data = present(
            id=command["id"], name=self.name, type=command["type"], guild_id=command.get("guild_id")
        )
        if command["type"] == CHAT_INPUT:
            self.data |= present(options=self._options(command.get("options", []), rest) or None)
        else:
            self.data["target_id"] = (
                self._user(rest or "me") if command["type"] == USER_COMMAND else self._latest()
            )
        self.data |= present(resolved=self._resolved or None)

    def _options(self, options: list[Json], text: str) -> list[Json]:
        by_name = {option["name"]: option for option in options}
        if options and options[0]["type"] <= OptionType.GROUP:
            word, rest = [*text.split(maxsplit=1), "", ""][:2]
            if word not in by_name:
                raise NotRegistered(f"/{self.name} takes one of these subcommands: {', '.join(by_name)}")
            self.name += f" {word}"
            inner = self._options(by_name[word].get("options", []), rest)
            return [{"name": word, "type": by_name[word]["type"], "options": inner}]
        # Unnamed text is first tried as the required options alone: a question is not cut at its first space.
        required = sum(bool(option.get("required")) for option in options)
        with suppress(LookupError):
            return self._values(by_name, _split_fields(text, list(by_name), max(required, 1)))
        return self._values(by_name, _split_fields(text, list(by_name), len(by_name)))

    def _values(self, options: dict[str, Json], typed: dict[str, str]) -> list[Json]:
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
                    return _BOOLEANS[text.lower()]
                case OptionType.CHANNEL:
                    return self._channel_named(text)
                case OptionType.ATTACHMENT:
                    return self._file(text)
                case OptionType.ROLE:
                    return self._role(text)
                case OptionType.MENTIONABLE if not self._find_user(text):
                    return self._role(text)
            return self._user(text)
        except (LookupError, ValueError):
            raise LookupError(f"{text!r} is not a valid {option['name']} for /{self.name}") from None

    def _resolve(self, kind: str, shape: Json, id: int) -> str:
        self._resolved.setdefault(kind, {})[str(id)] = shape
        return str(id)

    def _find_user(self, text: str) -> User | None:
        users = self._world.users.values()
        known = {name: user for user in users for name in (str(user.id), user.name)} | {
            "me": self._world.person
        }
        return known.get(text.strip("<@!>"))

    def _user(self, text: str) -> str:
        user = self._find_user(text)
        if not user:
            raise LookupError(f"there is no user {text!r}")
        if not self._channel.is_dm and (member := self._world.member(user.id)):
            permissions = str(self._world.permissions(user, self._channel))
            self._resolve("members", shapes.partial_member(member) | {"permissions": permissions}, user.id)
        return self._resolve("users", shapes.user(user), user.id)

    def _role(self, text: str) -> str:
        roles = self._world.roles.values()
        role = {name: role for role in roles for name in (str(role.id), role.name.lstrip("@"))}[
            text.strip("<@&>")
        ]
        return self._resolve("roles", shapes.role(self._world, role), role.id)

    def _channel_named(self, text: str) -> str:
        world = self._world
        known = {name: c for c in world.channels.values() if not c.is_dm for name in (str(c.id), c.name)}
        channel = known[text.strip("<#>")]
        permissions = {"permissions": str(world.permissions(world.person, channel))}
        return self._resolve("channels", shapes.channel(world, channel, world.bot) | permissions, channel.id)

    def _file(self, text: str) -> str:
        """The person has no files, so the text becomes one."""
        world, name = self._world, "upload.txt"
        file = Attachment(world.new_id(), self._channel.id, name, text.encode(), cdn.content_type(name), {})
        world.attachments[file.id] = file, world.person
        return self._resolve("attachments", cdn.describe(world, file) | {"ephemeral": True}, file.id)

    def _latest(self) -> str:
        if not self._channel.history:
            raise LookupError(f"there is no message to use {self.name} on")
        message = self._channel.messages[self._channel.history[-1]]
        return self._resolve(
            "messages", message_shapes.message(self._world, message, self._world.bot, True), message.id
        )


def _check_range(value: float, least: float | None, most: float | None) -> None:
    if not (-(2**53) if least is None else least) <= value <= (2**53 if most is None else most):
        raise ValueError(value)
