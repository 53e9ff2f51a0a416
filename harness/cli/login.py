"""`harness login`."""

import signal
import sys
from pathlib import Path
from typing import Any

import click
import segno

from harness.errors import InputError

EXAMPLES = """\b
Examples:
  harness login
  harness login --qr
  harness login --import ~/bots/tester.session"""


class _Terminal:
    def ask(self, question: str, *, hidden: bool = False) -> str:
        # The event loop's own handler would hold Ctrl-C back until the question had been answered.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return str(click.prompt(question, hide_input=hidden and sys.stdin.isatty(), err=True))
        except click.Abort as abort:
            if isinstance(abort.__context__, EOFError):
                raise InputError(
                    f"the input ended at the question `{question}`", "Run this in a terminal."
                ) from None
            raise
        finally:
            signal.signal(signal.SIGINT, previous)

    def tell(self, text: str) -> None:
        click.echo(text, err=True)

    def show_qr(self, url: str) -> None:
        segno.make(url, micro=False).terminal(out=sys.stderr, compact=True)


@click.command(epilog=EXAMPLES)
@click.option("--phone", metavar="NUMBER", help="The account's number, with its country code.")
@click.option("--qr", is_flag=True, help="Scan a QR code with the app instead of typing a code.")
@click.option(
    "--import",
    "source",
    type=click.Path(path_type=Path),
    help="Import the session from a Telethon session file.",
)
@click.option("--force", is_flag=True, help="Replace the saved session.")
@click.option("--sandbox", is_flag=True, help="Practise in the sandbox. secrets.toml is not changed.")
def login(**options: Any) -> None:
    """Sign in to Telegram as the account that sends prompts.

    The session is saved in secrets.toml and never shown. It gives full access to the account, so use one
    that is kept for testing.
    """
    # Telethon is slow to import, and --help does without it.
    from harness.app.login import log_in

    log_in(_Terminal(), click.echo, **options)
