"""`harness login`."""

import os
import signal
import sys
from pathlib import Path

import click

from harness.chat.values import Platform
from harness.config.credentials import API_HASH, API_ID, SESSION, Credential
from harness.config.layers import variable
from harness.config.project import Project, load_project
from harness.config.resolve import refuse_overridden_address
from harness.config.secrets import SECRETS, Secrets, load_secrets, secrets_path
from harness.errors import InputError
from harness.files.exposure import is_tracked
from harness.files.home import private_dir
from harness.redact import Secret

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
        import segno

        segno.make(url, micro=False).terminal(out=sys.stderr, compact=True)


@click.command(epilog=EXAMPLES)
@click.option("--phone", metavar="NUMBER", help="The account's number, with its country code.")
@click.option("--qr", is_flag=True, help="Scan a QR code with the app instead of typing a code.")
@click.option(
    "--import", "source", type=click.Path(path_type=Path), help="Take a Telethon session file's session."
)
@click.option("--force", is_flag=True, help="Replace the session that is saved already.")
@click.option("--sandbox", is_flag=True, help="Rehearse against the sandbox; secrets.toml is not touched.")
def login(phone: str | None, qr: bool, source: Path | None, force: bool, sandbox: bool) -> None:
    """Sign in to Telegram as the account that sends prompts.

    The session is saved in secrets.toml and never shown. It gives full access to the account, so use one
    that is kept for testing.
    """
    import anyio

    from harness.channels.telegram.login import import_session, sign_in
    from harness.config.saving import save_secrets
    from harness.config.scaffold import ignore_secrets

    if sum(map(bool, (phone, qr, source))) > 1 or (source and sandbox):
        raise InputError("these options do not go together", "Give one of --phone, --qr and --import.")
    project, person = load_project(), _Terminal()
    if sandbox:
        anyio.run(_rehearse, project, phone, qr, person)
        return
    refuse_overridden_address(Platform.TELEGRAM)
    path, secrets = secrets_path(project), load_secrets(project)
    _require_room(path, secrets, force)
    session = import_session(source) if source else None
    typed = {each: _ask_for(each, person) for each in (API_ID, API_HASH) if not secrets.has(each)}
    if session is None:
        api_id, api_hash = (typed.get(each) or secrets.text(each) or "" for each in (API_ID, API_HASH))
        phone = None if qr else phone or person.ask("Phone number")
        session, name = anyio.run(sign_in, int(api_id), Secret(api_hash), None, phone, person)
        click.echo(f"Signed in as {name}.")
    save_secrets(path, {**typed, SESSION: session.reveal()})
    click.echo(f"The session is saved in {path}. Next: harness preflight")
    if path.name == SECRETS:
        ignore_secrets(path.parent)
    if source:
        click.echo(f"Stop using {source} elsewhere: Telegram revokes a session that is used from two places.")
    if variable(SESSION.variable):
        click.echo(f"warning: {SESSION.variable} is set, and beats the saved session.", err=True)


def _require_room(path: Path, secrets: Secrets, force: bool) -> None:
    """Checked first, so that no session is made and then lost."""
    if secrets.in_file(SESSION) and not force:
        raise InputError(f"{path} has a Telegram session already", "Add --force to replace it.")
    if is_tracked(path):
        raise InputError(
            f"{path} is tracked by git, so the session would be committed", f"Run: git rm --cached {path}"
        )
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{path} cannot be written", "Run in a folder that you can write to.")


def _ask_for(credential: Credential, person: _Terminal) -> str:
    question = f"{credential.key} (from https://my.telegram.org)"
    value = credential.tidy(person.ask(question, hidden=credential is API_HASH))
    if cause := credential.damage(value) or credential.misfit(value):
        raise InputError(f"{credential.key} cannot be used: {cause}", credential.origin)
    return value


async def _rehearse(project: Project, phone: str | None, qr: bool, person: _Terminal) -> None:
    import asyncio

    from harness.channels.telegram.login import sign_in
    from harness.config.saving import save_secrets
    from harness.sandbox.base import Switches
    from harness.sandbox.telegram.server import serve

    async with serve(Switches()) as server:
        account = server.sign_in
        account.phone = "".join(filter(str.isdigit, phone or account.phone))
        account.code, account.password = "12345", "sandbox"
        person.tell(
            f"The sandbox's code is {account.code}, and its two-step password is `{account.password}`."
        )

        class Scanning(_Terminal):
            def show_qr(self, url: str) -> None:
                super().show_qr(url)
                asyncio.get_running_loop().call_soon(account.accept_qr, url)

        start, number = server.new_session(), None if qr else account.phone
        session, name = await sign_in(account.api_id, Secret(account.api_hash), start, number, Scanning())
    path = private_dir(project.root) / "rehearsal.toml"
    save_secrets(path, {SESSION: session.reveal()})
    click.echo(
        f"Signed in as {name}. The session is saved in {os.path.relpath(path)}, and ended with the sandbox."
    )
