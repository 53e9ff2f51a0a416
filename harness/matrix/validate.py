"""Rules that span a whole check, each reported at its line."""

import re
from collections.abc import Iterable

from harness.core.actions import Action, Reach, Trait
from harness.core.model import OF_THE_CALL
from harness.core.user_actions import FileKind
from harness.core.values import Place, Platform
from harness.errors import InputError
from harness.files import validation
from harness.files.durations import parse_duration
from harness.files.patterns import compile_pattern
from harness.matrix import templates
from harness.matrix.checks import DURATIONS, Check, Loc, texts
from harness.matrix.effects import OTHER_VARIABLES
from harness.matrix.model import Step
from harness.matrix.snapshots import captured_names

_IN_ALBUMS = {FileKind.PHOTO, FileKind.VIDEO}
_POSTS = (Action.SEND, Action.SLASH, Action.FORWARD, Action.LOCATION, Action.CONTACT)
_PLATFORM_HOST = re.compile(
    r"\w+://(?:[\w.-]+\.)?(?:telegram\.org|discord(?:app)?\.(?:com|gg|net))(?:[:/]|$)"
)


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or nothing."""
    close = validation.nearest(word, sorted(choices))
    return f"Did you mean `{close}`? " if close else ""


def _captures(check: Check, loc: Loc, pattern: str) -> set[str]:
    filled = templates.fill_pattern(pattern, dict.fromkeys(templates.names(pattern, pattern=True), "x"))
    try:
        captures = set(compile_pattern(filled))
    except ValueError as error:
        raise check.document.error(loc, str(error)) from None
    if "nonce" in captures:
        raise check.document.error(loc, "a capture cannot be named `nonce`", "Give it another name.")
    return captures


def _check_text(check: Check, loc: Loc, text: str, known: set[str] | None) -> None:
    used = templates.names(text, pattern="matches" in loc)
    counter = {"n"} if loc[-2:] == ("sequence", "each") else set()
    for name in used:
        if known is not None and name not in known | counter:
            fix = f"Set it under [vars] or with `--var {name}=VALUE`, or write {{{{{name}}}}} for that text."
            raise check.document.error(loc, f"unknown variable `{{{name}}}`", nearest(name, known) + fix)
    if counter and "n" not in used:
        raise check.document.error(loc, "`each` has no `{n}`", "Put `{n}` where the number goes.")
    if {"matches", "with", "fill", "json"} & set(loc) or not set(used) <= check.variables.keys():
        return
    filled = templates.fill(text, check.variables)
    if used and not filled.strip() and loc[-1] != "text":
        raise check.document.error(loc, f"`{text}` is empty once filled in", "Give the variable a value.")
    if loc[-1] == "sha256" and not re.fullmatch(r"[0-9a-fA-F]{64}", filled):
        raise check.document.error(loc, "a SHA-256 digest has 64 hex digits")
    if loc[-1] in (*DURATIONS, "after"):
        try:
            seconds = parse_duration(filled)
        except ValueError as error:
            raise check.document.error(loc, str(error)) from None
        if not seconds and loc[-1] in ("silence", "timeout", "first_within"):
            raise check.document.error(loc, f"`{loc[-1]}` cannot be zero", "Write a time such as 5s.")


def _step_problem(check: Check, index: int, step: Step) -> tuple[Loc, str] | None:
    keys, lanes = step.expect.given, check.table.lanes
    if "silence" in keys and (others := step.expect.present - {"reaction"}):
        return ("expect", "silence"), f"`silence` cannot be combined with `{min(others)}`"
    if index == 0 and (step.action.has(Trait.ON_ANSWER | Trait.ON_PROMPT) or step.reply):
        key = "reply" if step.reply else str(step.action)
        return (key,), f"`{key}` acts on an earlier message, so it cannot be in the first step"
    if step.action.has(Trait.ON_PROMPT) and not (
        senders := [earlier.actor for earlier in check.table.step[:index] if earlier.action is Action.SEND]
    ):
        return (str(step.action),), f"`{step.action}` changes a prompt, and no earlier step sends one"
    if step.action.has(Trait.ON_PROMPT) and senders[-1] is not step.actor:
        return (str(step.action),), f'only its author can change a prompt; write `by = "{senders[-1]}"`'
    if all(step.action.reach[platform] is Reach.NONE for platform in check.table.platforms):
        return (str(step.action),), f"there is no `{step.action}` on {' or '.join(check.table.platforms)}"
    if step.action.has(Trait.MEMBERSHIP) and Place.DM in check.table.where:
        return (str(step.action),), f'nobody can {step.action} a DM; write `where = "group"`'
    kinds = {file.kind for file in step.attach} - {FileKind.DOCUMENT}
    if (
        kinds
        and len(step.attach) > 1
        and ({file.kind for file in step.attach} - _IN_ALBUMS or len(step.attach) > 10)
    ):
        return (
            "attach",
        ), "an album is up to 10 photos or videos; send the other files in steps of their own"
    if FileKind.STICKER in kinds and step.send:
        return ("attach",), "a sticker has no caption; send the text in a step of its own"
    if index > 0 and step.action is Action.RECALL:
        return ("recall",), "`recall` can only be the first step"
    if step.action is Action.RECALL and lanes != 1:
        return ("recall",), "`recall` needs a check with one lane"
    if step.lane and (lanes == "all" or step.lane > lanes):
        return ("lane",), f"this step uses lane {step.lane}, so the check needs `lanes = {step.lane}` or more"
    if step.overlap and index == len(check.table.step) - 1:
        return ("overlap",), "`overlap` on the last step would leave the rest of the answer unjudged"
    return None


def _effect_problem(check: Check, index: int, step: Step) -> tuple[Loc, str] | None:
    expect, table = step.expect, check.table
    if check.is_setup and (step.action in (Action.RECALL, Action.MIGRATE) or step.lane):
        key = "lane" if step.lane else str(step.action)
        return (key,), f"`{key}` cannot be a part of the set-up"
    if step.action is Action.MIGRATE and set(table.where) - {Place.GROUP, Place.ANY}:
        return ("migrate",), 'only a group can migrate; write `where = "group"`'
    has_roles = expect.member and (expect.member.role or expect.member.no_role)
    if has_roles and Platform.DISCORD not in table.platforms:
        return ("expect", "member"), "Telegram has no roles"
    if expect.hook in ("restart", "stop", "start"):
        return ("expect", "hook"), f"the hook `{expect.hook}` asserts nothing; run it as a step of its own"
    if expect.prompt and (step.action.has(Trait.MEMBERSHIP) or step.action is Action.DELETE):
        return ("expect", "prompt"), f"`{step.action}` leaves no prompt for the bot to delete or pin"
    if expect.prompt and not any(earlier.action in _POSTS for earlier in table.step[: index + 1]):
        return ("expect", "prompt"), "no step so far sends a prompt"
    for wanted in expect.elsewhere:
        if wanted.place.value in table.where:
            return ("expect", "elsewhere"), f"the check runs in the {wanted.place}, so that is not elsewhere"
    if step.http and table.lanes != 1 and not check.names_lanes:
        return ("http",), "`http` cannot tell the calls of several lanes apart; use one lane"
    if expect.elsewhere and table.lanes != 1:
        return ("expect", "elsewhere"), "`elsewhere` needs a check with one lane"
    for number, entry in enumerate(step.http):
        if _PLATFORM_HOST.match(entry.url):
            return ("http", number, "url"), "the sandbox itself answers for Telegram and Discord"
    return None


def _check_problem(check: Check, *, unfinished: bool) -> tuple[Loc, str] | None:
    table = check.table
    expects = any(step.expect.given or step.http or step.action.has(Trait.COMMAND) for step in table.step)
    if not expects and not check.is_setup:
        return (), f"the check `{check.name}` expects nothing, so any bot would pass; add an `expect`"
    for key in ("where", "platforms"):
        if not getattr(table, key):
            return (key,), f"`{key}` is empty, so the check would never run"
    if table.profile and not check.involves_other and not unfinished:
        return (
            "profile",
        ), '`profile` says who the other member is, but no step has `by = "other"` or `{other}`'
    if table.profile and table.profile.roles and Platform.DISCORD not in table.platforms:
        return ("profile", "roles"), "Telegram has no roles"
    if table.new_thread and not set(table.where) <= {Place.THREAD, Place.ANY}:
        return ("new_thread",), '`new_thread` needs `where = "thread"`'
    return None


def validate(check: Check, *, allow_unset: bool = False, unfinished: bool = False) -> None:
    """Raises `InputError` for the first problem. An `unfinished` check may yet gain steps."""
    here: Loc = ("setup" if check.is_setup else "check", check.index)
    if problem := _check_problem(check, unfinished=unfinished):
        raise _error(check, here, problem)
    known: set[str] | None = None if allow_unset else {"nonce", *OTHER_VARIABLES, *check.variables}
    for loc, text in texts(check.table.model_dump(include={"timeout", "settle", "never", "control"})):
        written = loc[0] in check.table.model_fields_set
        _check_text(check, (*here, *loc) if written else ("defaults", *loc), text, known)
    for key in ("notices", "expected_errors"):
        written = key in check.table.model_fields_set
        for pattern in getattr(check.table, key):
            _captures(check, (*here, key) if written else ("defaults", key), pattern)
    for index, step in enumerate(check.table.step):
        if problem := _step_problem(check, index, step) or _effect_problem(check, index, step):
            raise _error(check, check.loc(index), problem)
        if step.hook:
            known = None  # Its output may set any name.
        elif step.action is Action.RECALL and known is not None:
            known |= set(templates.names(step.argument))
        for loc, text in texts(step.model_dump(exclude_defaults=True, by_alias=True, exclude={"hook"})):
            own = (
                {*OF_THE_CALL, *(["sequence"] if step.expect.sequence else [])}
                if loc[0] == "model"
                else set()
            )
            _check_text(check, check.loc(index, *loc), text, None if known is None else known | own)
        elsewhere = (pattern for wanted in step.expect.elsewhere for pattern in wanted.matches)
        for pattern in (*step.expect.matches, *elsewhere):
            captures = _captures(check, check.loc(index, "expect", "matches"), pattern)
            known = None if known is None else known | captures
        known = None if known is None else known | captured_names(step.expect.exactly)


def _error(check: Check, within: Loc, problem: tuple[Loc, str]) -> InputError:
    return check.document.error((*within, *problem[0]), problem[1])
