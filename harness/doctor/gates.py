"""What each gate needs. The built-in gates are the table at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from harness.config.gates import DEFAULT_MAX_AGE, BuiltIn, GateSpec
from harness.core.values import Platform
from harness.extensions import extensions

EXTENSIONS = extensions("gates")
NEVER_EVIDENCE: tuple[str, ...] = tuple(extension.NEVER_EVIDENCE for extension in EXTENSIONS)


@dataclass(frozen=True, slots=True)
class Selector:
    pattern: str
    matrices: tuple[str, ...] = ()
    """Empty: any."""

    def takes(self, matrix: str, cell: str) -> bool:
        return (
            (not self.matrices or matrix in self.matrices)
            and fnmatchcase(cell, self.pattern)
            and not cell.endswith(NEVER_EVIDENCE)
        )

    @property
    def platforms(self) -> tuple[Platform, ...]:
        return tuple(platform for platform in Platform if fnmatchcase(platform, self.pattern.split("/")[0]))


@dataclass(frozen=True, slots=True)
class Need:
    options: tuple[Selector, ...]
    """Ways to show the same thing. One is enough, unless another shows the opposite."""
    partial: tuple[Selector, ...] = ()
    """Checks that can shut the gate, but cannot open it."""
    not_enough: str = ""
    """What to say when only those have passed."""
    flags: str = ""
    """The run options that give the evidence. Empty: worked out from the first option."""
    every: bool = False
    """Each cell that it matches is wanted, so one that was skipped is missed."""


@dataclass(frozen=True, slots=True)
class Gate:
    id: str
    needs: tuple[Need, ...]
    max_age: float = DEFAULT_MAX_AGE
    skips: bool = False
    min_pass_rate: float | None = None
    allow_flaky: bool = False
    allow_scripted_model: bool = False
    allow_test_server: bool = False
    allow_unsigned: bool = False
    unsigned_dir: str | None = None
    claims: tuple[str, ...] = ()
    """Patterns for checks in `unsigned_dir`."""

    @property
    def platforms(self) -> set[Platform]:
        return {platform for need in self.needs for platform in need.options[0].platforms}


def gates_of(specs: Sequence[GateSpec]) -> list[Gate]:
    if not specs:
        return [Gate(id.value, _built_in(id), skips=True) for id in _BUILT_IN]
    return [_written(spec) for spec in specs]


def _written(spec: GateSpec) -> Gate:
    matrices = (spec.matrix,) if spec.matrix else ()
    needs = tuple(
        Need((Selector(pattern, matrices),), every=True) for pattern in spec.requires if "/" in pattern
    )
    if not spec.requires:
        needs = tuple(_only(need, spec.matrix) for need in _built_in(BuiltIn(spec.id)))
    return Gate(
        spec.id,
        needs,
        max_age=spec.max_age,
        min_pass_rate=spec.min_pass_rate,
        allow_flaky=spec.allow_flaky,
        allow_scripted_model=spec.allow_scripted_model,
        allow_test_server=spec.allow_test_server,
        allow_unsigned=spec.allow_unsigned,
        unsigned_dir=spec.unsigned_dir,
        claims=tuple(pattern for pattern in spec.requires if "/" not in pattern),
    )


def _only(need: Need, matrix: str | None) -> Need:
    if matrix is None:
        return need
    options = [option for option in need.options if matrix in option.matrices] or need.options
    return Need(tuple(Selector(o.pattern, (matrix,)) for o in options), need.partial, need.not_enough)


def _built_in(id: BuiltIn) -> tuple[Need, ...]:
    """An extension's checks are more ways to meet the need of their platform."""

    def added(table: str, need: Need) -> tuple[Selector, ...]:
        theirs = (s for e in EXTENSIONS for s in _of(e.MATRIX, *getattr(e, table).get(id, ())))
        return tuple(selector for selector in theirs if selector.platforms == need.options[0].platforms)

    return tuple(
        replace(
            need,
            options=need.options + added("OPENS", need),
            partial=need.partial + added("ONLY_SHUTS", need),
        )
        for need in _BUILT_IN[id]
    )


def _of(matrix: str, *patterns: str) -> tuple[Selector, ...]:
    return tuple(Selector(pattern, (matrix,)) for pattern in patterns)


def _reconnect(platform: Platform) -> Need:
    return Need(
        _of("restart", f"{platform}/*/restart", f"{platform}/*/restart_verify"),
        partial=_of("restart", f"{platform}/*/restart_seed"),
        not_enough="only the seed has passed; restart the bot, then run the verify phase",
    )


def _media(platform: Platform) -> Need:
    checks = ("generated_image", "generated_audio", "media_directive")
    return Need(_of("agent", *(f"{platform}/*/{check}" for check in checks)))


_BUILT_IN: dict[BuiltIn, tuple[Need, ...]] = {
    BuiltIn.TELEGRAM_ROUND_TRIP: (Need(_of("agent", "telegram/*/round_trip")),),
    BuiltIn.TELEGRAM_RECONNECT: (_reconnect(Platform.TELEGRAM),),
    # A DM has a gate of its own, because a second bot cannot send one.
    BuiltIn.DISCORD_ROUND_TRIP: (Need(_of("agent", "discord/[!d]*/round_trip")),),
    BuiltIn.DISCORD_DM: (
        Need(
            _of("agent", "discord/dm/round_trip"), flags="--matrix agent --check round_trip --sender person"
        ),
    ),
    BuiltIn.DISCORD_FREE_RESPONSE: (
        Need(
            # In a DM every message is addressed to the bot, so an answer there shows nothing.
            _of("agent", "discord/[gt]*/free_response"),
            not_enough="only the intent was checked; no unmentioned prompt was answered",
        ),
    ),
    BuiltIn.DISCORD_RECONNECT: (_reconnect(Platform.DISCORD),),
    BuiltIn.DISCORD_SLASH_REGISTRATION: (
        Need(
            _of("slash", "discord/*/slash_registration"),
            partial=_of("slash", "discord/*/slash_registration_one"),
            not_enough="only single commands were checked, not the whole expected set",
            flags="--expect-commands commands.json",
        ),
    ),
    BuiltIn.DISCORD_SLASH_CLICK: (Need(_of("slash", "discord/*/slash_click"), flags="--wait-slash-click"),),
    BuiltIn.MEDIA_DELIVERY: (_media(Platform.TELEGRAM), _media(Platform.DISCORD)),
}
