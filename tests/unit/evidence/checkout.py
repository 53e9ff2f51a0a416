"""A project with a bot's code in it, whose sandbox runs are recorded without starting anything."""

import subprocess

from harness.config.project import load_project
from harness.core.values import Environment
from harness.run.request import RunRequest
from harness.run.tested import Build
from harness.sandbox.supervisor.command import BotCommand
from tests.unit.evidence.desk import Desk, cell

BOT_CMD = "python bot.py"
SANDBOX = f'sandbox.bot_cmd = "{BOT_CMD}"'


class Checkout(Desk):
    def __init__(self, root, *, in_git=True):
        super().__init__(root)
        self.configure(SANDBOX)
        self.write("bot.py", "good")
        self.write(".gitignore", "config.py\n.env\ndata/\ndist/\n")
        if in_git:
            self.git("init", "-q")

    def git(self, *args, cwd="."):
        who = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *args], cwd=self.root / cwd, text=True).strip()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def commit(self, cwd="."):
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "-qm", "Change", "--allow-empty", cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def check(self, *cells, command=BOT_CMD, meanwhile=lambda: None):
        """Does what a run does before its bot starts and after its checks end."""
        request = RunRequest(load_project(self.root), (), sandbox=True, bot=BotCommand.parse(command))
        build = Build(request, Environment.SANDBOX)
        build.answered_by(None)
        meanwhile()
        build.finish()
        return self.prove(*(cells or [cell()]), env="sandbox", commit=build.commit, code=build.code)

    def doctor(self, *args):
        return self.run("doctor", "--env", "sandbox", *args)

    def ready(self, *args):
        done = self.doctor(*args)
        assert done.out.startswith("Ready" if done.code == 0 else "Not ready"), done.text
        return done.code == 0
