"""A loaded matrix: checks that know their defaults, their source lines and their digest."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.core.actions import PASSIVE, Action, By, Reach, Trait
from harness.core.outages import Outage
from harness.core.people import OtherPlace
from harness.core.user_actions import FileKind
from harness.core.values import Platform
from harness.files.durations import parse_duration
from harness.files.toml import Document
from harness.matrix import templates
from harness.matrix.effects import OTHER_VARIABLES
from harness.matrix.model import EFFECTS, CheckTable, Expect, Step

DEFAULT_CONTROL = "ping {nonce}"
SETUP = "[[setup]]"
"""The name under which set-up steps run. No check can have it."""

DURATIONS = frozenset({"timeout", "settle", "wait", "outage", "silence", "first_within"})

Loc = tuple[str | int, ...]


def wants_answer(step: Step) -> bool:
    """Whether the step passes only if the bot does something. `never` alone would pass a dead bot."""
    if step.expect.silence is not None:
        return False
    if step.action in PASSIVE:
        return bool(step.expect.present)
    return bool(step.expect.given - EFFECTS) or step.action.has(Trait.ANSWERED)


def shows_life(step: Step) -> bool:
    """Whether a dead bot would fail the step."""
    expect = step.expect
    changes_member = expect.member and expect.member.needs_a_change
    return wants_answer(step) or bool(
        changes_member or expect.prompt or expect.elsewhere or expect.hook or step.http
    )


def _limited_keys(step: Step, platform: Platform) -> Iterator[tuple[str, Reach]]:
    member, on_discord = step.expect.member, platform is Platform.DISCORD
    if member and (member.role or member.no_role) and not on_discord:
        yield "role", Reach.NONE
    if step.http:
        yield "http", Reach.SANDBOX
    if step.times > 1 and on_discord:
        yield "times", Reach.SANDBOX
    for wanted in step.expect.elsewhere:
        if wanted.place in (OtherPlace.OWNER, OtherPlace.LOG):
            yield f'place = "{wanted.place}"', Reach.SANDBOX


def step_reach(step: Step, platform: Platform) -> Reach:
    """With the usual sender. Where only people may click, no second member or modal can be had live."""
    reach, people_click = [step.action.reach[platform]], Action.CLICK.reach[platform] is Reach.PERSON
    if step.expect.modal:
        reach.append(Reach.SANDBOX if Action.FILL.reach[platform] is not Reach.NONE else Reach.NONE)
    if platform is Platform.DISCORD and any(file.kind is FileKind.STICKER for file in step.attach):
        reach.append(Reach.NONE)
    if platform is Platform.TELEGRAM and step.fault is Outage.RECONNECT:
        reach.append(Reach.NONE)
    if people_click and step.actor is not By.SENDER:
        typed = step.action is Action.SEND and not (step.attach or step.reply)
        asked = step.actor is By.PERSON and (typed or step.action.has(Trait.INTERACTION))
        reach.append(Reach.PERSON if asked else Reach.SANDBOX)
    return max(reach, key=list(Reach).index)


def texts(value: Any, loc: Loc = ()) -> Iterator[tuple[Loc, str]]:
    """Every string in dumped tables, with where it stands."""
    if isinstance(value, str):
        yield loc, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from texts(inner, (*loc, key))
    elif isinstance(value, list | tuple):
        for index, inner in enumerate(value):
            yield from texts(inner, (*loc, index))


def _canonical(value: Any, key: str = "") -> Any:
    if isinstance(value, dict) and key not in ("arguments", "fill", "json_body"):
        return {name: _canonical(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_canonical(inner) for inner in value]
    return (
        parse_duration(value) if key in DURATIONS and isinstance(value, str) and "{" not in value else value
    )


@dataclass(frozen=True, eq=False)
class Check:
    matrix: str
    table: CheckTable
    """With the matrix's `[defaults]` merged in."""
    declared: Mapping[str, str]
    """The matrix's own `[vars]`."""
    variables: Mapping[str, str]
    """Those, overridden by the user's."""
    document: Document = field(repr=False)
    index: int
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The content of each `attach` path."""
    setup: tuple["Check", ...] = field(default=(), repr=False)
    """Its matrix's set-up: one part for each run of steps in one place."""

    @property
    def is_setup(self) -> bool:
        """`index` is then the place of its first step among all of the set-up's."""
        return self.name == SETUP

    @property
    def name(self) -> str:
        return self.table.name

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The written steps, and a control prompt if they could all pass with the bot dead."""
        written = self.table.step
        silent = [
            index
            for index, step in enumerate(written)
            if step.expect.silence is not None or step.action is Action.OUTAGE
        ]
        last = silent[-1] if silent else -1
        if self.is_setup or any(map(shows_life, written[last + 1 :])):
            return written
        control = self.table.control or DEFAULT_CONTROL
        return (*written, Step(send=control, lane=written[last].lane, expect=Expect(reply=True)))

    def is_control(self, step: int) -> bool:
        return step >= len(self.table.step)

    @property
    def names_lanes(self) -> bool:
        """The steps move between lanes, instead of running in all of them at once."""
        return any(step.lane for step in self.table.step)

    def reach(self, platform: Platform) -> Reach:
        """The narrowest of its steps."""
        reaches = [step_reach(step, platform) for step in self.table.step]
        reaches += [reach for _, reach in self.limited_keys(platform)]
        return max(reaches, key=list(Reach).index)

    def limited_keys(self, platform: Platform) -> list[tuple[str, Reach]]:
        """Its keys, other than actions, that work only in the sandbox or not at all on the platform."""
        keys = [found for step in self.table.step for found in _limited_keys(step, platform)]
        if profile := self.table.profile:
            lacks_roles = profile.roles and platform is Platform.TELEGRAM
            keys.append(("roles", Reach.NONE) if lacks_roles else ("profile", Reach.SANDBOX))
        if self.may_punish_other and platform is Platform.DISCORD:
            keys.append(("expect.member` or `{other}", Reach.SANDBOX))
        return keys

    @cached_property
    def may_punish_other(self) -> bool:
        """It points the bot at the other member, or expects something to become of them."""
        patterns = " ".join(pattern for step in self.table.step for pattern in step.expect.matches)
        own = {name for name in OTHER_VARIABLES if name in self.variables or f"<{name}>" in patterns}
        named = self.variables_used & (OTHER_VARIABLES - own)
        return bool(named) or any(step.expect.member for step in self.table.step)

    @property
    def involves_other(self) -> bool:
        return self.may_punish_other or any(step.actor is By.OTHER for step in self.table.step)

    def takes(self, action: Action) -> bool:
        return any(step.action is action for step in self.table.step)

    @property
    def hooks(self) -> set[str]:
        named = (name for step in self.table.step for name in (step.hook, step.expect.hook))
        return {name for name in named if name} | set(self.table.cleanup)

    @property
    def has_outage(self) -> bool:
        return any(step.action is Action.OUTAGE for step in self.table.step)

    @cached_property
    def _meaning(self) -> dict[str, Any]:
        return self.table.model_dump(mode="json", exclude_defaults=True, exclude={"description"})

    @cached_property
    def variables_used(self) -> frozenset[str]:
        return frozenset(name for _, text in texts(self._meaning) for name in templates.names(text))

    @cached_property
    def digest(self) -> str:
        """Changes with what the check asks and expects; not with comments, layout or `--var`.

        Keys at their defaults are left out, so a release that adds a key keeps every digest.
        """
        whole: dict[str, Any] = {
            "check": _canonical(self._meaning),
            "vars": {name: value for name, value in self.declared.items() if name in self.variables_used},
            "files": {path: hashlib.sha256(data).hexdigest() for path, data in self.files.items()},
        }
        if self.setup:
            whole["setup"] = [part.digest for part in self.setup]
        return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()

    def loc(self, step: int, *keys: str | int) -> Loc:
        written = min(step, len(self.table.step) - 1)
        if self.is_setup:
            return ("setup", self.index + written, *keys)
        return ("check", self.index, "step", written, *keys)


@dataclass(frozen=True, eq=False)
class Matrix:
    name: str
    description: str
    checks: tuple[Check, ...]
    origin: str
    """What to give `--matrix` to load it again."""
    text: str = field(repr=False)

    @property
    def setup(self) -> tuple[Check, ...]:
        return self.checks[0].setup
