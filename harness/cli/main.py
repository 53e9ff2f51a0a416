"""The entry point: finds a command without importing the others, and turns errors into exit codes."""

import gc
import importlib
import io
import logging
import os
import signal
import sys
import traceback

import click

from harness import __version__
from harness.errors import HarnessError, first_error
from harness.redact import as_text, scrub

# name: (module under harness.cli, which defines a command of that name; one line of help)
COMMANDS = {
    "demo": ("demo", "See it work: a sandbox, the demo bot, proofs and gates."),
    "explore": ("explore", "Find your bot's bugs, with no check written."),
    "init": ("init", "Set up this folder for your own bot."),
    "chat": ("chat", "Talk to your bot in a browser, and record a check."),
    "run": ("run", "Run checks on every configured platform."),
    "telegram": ("run", "Run checks on Telegram."),
    "discord": ("run", "Run checks on Discord."),
    "fuzz": ("fuzz", "Find model answers that an agent garbles or loses."),
    "doctor": ("doctor", "Say whether a build is ready to release."),
    "proofs": ("proofs", "List, show, verify, prune and bundle proofs."),
    "report": ("report", "Write an HTML report."),
    "replay": ("replay", "Judge a stored transcript again, offline."),
    "show": ("show", "Print the conversations of the last run."),
    "sandbox": ("sandbox", "Serve both platforms on this machine until stopped."),
    "login": ("login", "Sign in to Telegram and save the session."),
    "preflight": ("preflight", "Check credentials and permissions, sending nothing."),
    "lint": ("lint", "Validate matrices, config and secrets files."),
    "list": ("list", "Show the checks of a matrix."),
    "schema": ("schema", "Print the JSON Schema of matrices or proofs."),
}

EXAMPLES = """\b
Examples:
  harness demo
  harness explore --sandbox --bot-cmd "python bot.py"
  harness run --sandbox --bot-cmd "python bot.py" --matrix smoke
  harness telegram --bot @my_bot --group -1001234567890 --topic 35
  harness doctor

\b
Exit codes: 0 passed, 1 failed, 2 bad usage or input, 3 blocked, 130 interrupted."""


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"harness.cli.{COMMANDS[cmd_name][0]}")
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


def _printable(text: str) -> str:
    """Logs and errors quote the bot's output. Stack traces in it are indented with tabs."""
    return "\t".join(map(as_text, scrub(text).split("\t")))


class _ScrubbingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _printable(super().format(record))


def configure_logging(verbose: bool) -> None:
    handler = logging.StreamHandler() if verbose else logging.NullHandler()
    handler.setFormatter(_ScrubbingFormatter("%(asctime)s %(name)s: %(message)s"))
    # The libraries' debug logs hold raw frames, in which a secret can be in a form we would not know.
    logging.basicConfig(level=logging.INFO if verbose else logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("harness").setLevel(logging.DEBUG if verbose else logging.NOTSET)


@click.group(
    cls=_LazyGroup, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]}, name="harness"
)
@click.version_option(__version__, message="harness %(version)s")
@click.option("-v", "--verbose", is_flag=True, help="Log what the harness does, with secrets masked.")
def cli(verbose: bool) -> None:
    """Prove that a chat bot works on Telegram and Discord before it ships."""
    configure_logging(verbose)
    if os.environ.get("NO_COLOR"):
        click.get_current_context().color = False


def _report(error: BaseException) -> int:
    if isinstance(error, click.exceptions.Exit):
        return error.exit_code
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return 130
    if isinstance(error, BrokenPipeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    if isinstance(error, click.ClickException):
        shown = io.StringIO()
        error.show(shown)
        click.echo(_printable(shown.getvalue()), err=True, nl=False)
        return 2
    if isinstance(error, HarnessError):
        click.echo(
            _printable(f"error: {error.cause}" + (f"\n  fix: {error.fix}" if error.fix else "")), err=True
        )
        return error.exit_code
    if isinstance(error, OSError) and error.filename:
        click.echo(_printable(f"error: {error.filename}: {error.strerror}"), err=True)
        return 2
    click.echo(_printable("".join(traceback.format_exception(error))), err=True)
    click.echo("This is a fault in the harness, not a verdict on the bot. Please report it.", err=True)
    return 3


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Most of a short command is imports, which make many objects and no garbage.
    gc.set_threshold(50_000, 20, 20)
    try:
        code = cli.main(prog_name="harness", standalone_mode=False)
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
        code = _report(first_error(error))
    gc.freeze()
    sys.exit(code if isinstance(code, int) else 0)
