"""Registering application commands, globally and in the guild."""

from collections import Counter

from harness.sandbox.discord.commands import CHAT_INPUT, read_command
from harness.sandbox.discord.errors import ApiError, Code, Json
from harness.sandbox.discord.forms import Form
from harness.sandbox.discord.routes.users import check_application
from harness.sandbox.discord.routing import Call, Created, Routes

routes = Routes("Application commands")

_MOST_SLASH, _MOST_IN_MENUS = 100, 15


def _both(method: str, tail: str = "") -> list[str]:
    scopes = ("", "/guilds/{guild_id}")
    return [f"{method} /applications/{{application_id}}{scope}/commands{tail}" for scope in scopes]


def _registered(call: Call) -> dict[int, Json]:
    check_application(call)
    world, guild = call.world, call.path.snowflake("guild_id")
    # A bot often names its author's own guild. The sandbox's stands in for it, so that the bot can start.
    stands_in = guild == world.guild_id or call.user is world.bot
    if guild is not None and not (stands_in and world.member(call.user.id)):
        raise ApiError(Code.MISSING_ACCESS, "the bot is not in that guild")
    return world.commands.setdefault((call.user.id, guild), {})


def _existing(call: Call) -> Json:
    command = _registered(call).get(call.id("command_id"))
    if not command:
        raise ApiError(Code.UNKNOWN_COMMAND)
    return command


def _key(command: Json) -> tuple[int, str]:
    return command["type"], command["name"]


def _read(call: Call, form: Form, id: str | None = None) -> Json:
    """A command keeps the id of the one whose name it takes."""
    guild = {"guild_id": str(call.id("guild_id"))} if "guild_id" in call.path else {}
    command, version = read_command(form, bool(guild)), str(call.world.new_id())
    same = (old["id"] for old in _registered(call).values() if _key(old) == _key(command))
    identity = {"id": id or next(same, version), "application_id": str(call.user.id), "version": version}
    return identity | guild | command


def _store(call: Call, commands: list[Json]) -> None:
    if len({_key(command) for command in commands}) < len(commands):
        words = "Application command names must be unique"
        raise Form({}).invalid("", "APPLICATION_COMMANDS_DUPLICATE_NAME", words)
    for kind, count in Counter(command["type"] for command in commands).items():
        if count > (_MOST_SLASH if kind == CHAT_INPUT else _MOST_IN_MENUS):
            raise ApiError(Code.TOO_MANY_COMMANDS)
    registered = _registered(call)
    registered.clear()
    registered.update((int(command["id"]), command) for command in commands)


def _put(call: Call, command: Json) -> None:
    _store(call, list((_registered(call) | {int(command["id"]): command}).values()))


@routes(*_both("GET"))
def list_commands(call: Call) -> list[Json]:
    hidden = (
        () if call.query.flag("with_localizations") else ("name_localizations", "description_localizations")
    )
    return [{k: v for k, v in command.items() if k not in hidden} for command in _registered(call).values()]


@routes(*_both("POST"))
def upsert_command(call: Call) -> Json | Created:
    command = _read(call, call.form)
    known = int(command["id"]) in _registered(call)
    _put(call, command)
    return command if known else Created(command)


@routes(*_both("PUT"))
def overwrite_commands(call: Call) -> list[Json]:
    forms = Form.of_list(call.body)
    commands = [_read(call, forms.need_child(index)) for index in forms]
    _store(call, commands)
    return commands


@routes(*_both("GET", "/{command_id}"))
def get_command(call: Call) -> Json:
    return _existing(call)


@routes(*_both("PATCH", "/{command_id}"))
def edit_command(call: Call) -> Json:
    old = _existing(call)
    command = _read(call, Form(old | call.form.data | {"type": old["type"]}), old["id"])
    _put(call, command)
    return command


@routes(*_both("DELETE", "/{command_id}"))
def delete_command(call: Call) -> None:
    del _registered(call)[int(_existing(call)["id"])]


@routes("GET /applications/{application_id}/guilds/{guild_id}/commands/permissions")
def list_command_permissions(call: Call) -> list[Json]:
    """Only a server's administrator can set these, and the sandbox's has set none."""
    _registered(call)
    return []
