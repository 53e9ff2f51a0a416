"""Signing in to Telegram, and saving the session."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

import anyio

from harness.config.credentials import API_HASH, API_ID, SESSION, Credential
from harness.config.layers import variable
from harness.config.project import Project, load_project
from harness.config.resolve import refuse_overridden_address
from harness.config.saving import save_secrets
from harness.config.scaffold import ignore_secrets
from harness.config.secrets import SECRETS, Secrets, load_secrets, secrets_path
from harness.core.values import Platform
from harness.drivers.telegram import login as signing
from harness.drivers.telegram.login import Dialogue
from harness.errors import InputError
from harness.files.exposure import is_tracked
from harness.files.home import private_dir
from harness.redact import Secret
from harness.sandbox.base import Switches
from harness.sandbox.telegram.server import serve

Say = Callable[[str], None]


def log_in(
    person: Dialogue,
    say: Say,
    *,
    phone: str | None,
    qr: bool,
    source: Path | None,
    force: bool,
    sandbox: bool,
) -> None:
    if sum(map(bool, (phone, qr, source))) > 1 or (source and sandbox):
        raise InputError("these options do not go together", "Give one of --phone, --qr and --import.")
    project = load_project()
    if sandbox:
        anyio.run(_rehearse, project, phone, qr, person, say)
        return
    refuse_overridden_address(Platform.TELEGRAM)
    path, secrets = secrets_path(project), load_secrets(project)
    _require_room(path, secrets, force)
    session = signing.import_session(source) if source else None
    typed = {each: _ask_for(each, person) for each in (API_ID, API_HASH) if not secrets.has(each)}
    if session is None:
        api_id, api_hash = (typed.get(each) or secrets.text(each) or "" for each in (API_ID, API_HASH))
        test_server = project.telegram.test_server
        if test_server:
            person.tell("Signing in to Telegram's test environment, which has accounts of its own.")
        phone = None if qr else phone or person.ask("Phone number")
        session, name = anyio.run(
            signing.sign_in, int(api_id), Secret(api_hash), None, phone, person, test_server
        )
        say(f"Signed in as {name}.")
    save_secrets(path, {**typed, SESSION: session.reveal()})
    say(f"The session is saved in {path}. Next: harness preflight")
    if path.name == SECRETS:
        ignore_secrets(path.parent)
    if source:
        say(f"Stop using {source} elsewhere: Telegram revokes a session that is used from two places.")
    if variable(SESSION.variable):
        person.tell(f"warning: {SESSION.variable} is set, and overrides the saved session.")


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


def _ask_for(credential: Credential, person: Dialogue) -> str:
    question = f"{credential.key} (from https://my.telegram.org)"
    value = credential.tidy(person.ask(question, hidden=credential is API_HASH))
    if cause := credential.damage(value) or credential.misfit(value):
        raise InputError(f"{credential.key} cannot be used: {cause}", credential.origin)
    return value


async def _rehearse(project: Project, phone: str | None, qr: bool, person: Dialogue, say: Say) -> None:
    async with serve(Switches()) as server:
        account = server.sign_in
        account.phone = "".join(filter(str.isdigit, phone or account.phone))
        account.code, account.password = "12345", "sandbox"
        person.tell(
            f"The sandbox's code is {account.code}, and its two-step password is `{account.password}`."
        )

        class Scanning:
            ask, tell = staticmethod(person.ask), staticmethod(person.tell)

            def show_qr(self, url: str) -> None:
                person.show_qr(url)
                asyncio.get_running_loop().call_soon(account.accept_qr, url)

        start, number = server.new_session(), None if qr else account.phone
        session, name = await signing.sign_in(
            account.api_id, Secret(account.api_hash), start, number, Scanning()
        )
    path = private_dir(project.root) / "rehearsal.toml"
    save_secrets(path, {SESSION: session.reveal()})
    say(f"Signed in as {name}. The session is saved in {os.path.relpath(path)}, and ended with the sandbox.")
