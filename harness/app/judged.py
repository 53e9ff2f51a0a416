"""Which build the doctor judges, and how it names that build."""

from collections.abc import Sequence

from harness.config.project import Project
from harness.config.proof_settings import code_scope
from harness.core.results import Bot
from harness.doctor.evidence import Build, Ledger
from harness.doctor.verdict import some
from harness.proof.code import Snapshot, has_program
from harness.proof.commit import DIRTY, current_commit
from harness.proof.keys import HashKey

_NOT_THE_PROJECTS = {
    Bot.DEMO: "The newest run tested the demo bot, so it does not count. Name yours in `[sandbox] bot_cmd`.",
    Bot.OTHER: "The newest run tested a bot that is not this project's, so it does not count.",
    Bot.EXTERNAL: "The newest run did not start the bot from this folder, so it does not count.",
}


class Folder:
    """The code that sandbox proofs are compared with."""

    def __init__(self, project: Project) -> None:
        self._root = project.root
        self._now = Snapshot(code_scope(project))
        self.demo_counts = not (project.bot_cmd or has_program(project.root))

    @property
    def bots(self) -> tuple[Bot, ...]:
        return (Bot.OWN, Bot.DEMO) if self.demo_counts else (Bot.OWN,)

    def build(self, commit: str | None, hash_keys: Sequence[HashKey]) -> Build:
        if commit:
            return Build(commit, code=self._now.digest_of(commit))
        head = current_commit(self._root) if self._now.in_git else None
        head = head and head.removesuffix(DIRTY)
        dirty = head is not None and self._now.digest_of(head) != self._now.digest
        local = tuple((key.id, key.hash("code", self._now.local_digest)) for key in hash_keys)
        return Build(head, dirty, self._now.digest, local)

    def describe(self, build: Build, ledger: Ledger) -> str:
        if self.demo_counts and Bot.DEMO in ledger.newest_of_bot:
            return "the demo bot, as this folder has no bot of its own"
        return f"the code in this folder ({_commit(build) if build.commit else 'not committed'})"

    def about_other_bots(self, ledger: Ledger) -> list[str]:
        newest = max(ledger.newest_of_bot, key=lambda bot: ledger.newest_of_bot[bot].at, default=Bot.OWN)
        return [] if newest in self.bots else [_NOT_THE_PROJECTS[newest]]

    def about_changes(self) -> list[str]:
        """Private: it names files."""
        changed = self._now.changed_since_last_run()
        return [f"Changed since the last run: {some(changed)}"] if changed else []


def describe_commit(build: Build) -> str:
    return _commit(build) if build.commit else "an unnamed build, as the newest run had no --commit"


def about_checkout(build: Build, project: Project) -> list[str]:
    """For a live verdict on whichever build ran last."""
    here = current_commit(project.root)
    if not (here and build.commit) or here.startswith(build.commit):
        return []
    return [f"This folder is at commit {here[:12]}, which was not judged. --commit chooses the build."]


def _commit(build: Build) -> str:
    return f"commit {(build.commit or '')[:12]}{' with uncommitted changes' if build.dirty else ''}"
