"""Which build a run tests: the commit, and in the sandbox the code in the folder and whose bot answered."""

import os
import re
import shlex
from typing import TYPE_CHECKING

from harness.config.proof_settings import code_scope
from harness.core.results import Bot, TestedCode
from harness.core.values import Environment
from harness.files.home import PRIVATE
from harness.proof.code import Snapshot, has_program
from harness.proof.commit import DIRTY, tested_commit
from harness.run.request import RunRequest

if TYPE_CHECKING:
    from harness.sandbox.host import Sandbox

_BUILT_IN_BOT = re.compile(r"-m harness\.sandbox\.(?:demo|agent)\b(?P<arguments>.*)")
_NO_CODE = "0" * 64
_MOST_NAMED = 5


class Build:
    """Make one before the bot starts."""

    def __init__(self, request: RunRequest, environment: Environment) -> None:
        self._request = request
        self.commit = tested_commit(request.commit, request.project.root, sandbox=request.sandbox)
        self._before: Snapshot | None = None
        self._edited: list[str] = []
        self._bot = Bot.EXTERNAL
        self._recorded = environment is Environment.SANDBOX and request.write_proofs and request.store
        # The demo bot says nothing of a folder that has code, and that may be a whole home folder.
        demo = request.bot and _BUILT_IN_BOT.search(request.bot.text)
        if not self._recorded or (demo and has_program(request.project.root)):
            return
        self._before = Snapshot(code_scope(request.project))
        # Git calls a checkout clean though it has untracked files, and the bot may need those.
        if self.commit and not self.commit.endswith(DIRTY):
            committed = self._before.digest_of(self.commit)
            self.commit += DIRTY if committed not in (None, self._before.digest) else ""

    def answered_by(self, sandbox: "Sandbox | None") -> None:
        if self._recorded:
            self._bot = whose_bot(self._request, sandbox)

    def finish(self) -> None:
        """Looks for edits that were made while the run lasted."""
        if self._before:
            self._edited = Snapshot(code_scope(self._request.project)).edited_since(self._before)
            self._before.remember()

    @property
    def code(self) -> TestedCode | None:
        if self._before is None:
            return TestedCode(_NO_CODE, _NO_CODE, self._bot) if self._recorded else None
        return TestedCode(self._before.digest, self._before.local_digest, self._bot, bool(self._edited))

    def notes(self) -> list[str]:
        if not self._edited:
            return []
        names = ", ".join(self._edited[:_MOST_NAMED]) + (", ..." if self._edited[_MOST_NAMED:] else "")
        return [
            f"Files changed during the run, so it counts for no gate: {ascii(names)[1:-1]}. "
            "If a program writes them, list them under `[sandbox] keep_writes` in harness.toml."
        ]


def whose_bot(request: RunRequest, sandbox: "Sandbox | None") -> Bot:
    configured = request.project.bot_cmd
    if not request.sandbox or request.held or (sandbox and not sandbox.runs_bot()):
        return Bot.EXTERNAL
    if request.bot:
        command = request.bot.text
    elif sandbox is None:  # Nothing was sent.
        return Bot.OWN if configured else Bot.DEMO
    elif _serves_another_folder(request):
        return Bot.EXTERNAL
    else:
        command = sandbox.setup().removesuffix(" ".join(sandbox.switches_on())).strip()
    built_in = _BUILT_IN_BOT.search(command)
    if built_in and not configured:
        return Bot.OTHER if built_in["arguments"] else Bot.DEMO
    return Bot.OTHER if configured and _words(command) != _words(configured) else Bot.OWN


def _serves_another_folder(request: RunRequest) -> bool:
    """A sandbox that the environment names starts its bot wherever it was started itself."""
    from harness.sandbox.control import running_sandbox

    url = running_sandbox(request.project.root)
    announced = request.project.root / PRIVATE / "sandbox.url"
    return url is not None and not (announced.is_file() and announced.read_bytes() == url.encode())


def _words(command: str) -> list[str]:
    """`.venv/bin/python bot.py` on a laptop and `python3 ./bot.py` in CI start the same bot."""
    try:
        words = shlex.split(command)
    except ValueError:
        return [command]
    return [re.sub(r"^(?:.*/)?(python|node)[0-9.]*$", r"\1", os.path.normpath(word)) for word in words]
