"""A result is about a subject: a build, a target, a text of the check, and the settings that affect it.

This compares a result's subject with the one that is being judged.
"""

from operator import attrgetter
from typing import NamedTuple

from harness.config.proof_settings import EXPECTED_ERRORS, NOTICES, THREADS, VARS
from harness.core.values import Environment
from harness.doctor.evidence import Build, Context, Ledger, Origin, Result, bears_on, same_commit
from harness.doctor.gates import EXTENSIONS


class Doubt(NamedTuple):
    text: str
    certain: bool = True
    """False when it may be for this subject after all. Then it counts against a gate, but never for it."""
    command: str = ""


def doubt_about(result: Result, context: Context) -> Doubt | None:
    """Why a result is not known to be for this build, this target, and today's text and settings."""
    build = doubt_about_build(result.origin.build, context)
    if build and build.certain:
        return build
    # A record checked with no connection has no target.
    target = None if result.cell.unsigned else doubt_about_target(result.origin, context)
    doubts = (build, target, _text(result, context), _settings(result, context))
    return max(filter(None, doubts), key=attrgetter("certain"), default=None)


def may_count(result: Result, context: Context) -> bool:
    doubt = doubt_about(result, context)
    return doubt is None or not doubt.certain


def newest_build(ledger: Ledger, context: Context) -> Build:
    """The build of the newest proof for the configured targets."""
    ours = [
        origin for origin in ledger.latest.values() if not _is_certain(doubt_about_target(origin, context))
    ]
    newest = max(ours or ledger.latest.values(), key=attrgetter("at", "source"), default=None)
    return newest.build if newest else Build()


def doubt_about_build(build: Build, context: Context) -> Doubt | None:
    judged = context.build or Build()
    if context.environment is Environment.SANDBOX:
        if build.code is None:
            return Doubt("in a proof that does not record the code: an earlier release wrote it")
        if judged.code and build.code != judged.code:
            return Doubt("for other code")
        if any(key == own_key and hash != own for key, hash in build.local for own_key, own in judged.local):
            return Doubt("for other code: source or settings that git ignores have changed")
        if build.edited:
            return Doubt("while files were being changed", certain=False)
        if judged.code:
            return None
    return _commit(build, judged)


def is_about_another(origin: Origin, context: Context) -> bool:
    return _is_certain(doubt_about_build(origin.build, context)) or _is_certain(
        doubt_about_target(origin, context)
    )


def doubt_about_target(origin: Origin, context: Context) -> Doubt | None:
    hashes = context.targets.get(origin.platform)
    if hashes is None or origin.target is None:
        return None
    key, target = origin.target
    if target is None:
        return Doubt("for no recorded target", certain=False)
    if key not in hashes:
        return _not_comparable("for a target")
    return None if hashes[key] == target else Doubt("for another target")


def is_retired(result: Result, context: Context) -> bool:
    """Its matrix no longer has the cell."""
    text = context.text(result.cell.matrix)
    return bool(text and text.whole and result.cell.name not in text.digests and _text(result, context))


def _is_certain(doubt: Doubt | None) -> bool:
    return doubt is not None and doubt.certain


def _commit(build: Build, judged: Build) -> Doubt | None:
    if build.commit is None and judged.commit is None:
        return None
    if build.commit is None:
        return Doubt("for no recorded commit", certain=False)
    if judged.commit is None:
        return Doubt(f"for commit {build.commit[:12]}, and the newest run names none", certain=False)
    if not same_commit(build.commit, judged.commit):
        short, long = sorted((build.commit, judged.commit), key=len)
        if long.startswith(short):
            return Doubt(f"but {short} is too short to name a commit: give seven digits", certain=False)
        return Doubt(f"for another commit, {build.commit[:12]}")
    if build.dirty and not judged.dirty:
        return Doubt("with uncommitted changes on top of the commit", certain=False)
    if judged.dirty and not build.dirty:
        return Doubt("for the commit without the uncommitted changes", certain=False)
    return None


def _text(result: Result, context: Context) -> Doubt | None:
    text = context.text(result.cell.matrix)
    if text is None or result.digest == text.digests.get(result.cell.name):
        return None
    check = "/" + result.cell.name.rpartition("/")[2]
    today = {digest for name, digest in text.digests.items() if name.endswith(check)}
    coded = not today or any(result.cell.name == extension.MADE_IN_CODE for extension in EXTENSIONS)
    if result.digest in today or (coded and not text.whole):
        return None
    # Changing or removing a check does not fix the fault that it found.
    if not today:
        return Doubt(f"but matrix {result.cell.matrix} no longer has that check", certain=False)
    return Doubt(
        f"for another version of the check: it has changed in matrix {result.cell.matrix}", certain=False
    )


def _settings(result: Result, context: Context) -> Doubt | None:
    """What a run overrode is its own to choose, except where the bot is: that must be a configured thread."""
    settings = result.settings
    today = context.settings.get(result.origin.platform, {})
    had = {name for name, _ in settings.values if name.startswith((VARS, NOTICES, EXPECTED_ERRORS))}
    for name in sorted((had | today.keys()) - (settings.overridden - {THREADS})):
        hashes = {hash for each, hash in settings.values if each == name}
        known = today.get(name, {}).get(result.origin.key)
        if hashes and name in today and known is None:
            return _not_comparable(f"with a value of {name}")
        if bears_on(name, settings.uses) and not (hashes and known and hashes <= known):
            where = "in a topic or thread that harness.toml does not name"
            changed = f"under other settings: {name} has changed in harness.toml"
            return Doubt(where if name == THREADS else changed, certain=False)
    return None


def _not_comparable(what: str) -> Doubt:
    return Doubt(
        f"{what} that cannot be compared with the configured one: "
        "its hash key is not here, and `target_pins` has no pin for it",
        certain=False,
        command="harness proofs key  # where the proof was made; add what it prints to harness.toml",
    )
