"""What `harness explore` prints: its progress, its findings and its coverage."""

import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.cli.progress import say
from harness.core.values import Place
from harness.explore.coverage import Reached
from harness.explore.exploration import Exploration
from harness.explore.findings import Finding
from harness.explore.search import Search
from harness.explore.writing import shown_step
from harness.report.terminal import as_text

_PLAIN_EVERY = 10.0
_SHOWN = 300
_PLACES = {Place.DM: "a DM", Place.GROUP: "a group", Place.THREAD: "a thread"}


def _standing(search: Search, seconds: float) -> str:
    commands, buttons = search.plan.coverage.commands, search.plan.coverage.buttons
    return (
        f"{search.platform.title()}, {seconds:.0f} s: {search.steps:,} steps, "
        f"{len(commands.tried)}/{len(commands.seen)} commands, "
        f"{len(buttons.tried)}/{len(buttons.seen)} buttons, {search.sightings.count} to confirm"
    )


class _Progress:
    def __init__(self, status: Any = None) -> None:
        self._status = status
        self._shown: tuple[Search | None, float] = (None, 0.0)

    def exploring(self, search: Search, seconds: float) -> None:
        is_due = self._shown[0] is not search or seconds >= self._shown[1] + _PLAIN_EVERY
        if self._status or is_due:
            self._shown = (search, seconds)
            self.doing(_standing(search, seconds))

    def doing(self, what: str) -> None:
        if self._status:
            self._status.update(what)
        else:
            say(what, err=True)


@contextmanager
def exploring_progress() -> Iterator[_Progress]:
    if not sys.stderr.isatty():
        yield _Progress()
        return
    from rich.console import Console  # Slow to import.

    with Console(stderr=True).status("") as status:
        yield _Progress(status)


def _brief(text: str) -> str:
    text = " ".join(text.split())
    return as_text(text[:_SHOWN] + "…" * (len(text) > _SHOWN))


def _relative(origin: str) -> str:
    """From the project's folder, or for a bot that is installed, from its package."""
    return re.sub(r".*/(?:site-packages|node_modules)/", "", origin).removeprefix(f"{Path.cwd()}/")


def _lines_of(finding: Finding) -> Iterator[str]:
    who = ", as a member with no rights or username" if finding.path.stranger else ""
    doubt = "" if finding.cell else " (not yet confirmed)"
    where = f"on {finding.platform.title()}, in {_PLACES[finding.path.place]}{who}"
    yield f"\n✗ {finding.name}: {finding.reason} {where}{doubt}"
    for number, move in enumerate(finding.path.moves, 1):
        yield f"    {number}. {_brief(shown_step(move.table))}"
    yield f"  {_brief(finding.summary)}"
    for word, origin in (("at", finding.fault.origin), *(("also at", other) for other in finding.also_at)):
        if origin:
            yield f"  {word} {as_text(_relative(origin))}"


def _coverage(kind: str, reached: Reached) -> str:
    missed = f"; never reached: {_brief(', '.join(reached.never_reached))}" if reached.never_reached else ""
    return f"  {kind}: {len(reached.tried)} of {len(reached.seen)} tried{missed}"


def _set_apart(done: Exploration) -> Iterator[str]:
    if done.gaps:
        yield "\nNot the bot's fault, and not counted. Whatever lies behind these was not explored:"
        yield from (f"  {_brief(gap)}" for gap in done.gaps)
        yield from (
            f"  after {each.path.flow or 'a message'}: {_brief(each.summary)}" for each in done.from_gaps
        )
    if done.unrepeated:
        yield "\nSeen while exploring, but no steps were found that repeat it on a fresh bot:"
        yield from (f"  {_brief(each)}" for each in done.unrepeated)
    for platform in done.silent:
        yield f"\nThe bot answered nothing on {platform.title()}, so nothing was explored."
        yield "If it serves only some users, add $HARNESS_USER_IDS to its allow-list."
        yield "If it must first be set up in the chat, add [[setup]] steps to a matrix of the project."


def _run_command(done: Exploration, path: Path, typed: Mapping[str, Any]) -> str:
    words = ["harness", "run", "--sandbox", "--matrix", str(path)]
    if done.request.bot and (typed["bot_cmd"] or not done.request.project.bot_cmd):
        words += ["--bot-cmd", done.request.bot.text]
    words += ["--model", typed["model"]] if typed["model"] else []
    words += [word for host in typed["allow_host"] for word in ("--allow-host", host)]
    has_private_replies = any(search.has_private_replies for search in done.searches)
    switches = done.request.switches if has_private_replies else typed["switches"]
    words += [w for name in switches if name not in done.request.project.switches for w in ("--switch", name)]
    return as_text(shlex.join(words))


def show_exploration(
    done: Exploration, output: Path, record: Path | None, typed: Mapping[str, Any], *, as_json: bool
) -> None:
    """The bot's own words go to stderr, as those of a failed check do."""
    for line in (*(line for each in done.found for line in _lines_of(each)), *_set_apart(done)):
        say(line, err=True)
    for search in done.searches:
        say(f"\n{search.platform.title()}: {search.steps:,} steps", err=True)
        say(_coverage("commands", search.plan.coverage.commands), err=True)
        say(_coverage("buttons", search.plan.coverage.buttons), err=True)
    count = len(done.found)
    tally = f"{count} fault{'s' * (count != 1)}" if count else "no fault confirmed"
    stopped = ", interrupted" if done.interrupted else ""
    say(f"\n{done.status.upper()}: {tally} (--seed {done.seed}{stopped})", err=as_json)
    if done.found:
        say(f"Each is a check in {output}, which fails until the bot is fixed:", err=as_json)
        say(f"  {_run_command(done, output, typed)}", err=as_json)
    if (done.found or done.recorded) and any(search.has_private_replies for search in done.searches):
        say("With `--switch show-ephemeral` a run can read the bot's ephemeral replies.", err=as_json)
    if record and done.recorded:
        left_out = f" {done.unsteady} more did not give the same answers twice." if done.unsteady else ""
        say(f"{len(done.recorded)} regression check(s) are in {record}.{left_out}", err=as_json)
        say(f"  {_run_command(done, record, typed)}", err=as_json)
    elif record:
        say(f"Nothing was recorded, so {record} was not written.", err=as_json)


def as_json_object(done: Exploration) -> dict[str, object]:
    def described(finding: Finding) -> dict[str, object]:
        return {
            "platform": finding.platform,
            "reason": finding.reason,
            "check": finding.name,
            "place": finding.path.place,
            "steps": finding.path.tables,
            "error": finding.summary,
            "at": _relative(finding.fault.origin) or None,
            "confirmed": finding.is_confirmed,
        }

    return {
        "version": 1,
        "status": done.status,
        "seed": done.seed,
        "steps": sum(search.steps for search in done.searches),
        "coverage": {search.platform: search.plan.coverage.as_json() for search in done.searches},
        "found": list(map(described, done.found)),
        "gaps": done.gaps,
        "unrepeated": done.unrepeated,
    }
