"""Getting a Telegram string session: by signing in, or from a Telethon session file."""

import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import anyio
from telethon import errors, utils
from telethon.crypto import AuthKey
from telethon.sessions import StringSession

from harness.core.reasons import Reason
from harness.drivers.addresses import session_address
from harness.drivers.calls import TIMEOUTS
from harness.drivers.telegram.client import new_client
from harness.errors import Blocked, InputError
from harness.files.text import MIB, decode, read_bytes
from harness.redact import Secret

_TRIES = 3
_QR_CODES = 6
_QR_LIFETIME = 25.0
"""A little under Telegram's 30 s, and counted here, so that a wrong clock does not matter."""
_REFUSALS = {
    errors.ApiIdInvalidError: (
        "Telegram refuses this API id and hash",
        "Copy both from https://my.telegram.org.",
    ),
    errors.PhoneNumberInvalidError: ("Telegram refuses this phone number", "Give it with its country code."),
    errors.PhoneNumberBannedError: ("Telegram has banned this phone number", "Use another account."),
    errors.PhoneNumberUnoccupiedError: ("this number has no account", "Sign up in the Telegram app first."),
    errors.PhoneCodeInvalidError: (
        "the code was wrong three times",
        "Run `harness login` again, or add --qr.",
    ),
    errors.PhoneCodeExpiredError: ("the code has expired", "Run `harness login` again, or add --qr."),
    errors.PasswordHashInvalidError: ("the password was wrong three times", "Run `harness login` again."),
}


class Dialogue(Protocol):
    def ask(self, question: str, *, hidden: bool = False) -> str: ...

    def tell(self, text: str) -> None: ...

    def show_qr(self, url: str) -> None: ...


async def sign_in(
    api_id: int,
    api_hash: Secret,
    start: Secret | None,
    phone: str | None,
    person: Dialogue,
    test_server: bool = False,
) -> tuple[Secret, str]:
    """The session and the account's name. No phone means by QR code; no `start`, at Telegram itself."""
    if phone is not None and not utils.parse_phone(phone):
        raise InputError(
            "this is not a phone number", "Give it with its country code, as in +44 20 7946 0000."
        )
    client = new_client(api_id, api_hash, start.reveal() if start else "", test_server=test_server)
    try:
        with _translated():
            await _timed(client.connect())
            try:
                await (_by_code(client, phone, person) if phone else _by_qr(client, person))
            except errors.SessionPasswordNeededError:
                await _with_retries(
                    lambda: client.sign_in(password=person.ask("Two-step password", hidden=True)),
                    errors.PasswordHashInvalidError,
                    person,
                )
            return Secret(client.session.save()), utils.get_display_name(await _timed(client.get_me()))
    finally:
        with anyio.move_on_after(2, shield=True):
            await client.disconnect()


async def _by_code(client: Any, phone: str, person: Dialogue) -> None:
    await _timed(client.send_code_request(phone))
    person.tell("Telegram has sent a code, to the app if you are signed in there.")
    await _with_retries(
        lambda: client.sign_in(phone, "".join(person.ask("Code").split()).replace("-", "") or "-"),
        errors.PhoneCodeInvalidError,
        person,
    )


async def _by_qr(client: Any, person: Dialogue) -> None:
    person.tell("In the Telegram app open Settings, Devices, Link Desktop Device, and scan this.")
    for _ in range(_QR_CODES):
        code = await _timed(client.qr_login())
        person.show_qr(code.url)
        with suppress(TimeoutError):
            await _timed(code.wait(_QR_LIFETIME), _QR_LIFETIME)
            return
    raise Blocked(Reason.OPERATOR_TIMEOUT, "nobody scanned the QR code", "Run `harness login --qr` again.")


async def _with_retries(
    attempt: Callable[[], Awaitable[Any]], typo: type[Exception], person: Dialogue
) -> None:
    for _ in range(_TRIES - 1):
        with suppress(typo):
            await _timed(attempt())
            return
        person.tell("That was not right. Try again.")
    await _timed(attempt())


async def _timed(call: Awaitable[Any], extra: float = 0) -> Any:
    # One call may hold a key exchange and a move to another data centre.
    with anyio.fail_after(3 * TIMEOUTS.answer + extra):
        return await call


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except errors.FloodWaitError as wait:
        cause = f"Telegram tells this account to wait {wait.seconds} s before signing in"
        raise Blocked(Reason.RATE_LIMITED, cause, "Wait that long; trying sooner makes it longer.") from None
    except errors.RPCError as refusal:
        other = (f"Telegram refused the sign-in: {refusal}", "Try again later, or with --qr.")
        raise InputError(*_REFUSALS.get(type(refusal), other)) from None
    except (OSError, EOFError):
        raise Blocked(Reason.CONNECTION_LOST, "Telegram does not answer", "Check the network.") from None


def import_session(path: Path) -> Secret:
    """From a Telethon session file, or a text file with a string session. Offline and read-only."""
    data = read_bytes(path, limit=256 * MIB)
    try:
        text = _from_database(path) if data.startswith(b"SQLite format 3") else decode(data, "").strip()
        session_address(session := Secret(text))
    except (InputError, sqlite3.Error, ValueError, TypeError):
        raise InputError(
            f"{path} does not contain a Telethon session",
            "Name a .session file that Telethon has signed in with.",
        ) from None
    return session


def _from_database(path: Path) -> str:
    # Immutable: a running client's lock is ignored, and nothing is written beside the file.
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        dc_id, address, port, key = database.execute(
            "select dc_id, server_address, port, auth_key from sessions"
        ).fetchone()
    if len(key) != 256 or not 0 < dc_id < 256 or not 0 < port < 65536:
        raise ValueError
    session = StringSession()
    session.set_dc(dc_id, address, port)
    session.auth_key = AuthKey(key)
    return str(session.save())
