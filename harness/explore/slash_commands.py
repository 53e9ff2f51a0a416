"""The commands that a Discord bot has registered, and ways to run each that the app would allow."""

import re
from collections.abc import Iterator
from typing import Any

from harness.authoring.toml_writing import literal
from harness.core.values import Platform
from harness.explore.help_texts import examples
from harness.explore.inputs import fitting_value, odd_values
from harness.explore.moves import Kind, Move
from harness.sandbox.base import BotCall
from harness.sandbox.discord.commands import OptionType

Option = dict[str, Any]

_REGISTERS = re.compile(r"(?:PUT|POST|PATCH) /applications/.*commands")
_EPHEMERAL = 64
_LARGEST = 2**53
_MOST_CHOICES = 5
_NAMED = {
    OptionType.BOOLEAN: ("true", "false"),
    OptionType.USER: ("other", "me"),
    OptionType.MENTIONABLE: ("other", "crew"),
    OptionType.ROLE: ("crew", "everyone"),
    OptionType.CHANNEL: ("general",),
    OptionType.ATTACHMENT: ("abc",),
}
"""By the names that the sandbox's people, roles and channels have."""


class Registrations:
    """Listens to the bot's calls, since only they hold each option's type and range."""

    def __init__(self) -> None:
        self.options: dict[str, list[Option]] = {}
        """By the command's whole name, such as `/media status`."""
        self.has_private_replies = False

    def hear(self, call: BotCall) -> None:
        if call.call.startswith(("POST /interactions/", "POST /webhooks/")) and isinstance(call.sent, dict):
            body = call.sent.get("body") or call.sent
            flags = (body.get("data") or body).get("flags") or 0
            self.has_private_replies |= bool(int(flags) & _EPHEMERAL)
        if _REGISTERS.match(call.call):
            for command in call.sent if isinstance(call.sent, list) else [call.sent]:
                if isinstance(command, dict) and "name" in command:
                    self._add(f"/{command['name']}", command.get("options") or [])

    def _add(self, name: str, options: list[Option]) -> None:
        if options and options[0]["type"] <= OptionType.GROUP:
            for inner in options:
                self._add(f"{name} {inner['name']}", inner.get("options") or [])
        else:
            self.options[name] = options


def _usual(option: Option) -> str:
    if choices := option.get("choices"):
        return str(literal(choices[0]["name"]))
    if option["type"] in _NAMED:
        return _NAMED[option["type"]][0]
    if option["type"] != OptionType.STRING:
        return str(next((option[end] for end in ("min_value", "max_value") if option.get(end)), 2))
    suggested = examples(option.get("description") or "")
    text = suggested[0] if suggested else fitting_value(option["name"])
    return str(literal(text.ljust(option.get("min_length") or 0, "a")[: option.get("max_length")]))


def _others(option: Option) -> Iterator[tuple[Kind, str]]:
    if choices := option.get("choices"):
        yield from ((Kind.PLAIN, literal(choice["name"])) for choice in choices[1:_MOST_CHOICES])
    elif option["type"] in _NAMED:
        yield from ((Kind.PLAIN, value) for value in _NAMED[option["type"]][1:])
    elif option["type"] == OptionType.STRING:
        yield from odd_values(Platform.DISCORD, typed=False)
        yield from [(Kind.LONG, "x" * option["max_length"])] if option.get("max_length") else []
    else:
        least, most = option.get("min_value"), option.get("max_value")
        least, most = -_LARGEST if least is None else least, _LARGEST if most is None else most
        numbers = dict.fromkeys(n for n in (least, -1, 0, 1000, most) if least <= n <= most)
        yield from ((Kind.WRONG, str(number)) for number in numbers)


def ways_to_run(name: str, options: list[Option]) -> Iterator[Move]:
    """With the required options, with all, and then with each option in turn at its other values."""

    def run(kind: Kind, values: dict[str, str]) -> Move:
        typed = " ".join([name, *(f"{option}:{value}" for option, value in values.items())])
        return Move.of(kind, name, slash=typed)

    required = {option["name"]: _usual(option) for option in options if option.get("required")}
    yield run(Kind.PLAIN, required)
    yield run(Kind.PLAIN, {option["name"]: _usual(option) for option in options})
    for option in options:
        for kind, value in _others(option):
            yield run(kind, required | {option["name"]: value})
