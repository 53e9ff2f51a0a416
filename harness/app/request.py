"""From what a user asked, and what the project says, to what a run does."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from harness.app.options import RunOptions
from harness.app.selection import check_skips, chosen_matrices
from harness.config import resolve
from harness.config.project import Project
from harness.core.values import Platform
from harness.errors import InputError
from harness.extensions import extensions
from harness.judge.repeats import Sprt
from harness.proof.commit import parse_commit
from harness.recorder import DEFAULT_PATH
from harness.run.request import RunRequest
from harness.run.slash.cells import with_click, with_registration
from harness.sandbox.supervisor.command import BotCommand


def build_request(options: RunOptions, project: Project, resources: ExitStack) -> RunRequest:
    """`resources` gets what must stay open until the run has ended."""
    request = _with_selection(base_request(options, project), options)
    for extension in extensions("request"):
        request = extension.prepare(request, options, resources)
    check_skips(project, options.skip, request.matrices)
    return request


def base_request(options: RunOptions, project: Project) -> RunRequest:
    """With no checks yet, as a chat needs it."""
    return RunRequest(
        project,
        _platforms(options, project),
        skip=options.skip,
        notices=project.notices,
        variables={**project.vars, **options.variables},
        flags=options.target,
        sandbox=options.sandbox,
        bot=None if options.bot_cmd is None else BotCommand.parse(options.bot_cmd),
        switches=options.switches,
        isolation=project.isolation.with_flags(options.allow_host, options.no_isolate),
        one_bot=options.one_bot,
        spread=options.spread,
        model=options.model,
        model_port=options.model_port,
        timeout=options.timeout or project.timeout,
        settle=project.settle if options.settle is None else options.settle,
        jobs=options.jobs or project.jobs,
        repeat=options.repeat or 1,
        sprt=_sprt(options),
        shard=options.shard,
        fail_fast=options.fail_fast,
        per_check_thread=options.per_check_thread,
        keep_threads=options.keep_threads,
        click_record=options.click_record or project.click_record or project.root / DEFAULT_PATH,
        commit=None if options.commit is None else parse_commit(options.commit, project.root),
        proof_dir=options.proof_dir and options.proof_dir.absolute(),
    )


def _platforms(options: RunOptions, project: Project) -> tuple[Platform, ...]:
    # A target's flags say nothing of which platforms the sandbox's bot is for.
    flags = resolve.NO_FLAGS if options.sandbox else options.target
    if not (named := options.platforms or resolve.configured(project, flags)) and not options.sandbox:
        raise InputError(
            "no platform is configured",
            "Fill in [telegram] or [discord] in harness.toml (`harness init` writes one), or add --sandbox.",
        )
    return tuple(dict.fromkeys(named or Platform))


def _sprt(options: RunOptions) -> Sprt | None:
    rates = {name: getattr(options, f"sprt_{name}") for name in ("p0", "p1", "alpha", "beta")}
    given: dict[str, Any] = {
        k: v for k, v in (rates | {"max_tries": options.sprt_max}).items() if v is not None
    }
    if not options.sprt:
        if given:
            raise InputError("the --sprt-* options set the sequential test, which is off", "Add --sprt.")
        return None
    if options.repeat:
        raise InputError("--repeat and --sprt both decide the number of tries", "Cap --sprt with --sprt-max.")
    try:
        return Sprt(**given)
    except ValueError as error:
        raise InputError(f"--sprt: {error}") from None


def _with_selection(request: RunRequest, options: RunOptions) -> RunRequest:
    project, expected = request.project, options.expect_commands
    if options.selects or not (options.wait_slash_click or expected is not None):
        matrices = chosen_matrices(project, options.matrices, options.checks, request.variables)
        level = options.level or (None if options.selects or project.matrices else 1)
        request = replace(request, matrices=tuple(matrices), checks=options.checks, level=level)
    if expected is not None:
        in_guild = options.command_scope == "guild"
        request = with_registration(request, expected, in_guild=in_guild, upsert=options.register_commands)
    return with_click(request, options.slash_command) if options.wait_slash_click else request
