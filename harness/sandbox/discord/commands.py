"""The rules for an application command's definition."""

from enum import IntEnum

import regex

from harness.sandbox.discord.errors import Json
from harness.sandbox.discord.forms import Form, present

CHAT_INPUT, USER_COMMAND, MESSAGE_COMMAND = 1, 2, 3

_NAME = r"[-_\u02bc\p{L}\p{N}\p{Script=Deva}\p{Script=Thai}]{1,32}"
_MOST_CHARACTERS = 8000
_LOCALES = (  # noqa: SIM905
    "id da de en-GB en-US es-ES es-419 fr hr it lt hu nl no pl pt-BR ro fi sv-SE vi tr cs el bg ru uk hi th "
    "zh-CN ja zh-TW ko ar he"
).split()
_CHANNEL_TYPES = (*range(6), *range(10, 17))


class OptionType(IntEnum):
    SUBCOMMAND = 1
    GROUP = 2
    STRING = 3
    INTEGER = 4
    BOOLEAN = 5
    USER = 6
    CHANNEL = 7
    ROLE = 8
    MENTIONABLE = 9
    NUMBER = 10
    ATTACHMENT = 11


_INSIDE: dict[int | None, range] = {
    None: range(1, 12),
    OptionType.GROUP: range(1, 2),
    OptionType.SUBCOMMAND: range(3, 12),
}


def _name(form: Form) -> str:
    name = form.need_text("name", 32)
    if not regex.fullmatch(_NAME, name) or name != name.lower():
        raise form.invalid("name", "APPLICATION_COMMAND_INVALID_NAME", "Command name is invalid")
    return name


def _localizations(form: Form, **limits: int) -> Json:
    found: Json = {}
    for key, most in limits.items():
        texts = form.child(f"{key}_localizations")
        if not texts or not texts.data:
            continue
        for locale in texts:
            if locale not in _LOCALES:
                raise texts.invalid(
                    locale, "ENUM_TYPE_COERCE", f'Value "{locale}" is not a valid enum value.'
                )
        found[f"{key}_localizations"] = {locale: texts.need_text(locale, most) for locale in texts}
    return found


def _value(form: Form, key: str, kind: int) -> str | float | None:
    if kind == OptionType.STRING:
        return form.text(key, 100)
    return form.integer(key, 1 - 2**53, 2**53 - 1) if kind == OptionType.INTEGER else form.number(key)


def read_choice(form: Form, kind: int) -> Json:
    """One that a command offers, or that the bot suggests, for an option of this type."""
    value = form.data.get("value")
    if kind == OptionType.STRING and type(value) in (int, float):
        raise form.invalid("value", "STRING_TYPE_CONVERT", f'Could not interpret "{value}" as string.')
    choice = {"name": form.need_text("name", 100), "value": form.need("value", _value(form, "value", kind))}
    return choice | _localizations(form, name=100)


def _constraints(form: Form, kind: int) -> Json:
    choices = form.children("choices", 25)
    if kind not in (OptionType.STRING, OptionType.INTEGER, OptionType.NUMBER):
        if choices:
            words = "Choices cannot be configured for this type of option"
            raise form.invalid("choices", "APPLICATION_COMMAND_OPTION_CHOICES_INVALID", words)
        return present(channel_types=_choices(form, "channel_types", _CHANNEL_TYPES))
    if choices and form.flag("autocomplete"):
        words = "Autocomplete cannot be used with choices"
        raise form.invalid("autocomplete", "APPLICATION_COMMAND_OPTION_AUTOCOMPLETE_INVALID", words)
    shape = present(
        autocomplete=form.flag("autocomplete") or None,
        choices=[read_choice(choice, kind) for choice in choices] or None,
    )
    if kind == OptionType.STRING:
        return shape | present(
            min_length=form.integer("min_length", 0, 6000), max_length=form.integer("max_length", 1, 6000)
        )
    return shape | present(
        min_value=_value(form, "min_value", kind), max_value=_value(form, "max_value", kind)
    )


def _options(owner: Form, parent: int | None) -> list[Json] | None:
    options: list[Json] = []
    for form in owner.children("options", 25):
        kind = form.need_choice("type", _INSIDE[parent])
        option = {"type": kind, "name": _name(form), "description": form.need_text("description", 100)}
        option |= _localizations(form, name=32, description=100)
        if kind in _INSIDE:
            option |= present(options=_options(form, kind))
        else:
            option |= present(required=form.flag("required") or None) | _constraints(form, kind)
        if any(other["name"] == option["name"] for other in options):
            words = f"Option name {option['name']} is already used in these options"
            raise form.invalid("", "APPLICATION_COMMAND_OPTIONS_NAME_ALREADY_EXISTS", words)
        if options and (options[0]["type"] in _INSIDE) != (kind in _INSIDE):
            words = "Sub-command and sub-command group option types are mutually exclusive to all other types"
            raise form.invalid("", "APPLICATION_COMMAND_OPTIONS_TYPE_INVALID", words)
        if options and "required" in option and "required" not in options[-1]:
            words = "Required options must be placed before non-required options"
            raise form.invalid("", "APPLICATION_COMMAND_OPTIONS_REQUIRED_INVALID", words)
        options.append(option)
    return options or None


def _size(part: Json) -> int:
    own = sum(len(str(part.get(key, ""))) for key in ("name", "description", "value"))
    return own + sum(map(_size, (*part.get("options", ()), *part.get("choices", ()))))


def _choices(form: Form, key: str, allowed: tuple[int, ...]) -> list[int] | None:
    items = form.listed(key, len(allowed))
    return [items.need_choice(index, allowed) for index in items] or None


def read_command(form: Form, in_guild: bool) -> Json:
    """The definition as Discord stores it: it leaves out what is false or empty."""
    kind = form.choice("type", (CHAT_INPUT, USER_COMMAND, MESSAGE_COMMAND)) or CHAT_INPUT
    permissions = form.integer("default_member_permissions", 0, 2**54 - 1)
    command: Json = {
        "type": kind,
        "default_member_permissions": None if permissions is None else str(permissions),
        "nsfw": bool(form.flag("nsfw")),
    }
    if kind == CHAT_INPUT:
        command |= present(name=_name(form), description=form.need_text("description", 100))
        command |= present(options=_options(form, None))
    else:
        command |= {"name": form.need_text("name", 32), "description": ""}
        for key in ("description", "options"):
            if form.data.get(key):
                words = f"Context menu commands cannot have {key}"
                raise form.invalid(key, f"APPLICATION_COMMAND_CONTEXT_MENU_{key.upper()}_INVALID", words)
    if _size(command) > _MOST_CHARACTERS:
        raise form.invalid(
            "", "APPLICATION_COMMAND_TOO_LARGE", f"Command exceeds maximum size ({_MOST_CHARACTERS})"
        )
    if not in_guild:
        command |= {
            "dm_permission": form.flag("dm_permission") is not False,
            "contexts": _choices(form, "contexts", (0, 1, 2)),
            "integration_types": _choices(form, "integration_types", (0, 1)) or [0],
        }
    return command | _localizations(form, name=32, description=100)
