"""What a bot says about itself: commands, name, descriptions, menu button and wished-for rights."""

import re
from functools import partial

from harness.sandbox.telegram.botapi.call import Call, Params
from harness.sandbox.telegram.botapi.standings import ADMIN_RIGHTS
from harness.sandbox.telegram.model import Account, Chat, Group, Json
from harness.sandbox.telegram.refusals import TelegramError
from harness.sandbox.telegram.registry import Registry
from harness.sandbox.telegram.world import World

method = Registry("Bot API: commands and profile")

_WIDE_SCOPES = ("default", "all_private_chats", "all_group_chats", "all_chat_administrators")
# For each text: its longest length, and the error for a longer one.
_TEXTS = {
    "name": (64, "BOT_TITLE_INVALID"),
    "description": (512, "BOT_DESC_INVALID"),
    "short_description": (120, "BOT_SHARETEXT_INVALID"),
}


def _language(call: Call) -> str:
    if not re.fullmatch(r"([a-z]{2})?", code := call.text("language_code")):
        raise TelegramError("invalid language code specified")
    return code


def _scope(call: Call) -> str:
    scope = Call(call.inbox, call.object("scope", "BotCommandScope") or {"type": "default"}, {})
    kind = scope.text("type")
    if kind in _WIDE_SCOPES:
        return kind
    if kind not in ("chat", "chat_administrators", "chat_member"):
        raise TelegramError("can't parse BotCommandScope: Unsupported type specified")
    chat = scope.chat()
    if kind != "chat" and not isinstance(chat, Group):
        raise TelegramError("can't use specified scope in private chats")
    member = scope.account().id if kind == "chat_member" else ""
    return f"{kind} {chat.id_for(call.bot)} {member}"


def _commands_key(call: Call) -> tuple[str, ...]:
    return "commands", _scope(call), _language(call)


def commands_for(world: World, user: Account, chat: Chat) -> list[Json]:
    """The narrowest list that the bot has set for them."""
    here = chat.id_for(world.bot)
    scopes = [f"chat {here} ", "all_private_chats"]
    if isinstance(chat, Group):
        scopes = [f"chat_member {here} {user.id}", f"chat_administrators {here} ", f"chat {here} "]
        scopes += ["all_chat_administrators", "all_group_chats"]
        scopes = [one for one in scopes if "administrators" not in one or world.standing(user, chat).admin]
    keys = (("commands", scope, language) for scope in (*scopes, "default") for language in ("en", ""))
    return next(filter(None, map(world.bot.profile.get, keys)), [])


def _command(given: Params) -> Json:
    command, description = given.text("command").strip().removeprefix("/"), given.text("description").strip()
    for broken, error in (
        (not command, "command must be non-empty"),
        (len(command) > 32, "command length must not exceed 32"),
        (not description, "command description must be non-empty"),
        (len(description) > 256, "command description length must not exceed 256"),
        (not re.fullmatch(r"[a-z0-9_]+", command), "BOT_COMMAND_INVALID"),
    ):
        if broken:
            raise TelegramError(error)
    return {"command": command, "description": description}


@method("setMyCommands")
def set_my_commands(call: Call) -> bool:
    commands = [_command(given) for given in call.objects("commands", "BotCommand")]
    if len(commands) > 100:
        raise TelegramError("BOT_COMMANDS_TOO_MUCH")
    call.bot.profile[_commands_key(call)] = commands
    return True


@method("getMyCommands")
def get_my_commands(call: Call) -> list[Json]:
    return list(call.bot.profile.get(_commands_key(call), []))


@method("deleteMyCommands")
def delete_my_commands(call: Call) -> bool:
    call.bot.profile.pop(_commands_key(call), None)
    return True


def _set_text(field: str, call: Call) -> bool:
    text, language, (longest, error) = call.text(field).strip(), _language(call), _TEXTS[field]
    is_name = (field, language) == ("name", "")
    if len(text) > longest or (is_name and not text):
        raise TelegramError(error)
    call.bot.profile[field, language] = text
    if is_name:
        call.bot.name = text
    return True


def _get_text(field: str, call: Call) -> Json:
    text = call.bot.profile.get((field, _language(call)))
    return {field: text or (call.bot.name if field == "name" else "")}


for _field in _TEXTS:
    method(f"setMy{_field.title().replace('_', '')}")(partial(_set_text, _field))
    method(f"getMy{_field.title().replace('_', '')}")(partial(_get_text, _field))


def _menu_key(call: Call) -> tuple[str, ...]:
    if call.text("chat_id") and call.integer("chat_id") not in call.world.accounts:
        raise TelegramError("user not found" if call.integer("chat_id") > 0 else "invalid chat_id specified")
    return "menu_button", call.text("chat_id")


@method("setChatMenuButton")
def set_chat_menu_button(call: Call) -> bool:
    given = Params(call.object("menu_button", "menu button") or {"type": "default"})
    button: Json = {"type": given.text("type")}
    if button["type"] == "web_app":
        url = Params(given.object("web_app", "web app") or {}).text("url")
        if not url.startswith("https://"):
            raise TelegramError(f"menu button Web App URL '{url}' is invalid: Only HTTPS links are allowed")
        button |= {"text": given.required("text"), "web_app": {"url": url}}
    elif button["type"] not in ("default", "commands"):
        raise TelegramError("can't parse menu button: MenuButton has unsupported type")
    call.bot.profile[_menu_key(call)] = button
    return True


@method("getChatMenuButton")
def get_chat_menu_button(call: Call) -> Json:
    return dict(call.bot.profile.get(_menu_key(call), {"type": "default"}))


@method("setMyDefaultAdministratorRights")
def set_my_default_administrator_rights(call: Call) -> bool:
    given = Params(call.object("rights", "ChatAdministratorRights") or {})
    call.bot.profile["rights", str(call.flag("for_channels"))] = set(filter(given.flag, ADMIN_RIGHTS))
    return True


@method("getMyDefaultAdministratorRights")
def get_my_default_administrator_rights(call: Call) -> Json:
    wanted = call.bot.profile.get(("rights", str(call.flag("for_channels"))), ())
    return {name: name in wanted for name in ADMIN_RIGHTS}
