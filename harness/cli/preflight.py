"""`harness preflight`."""

import json
from typing import Any

import click

from harness.app.preflight import check_setup
from harness.cli.options import json_option
from harness.cli.targets import discord_options, telegram_options
from harness.config.resolve import TargetFlags
from harness.core.values import Platform
from harness.drivers.findings import Subject
from harness.redact import scrub

EXAMPLES = """\b
Examples:
  harness preflight
  harness preflight --platform telegram --bot @my_bot --topic https://t.me/c/1234567890/35
  harness preflight --sandbox --switch privacy-mode --switch deny=attach_files

\b
Exit codes: 0 ready, 1 something must be fixed, 2 bad usage or input, 3 could not ask."""


@click.command(epilog=EXAMPLES)
@click.option(
    "--platform",
    "platforms",
    multiple=True,
    type=click.Choice([platform.value for platform in Platform], case_sensitive=False),
    help="Check only this platform. Default: each that has a target or a credential.",
)
@telegram_options
@discord_options
@click.option(
    "--allow",
    multiple=True,
    metavar="ID",
    type=click.Choice([subject.value for subject in Subject], case_sensitive=False),
    help="Only warn about this finding, such as privacy_mode for a bot that needs only commands.",
)
@click.option("--sandbox", is_flag=True, help="Check the sandbox instead of the real services.")
@click.option(
    "--switch",
    "switches",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="Simulate a set-up mistake in the sandbox.",
)
@json_option
def preflight(as_json: bool, **options: Any) -> int:
    """Check credentials, membership, permissions and targets, and list the chats with their ids.

    It sends no message.
    """
    own = {name: options.pop(name) for name in ("platforms", "allow", "sandbox", "switches")}
    found = check_setup(flags=TargetFlags.from_options(options), **own)
    click.echo(scrub(json.dumps(found.as_json())) if as_json else "\n".join(found.lines()))
    return found.verdict.exit_code
