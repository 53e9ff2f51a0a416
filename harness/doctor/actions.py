"""The command to run next for a gate that does not pass."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.core.reasons import Reason, Status
from harness.core.values import Environment, Platform
from harness.doctor.evidence import Context, Result, Text
from harness.doctor.gates import EXTENSIONS, Need
from harness.doctor.proof_settings import doubt_about_build, may_count

_MOST_CHECKS = 6
_CODED = {
    "slash_click": "--wait-slash-click",
    "slash_registration": "--expect-commands commands.json",
    "slash_registration_one": "--expect-commands commands.json",
}


def rerun(results: Sequence[Result], context: Context) -> str:
    """For the first of these cells, and those that can run along with it."""
    first = results[0]
    platform, matrix = first.origin.platform, first.cell.matrix
    check = first.cell.name.rpartition("/")[2]
    # Checks that are made in code are selected by flags of their own.
    coded = {"slash": _CODED.get} | {extension.MATRIX: extension.flags_for for extension in EXTENSIONS}
    if matrix in coded and (flags := coded[matrix](check)):
        return command([platform], flags, context)
    if all(_is_for_a_plain_run(result, context) for result in results):
        return command(list(Platform), "", context)
    together = (r for r in results if (r.origin.platform, r.cell.matrix) == (platform, matrix))
    again = run_in(matrix, [result.cell.name for result in together], context)
    # A proof holds no value, so the overrides that a pass must repeat can only be named.
    own = first.settings.overridden if first.status is Status.FAILED and may_count(first, context) else ()
    return again + (f"  # with that run's {', '.join(sorted(own))}" if own else "")


def _is_for_a_plain_run(result: Result, context: Context) -> bool:
    """Once the build has changed, every check needs to run again, and not only this one."""
    text = context.text(result.cell.matrix)
    listed = result.cell.matrix in context.matrices and text and result.cell.name not in text.opt_in
    doubt = doubt_about_build(result.origin.build, context)
    return bool(listed and doubt and doubt.certain)


def run_in(matrix: str, cells: Sequence[str], context: Context) -> str:
    return run_cells(cells, context.text(matrix) or Text(f"path/to/{matrix}.toml", {}), context)


def after_a_skip(skip: Result, context: Context) -> str:
    """The same run would skip it again, so the hint says what must change first."""
    fix = skip.reason.fix if skip.reason and skip.reason is not Reason.LEFT_OUT else ""
    return rerun([skip], context) + (f"  # {fix}" if fix else "")


def after_a_fix(result: Result, context: Context) -> str:
    elsewhere = replace(context, commit=None)
    return f"{run_in(result.cell.matrix, [result.cell.name], elsewhere)}  # after fixing the bot"


def dismiss(result: Result, context: Context) -> str:
    return shlex.join(["harness", "proofs", "dismiss", result.origin.run, *_proof_dir(context)])


def _proof_dir(context: Context) -> list[str]:
    return ["--proof-dir", context.proof_dir] if context.proof_dir else []


def run_cells(cells: Sequence[str], text: Text, context: Context) -> str:
    platforms = [platform for platform in Platform if any(c.startswith(f"{platform}/") for c in cells)]
    return command(platforms, _selection(text.argument, cells), context)


def first_run(need: Need, context: Context) -> str:
    selector = need.options[0]
    if need.flags:
        return command(selector.platforms, need.flags, context)
    for matrix in selector.matrices or context.matrices:
        text = context.text(matrix)
        names = text.digests if text else ()
        cells = [name for name in names if selector.takes(matrix, name) and not context.skips(name)]
        if text and cells:
            return command(selector.platforms, _selection(text.argument, cells), context)
    argument = f"path/to/{(selector.matrices or ('matrix',))[0]}.toml"
    literal = [] if re.search(r"[*?\[][^/]*$", selector.pattern) else [selector.pattern]
    return command(selector.platforms, _selection(argument, literal), context)


def command(platforms: Sequence[Platform], flags: str, context: Context) -> str:
    name = platforms[0] if len(platforms) == 1 else "run"
    words = ["--sandbox"] if context.environment is Environment.SANDBOX else []
    if words and not (context.has_bot_cmd or context.demo_counts):
        words += ["--bot-cmd", "YOUR_BOT_COMMAND"]
    words += ["--commit", context.commit] if context.commit else []
    return " ".join(filter(None, ["harness", name, flags, shlex.join([*words, *_proof_dir(context)])]))


def _selection(matrix: str, cells: Iterable[str]) -> str:
    checks = list(dict.fromkeys(name.rpartition("/")[2] for name in cells))
    named = checks if len(checks) <= _MOST_CHECKS else []
    return shlex.join(["--matrix", matrix, *(word for check in named for word in ("--check", check))])
