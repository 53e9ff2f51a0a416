"""From Lemon's flags to a run: which checks, in which topics, with which hooks."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from harness.config import resolve
from harness.core.reasons import Reason
from harness.core.values import GENERAL_TOPIC, Place, Platform, SenderKind
from harness.errors import InputError
from harness.lemon import control_plane, sandboxed, selection
from harness.lemon.demo import state
from harness.lemon.selection import MATRIX, SEEDS, Options, key
from harness.lemon.workdir import Workdir
from harness.matrix.checks import Check
from harness.matrix.load import load_matrix
from harness.run.execute import selected_cells
from harness.run.hooks import sandbox_hook
from harness.run.request import CheckOptions, Hook, HookCall, RunRequest
from harness.run.slash.cells import widened

_REPEAT_WINDOW = 30.0
_SANDBOX_TOPICS = (35, 16456)
_NEEDED_HOOKS = {
    selection.CHECKPOINT: ("lemon_checkpoint_create",),
    selection.FREE_RESPONSE: ("lemon_trigger_all", "lemon_trigger_clear"),
}
_OPTIONS = {
    selection.FREE_RESPONSE: CheckOptions(
        reasons={Reason.NO_REPLY: Reason.DISCORD_NO_REPLY_FOR_UNMENTIONED_MESSAGE}
    )
}


def checks_by_own_flag(platform: Platform, options: Options) -> list[str]:
    table = selection.TELEGRAM if platform is Platform.TELEGRAM else selection.DISCORD
    return [name for selector in table if selector.chosen(options) for name in selector.checks]


def flagged_checks(platform: Platform, options: Options, *, by_default: bool) -> list[str]:
    """`by_default`: Lemon's script would run now even with no flag."""
    names = checks_by_own_flag(platform, options)
    if platform is Platform.TELEGRAM and (names or by_default):
        skipped = skipped_checks(options)
        names[:0] = [n for n in (selection.TELEGRAM_DM, selection.TOPIC_ROUND_TRIP) if n not in skipped]
        if not names:
            raise InputError(
                "--skip-dm and --skip-topic leave nothing to run", "Add a check, such as --topic-markdown."
            )
    return names


def skipped_checks(options: Options) -> list[str]:
    flags = {selection.TELEGRAM_DM: "skip_dm", selection.TOPIC_ROUND_TRIP: "skip_topic"}
    return [name for name, flag in flags.items() if options.get(flag)]


def selected_names(request: RunRequest, platform: Platform) -> list[str]:
    """The checks of Lemon's matrix that the request would run on the platform."""
    cells = selected_cells(request) if any(matrix.origin == MATRIX for matrix in request.matrices) else []
    return [cell.id.check for cell in cells if (cell.id.matrix, cell.id.platform) == (MATRIX, platform)]


def with_checks(
    request: RunRequest, platform: Platform, names: Sequence[str], flagged: Sequence[str], options: Options
) -> RunRequest:
    """Make `names`, in that order, the platform's share of Lemon's matrix."""
    names, flagged = list(names), list(flagged)
    variables = {**_variables(request, options), **request.variables}
    if sandboxed.is_fresh(request):
        # Its chats are empty, so a seed from another run cannot be there.
        variables.pop("restart_nonce", None)
        seeds = [seed for verify, seed in SEEDS.items() if verify in names and seed not in names]
        names, flagged = names + seeds, flagged + seeds
    elif (
        not request.sandbox
        and "restart_nonce" not in variables
        and any({v, s} <= set(names) for v, s in SEEDS.items())
    ):
        raise InputError(
            "the seed and its verification are selected together, so no restart comes between them",
            "Run the seed, restart Lemon, and then run the verification.",
        )
    matrix = load_matrix(MATRIX, variables)
    by_name = {check.name: check for check in matrix.checks}
    earlier = next((m for m in request.matrices if m.origin == MATRIX), None)
    kept = [c for c in (earlier.checks if earlier else ()) if platform not in c.table.platforms]
    checks = [_placed(by_name[name], request) for name in names]
    others = tuple(m for m in request.matrices if m is not earlier)
    return replace(
        widened(request) if flagged else request,
        matrices=(*others, replace(matrix, checks=(*kept, *checks))),
        checks=(*request.checks, *flagged),
        variables=variables,
        required=request.required.union(checks_by_own_flag(platform, options)),
    )


def _variables(request: RunRequest, options: Options) -> dict[str, str]:
    variables = dict(sandboxed.SHORT_WAITS) if request.sandbox else {}
    if request.timeout and request.timeout < _REPEAT_WINDOW:
        variables.setdefault("repeat_window", f"{request.timeout:.3f}")
    typed = {
        "restart_nonce": options.get("restart_nonce"),
        "account_id": options.get("account_id") or "default",
    }
    return variables | {name: value.strip() for name, value in typed.items() if value}


def _placed(check: Check, request: RunRequest) -> Check:
    """A restart's two phases stay in the channel, where the second can find the first."""
    if not request.per_check_thread or check.table.where != (Place.GROUP,) or check.table.opt_in:
        return check
    moved = replace(check, table=check.table.model_copy(update={"where": (Place.THREAD,)}))
    # It asks and expects the same, so the doctor must not take it for an edited check.
    vars(moved)["digest"] = check.digest
    return moved


def with_topics(request: RunRequest, options: Options) -> RunRequest:
    target = resolve.target(request.project, Platform.TELEGRAM, request.flags)
    pins: dict[str, CheckOptions] = {}
    for selector in selection.TELEGRAM:
        flag = str(selector.topic_flag)
        topics = tuple(dict.fromkeys(options.get(key(flag)) or ()))
        if GENERAL_TOPIC in topics:
            raise InputError(f"{flag} 1 is General, which is the group itself", "Name another topic.")
        wanted = 2 if selection.ISOLATION in selector.checks else 1
        if wanted == 1:
            topics = topics[-1:]
        elif request.sandbox and not topics and len(request.flags.topics) == 1:
            topics = _SANDBOX_TOPICS
        # A skip would let the run pass without a check that was asked for.
        if selector.chosen(options) and (topics or not request.sandbox):
            if len(topics or target.topics) < wanted:
                needs = "two topics" if wanted == 2 else "a topic"
                raise InputError(f"{selector.flag} needs {needs}", f"Name each with {flag} or --topic-id.")
            if not (request.sandbox or target.group):
                raise InputError(f"{selector.flag} needs the group that has its topic", "Add --group.")
        pins |= {
            name: replace(request.options.get(name, CheckOptions()), threads=topics)
            for name in selector.checks
            if topics
        }
    return replace(request, options={**request.options, **pins})


def with_hooks(
    request: RunRequest, platform: Platform, flagged: Sequence[str], options: Options, resources: ExitStack
) -> RunRequest:
    # The sandbox starts a bot in the project's folder.
    folder = Path(options.get("workdir") or (request.project.root if request.sandbox else "."))
    hooks: dict[str, Hook] = {"lemon_checkpoint_delete": sandboxed.do_nothing}
    if request.sandbox and selection.FREE_RESPONSE in flagged:
        # The bot under test may well answer everything; if it does not, the check fails.
        hooks |= dict.fromkeys(_NEEDED_HOOKS[selection.FREE_RESPONSE], sandboxed.do_nothing)
    hooks = {name: hook for name, hook in hooks.items() if name not in request.project.hooks}
    hooks |= Workdir(folder).hooks
    demo = None
    if sandboxed.runs_demo_bot(request):
        sandboxed.tell_demo_bot(resources, state.WORKDIR, folder.absolute())
        demo = sandboxed.DemoLemon(resources)
        hooks |= demo.hooks
    request = replace(request, hooks={**request.hooks, **hooks}, options={**_OPTIONS, **request.options})
    for name in flagged:
        for hook in missing_hooks(request, name):
            raise InputError(
                f"{name} needs the hook `{hook}`, which does what Lemon's script did by running Elixir",
                "Add it under [hooks] in harness.toml; docs/lemon.md has one to copy.",
            )
    # In the sandbox, nobody else restarts the bot between a seed and its verification.
    names = selected_names(request, platform) if request.sandbox else []
    verified = {verify: CheckOptions(after_restart=True) for verify, seed in SEEDS.items() if seed in names}
    earlier = request.before_each
    reset = _session_reset(request, options, demo) if options.get("reset_session_between_checks") else None

    async def before_each(call: HookCall) -> None:
        for hook in filter(None, (earlier, reset)):
            await hook(call)
        if call.cell.matrix == MATRIX and call.cell.check in verified and call.context.sandbox:
            await sandbox_hook(call.context.sandbox, "restart")(call)

    return replace(request, before_each=before_each, options={**request.options, **verified})


def missing_hooks(request: RunRequest, check: str) -> list[str]:
    return [
        hook for hook in _NEEDED_HOOKS.get(check, ()) if hook not in {*request.hooks, *request.project.hooks}
    ]


def _session_reset(request: RunRequest, options: Options, demo: sandboxed.DemoLemon | None) -> Hook:
    named = options.get("control_plane_ws_url") or os.environ.get("LEMON_CONTROL_PLANE_WS_URL")
    url = control_plane.checked_url(named or control_plane.DEFAULT_URL)
    target = resolve.target(request.project, Platform.DISCORD, request.flags)
    by_person = resolve.sender(request.project, Platform.DISCORD, request.flags) is SenderKind.PERSON
    if by_person and not target.person and set(request.checks) - {selection.DISCORD_DM}:
        raise InputError(
            "--reset-session-between-checks needs the sender's id, which is part of the session's key",
            "Add --sender-bot-token-index, or name the person who sends with --person.",
        )

    async def reset(call: HookCall) -> None:
        agent, account = (options.get(name) or "default" for name in ("agent_id", "account_id"))
        session = control_plane.session_key(
            agent, account, call.lane, call.connection.sender_id or target.person
        )
        await control_plane.reset_session(await demo.url(call) if demo and not named else url, session)

    return reset
