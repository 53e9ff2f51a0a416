"""For `harness init`: start the bot, greet it, and write starter checks from what it really answers."""

import re
from dataclasses import replace
from typing import Any

from harness.authoring.snapshots import Played, recorded_steps
from harness.config.scaffold import NewProject
from harness.core.actions import Action
from harness.core.model import ModelKind
from harness.core.reasons import Reason, Status
from harness.core.values import Platform
from harness.explore.exploration import for_exploring
from harness.explore.moves import Path
from harness.explore.plan import Plan
from harness.explore.platforms import platforms_of
from harness.explore.search import Budget, Search
from harness.explore.starting_points import own_matrices
from harness.explore.writing import check_text, matrix_text, name_of, setup_text
from harness.matrix.load import parse_matrix
from harness.run.execute import execute
from harness.run.request import Listener, RunRequest
from harness.sandbox.telegram.world import FIRST_NAME

_BUDGET = Budget(seconds=15.0)
_GREETINGS = ("start", "help")
_ONLY_READ = (*_GREETINGS, "ping", "about", "info", "status", "rules", "list")
"""Commands that change nothing in most bots, so that checks of them can follow one another."""
_MOST_CHECKS = 3
_LONGEST_PHRASE = 60
_BROKEN = (Reason.BOT_RAISED, Reason.BOT_EXITED, Reason.MESSAGE_REFUSED)


async def first_look(request: RunRequest, platforms: tuple[Platform, ...], listener: Listener) -> NewProject:
    """Raises `InputError` if the bot does not start. With no `platforms`, it is tried on both."""
    assert request.bot
    command = request.bot.text
    isolated = replace(request.isolation, enabled=True)
    request = for_exploring(replace(request, model=ModelKind.SCRIPTED, isolation=isolated))
    request = replace(request, matrices=own_matrices(request))
    project = NewProject(command, platforms or await platforms_of(request, listener))
    project.setup = setup_text(request.matrices)
    for platform in project.platforms:
        search = Search(request, Plan(platform, seed=0, only_openings=True), listener)
        await search.run(_BUDGET, lambda _: None)
        project.agent |= search.calls_a_model
        project.has_private_replies |= search.has_private_replies
        await _add_checks(project, search)
    return project


def _chosen(search: Search) -> list[Path]:
    """A greeting that breaks the bot is among them, since a gate that left it out would be no gate."""
    screens = search.plan.screens
    answered = [path for path, screen in screens.items() if screen.answered]
    own = [path for path in answered if not search.plan.is_usual_answer(path, screens[path])]
    broken = [p for fault, paths in search.sightings.paths.items() if fault.reason in _BROKEN for p in paths]

    def is_bare(path: Path, names: tuple[str, ...]) -> bool:
        return path.last.command[1:] in names and path.last.step.argument == path.last.command

    reads = sorted((p for p in own if is_bare(p, _ONLY_READ)), key=lambda p: _ONLY_READ.index(p.flow[1:]))
    different = list({screens[path].shape: path for path in reversed(reads)}.values())[::-1]
    commands = sorted(own, key=lambda path: (not path.flow, len(path.last.keys)))
    chosen = [path for path in broken if is_bare(path, _GREETINGS)] + different[:_MOST_CHECKS]
    return chosen or commands[:1] or answered[:1] or broken[:1]


def _steady_phrase(search: Search, path: Path) -> str:
    """The first words of the answer that hold no number, date, id or user's name."""
    screen = search.plan.screens.get(path)
    if screen is None or not screen.text.strip():
        return ""
    (step,) = recorded_steps([Played({}, [screen.text])])
    names = "|".join(map(re.escape, [FIRST_NAME, *search.user_names]))
    pieces = re.split(rf"\n|\S*[\d{{}}]\S*|{names}", step["expect"]["exactly"][0])
    phrase = next((piece for piece in pieces if len(re.findall(r"\w\w+", piece)) > 1), pieces[0])
    if len(phrase) > _LONGEST_PHRASE:
        phrase = phrase[:_LONGEST_PHRASE].rpartition(" ")[0]
    return phrase.strip(" \t,.;:!?-@") if re.search(r"\w", phrase) else ""


async def _add_checks(project: NewProject, search: Search) -> None:
    """Each is tried as a run would take it, since a phrase may vary, and a bot may ignore other bots."""
    paths = _chosen(search)
    if search.calls_a_model:
        paths = [path for path in paths if not path.flow][:1] or paths[:1]
    steps: dict[Path, dict[str, Any]] = {}
    for path in paths:
        phrase = "" if search.calls_a_model else _steady_phrase(search, path)
        table = {key: value for key, value in path.last.table.items() if key != "by"}
        steps[path] = table | {"expect": {"contains": phrase} if phrase else {"reply": True}}
    verdicts = await _tried(search, steps)
    is_typed = any(path.last.step.action is Action.SEND for path in paths)
    if search.platform is Platform.DISCORD and (Reason.NO_REPLY in verdicts.values() or not is_typed):
        project.needs_person = True
    for path, step in steps.items():
        if verdicts.get(path) in (Reason.WRONG_TEXT, Reason.ECHOED_PROMPT):
            step["expect"] = {"reply": True}
        name = name_of(path, project.checks) if path.flow else name_of(path, project.checks, "replies")
        project.checks[name] = check_text(name, search.platform, path, [step])


async def _tried(search: Search, steps: dict[Path, dict[str, Any]]) -> dict[Path, Reason | None]:
    if not steps:
        return {}
    checks = [check_text(f"n{n}", search.platform, path, [steps[path]]) for n, path in enumerate(steps)]
    matrix = parse_matrix(matrix_text("", "starter", checks, search.request.matrices), "starter.toml")
    timeout = 2 * search.patience.seconds + 1
    request = replace(search.request, platforms=(search.platform,), matrices=(matrix,), store=False)
    cells = (await execute(replace(request, timeout=timeout, settle=0.2, spread=True))).cells
    reasons = {cell.id.check: cell.reason for cell in cells if cell.status is Status.FAILED}
    return {path: reasons.get(f"n{n}") for n, path in enumerate(steps)}
