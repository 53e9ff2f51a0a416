"""An empty session would dial the real Telegram. A subprocess here must always be given --sandbox."""

import asyncio
import sqlite3
import stat
import subprocess
import tomllib
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from telethon.crypto import AuthKey
from telethon.sessions import SQLiteSession, StringSession

from harness.cli.login import login
from harness.drivers.findings import Survey
from harness.drivers.telegram import login as signing
from harness.drivers.telegram.preflight import inspect
from harness.errors import Blocked, InputError
from harness.redact import Secret
from harness.sandbox.base import Switches
from harness.sandbox.telegram.server import serve
from tests.support import ROOT, harness

KEY = bytes(range(256))


@dataclass
class Person:
    answers: list
    scan: object = None
    asked: list = field(default_factory=list)
    codes: int = 0

    def ask(self, question, *, hidden=False):
        self.asked.append((question, hidden))
        return self.answers.pop(0)

    def tell(self, text):
        pass

    def show_qr(self, url):
        self.codes += 1
        if self.scan and self.codes == 2:
            asyncio.get_running_loop().call_soon(self.scan, url)


@pytest.fixture(autouse=True)
def only_local_sessions(monkeypatch):
    make = signing.new_client

    def checked(api_id, api_hash, session, **options):
        assert StringSession(session).server_address == "127.0.0.1"
        return make(api_id, api_hash, session, **options)

    monkeypatch.setattr(signing, "new_client", checked)


@pytest.fixture
async def server():
    async with serve(Switches()) as running:
        yield running


async def sign_in(server, person, phone, api_id=None):
    account = server.sign_in
    return await signing.sign_in(
        api_id or account.api_id, Secret(account.api_hash), server.new_session(), phone, person
    )


@pytest.mark.anyio
async def test_a_code_and_a_password_give_a_session_that_works(server):
    server.sign_in.password = "open sesame"
    person = Person(["00000", " ".join(server.sign_in.code), "typo", "open sesame"])
    session, name = await sign_in(server, person, "+999 66 2-1234")
    assert name == "Tester"
    assert person.asked == [("Code", False)] * 2 + [("Two-step password", True)] * 2
    await inspect(replace(server.settings(), session=session), survey := Survey())
    assert ("session", "pass") in [(finding.subject, finding.status) for finding in survey.findings]


@pytest.mark.anyio
async def test_a_qr_code_is_renewed_until_it_is_scanned(server, monkeypatch):
    class Late(Person):
        def show_qr(self, url):
            monkeypatch.setattr(signing, "_QR_LIFETIME", 30 if self.codes else 0.01)
            super().show_qr(url)

    person = Late([], server.sign_in.accept_qr)
    assert (await sign_in(server, person, None))[1] == "Tester"
    assert person.codes == 2


@pytest.mark.anyio
async def test_a_qr_code_that_nobody_scans_ends(server, monkeypatch):
    monkeypatch.setattr(signing, "_QR_LIFETIME", 0.01)
    with pytest.raises(Blocked, match="nobody scanned"):
        await sign_in(server, Person([]), None)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("phone", "api_id", "message"),
    [
        ("+9996621234", None, "code was wrong three times"),
        ("+9996621234", 1, "API id"),
        ("+9996620000", None, "phone number"),
        ("@tester", None, "not a phone number"),
    ],
)
async def test_a_refused_sign_in_says_why(server, phone, api_id, message):
    with pytest.raises(InputError, match=message):
        await sign_in(server, Person(["0"] * 3), phone, api_id)


def test_the_command_saves_a_session_and_never_shows_it(tmp_path):
    done = harness("-v", "login", "--sandbox", "--qr", cwd=tmp_path, stdin="sandbox\n")
    saved = tomllib.loads((tmp_path / ".harness/rehearsal.toml").read_text())["telegram"]["session"]
    assert (done.code, StringSession(saved).server_address) == (0, "127.0.0.1")
    assert "▄" in done.err
    assert saved[20:60] not in done.text
    assert not (tmp_path / "secrets.toml").exists()


@pytest.fixture
def session_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = SQLiteSession(str(tmp_path / "café #1.session"))
    stored.set_dc(4, "127.0.0.1", 1)
    stored.auth_key = AuthKey(KEY)
    stored.close()
    return "café #1.session"


def run(*arguments, typed="123\nabc123\n"):
    return CliRunner().invoke(login, arguments, input=typed, catch_exceptions=False)


def saved():
    return tomllib.loads(Path("secrets.toml").read_text())["telegram"]


def test_an_import_keeps_the_comments_and_closes_the_file(session_file):
    example = (ROOT / "secrets.example.toml").read_text()
    Path("secrets.toml").write_bytes(example.replace("\n", "\r\n").encode("utf-16"))
    with closing(sqlite3.connect(session_file)) as running_client:
        running_client.execute("begin exclusive")
        output = run("--import", session_file).output
    session = StringSession(saved()["session"])
    assert (session.dc_id, session.auth_key.key, saved()["api_id"]) == (4, KEY, "123")
    assert saved()["session"] not in output
    text = Path("secrets.toml").read_text()
    assert all(line.partition("#")[2] in text for line in example.splitlines())
    assert stat.S_IMODE(Path("secrets.toml").stat().st_mode) == 0o600
    assert "secrets.toml" in Path(".gitignore").read_text()


@pytest.mark.parametrize("text", ['[telegram]\nsession = { env = "OLD" }', 'telegram.session = "old"'])
def test_a_saved_session_is_replaced_only_by_force(session_file, text):
    Path("secrets.toml").write_text(text)
    with pytest.raises(InputError, match="--force"):
        run("--import", session_file)
    assert Path("secrets.toml").read_text() == text
    run("--import", session_file, "--force")
    assert StringSession(saved()["session"]).dc_id == 4


def test_no_session_goes_into_a_tracked_file(session_file):
    Path("secrets.toml").touch()
    subprocess.run("git init -q && git add -f secrets.toml", shell=True, check=True)
    with pytest.raises(InputError, match="tracked by git"):
        run("--import", session_file)


def test_what_is_not_a_session_is_refused(session_file):
    SQLiteSession("unused.session").close()
    Path("notes.txt").write_text("hello")
    Path("cut.session").write_bytes(Path(session_file).read_bytes()[:200])
    for name in ("unused.session", "notes.txt", "cut.session"):
        with pytest.raises(InputError, match="does not contain a Telethon session"):
            run("--import", name)


def test_input_that_ends_is_an_error_and_saves_nothing(session_file):
    with pytest.raises(InputError, match="input ended"):
        run("--import", session_file, typed="")
    assert not Path("secrets.toml").exists()


@pytest.mark.parametrize("configured", [False, True])
def test_the_typed_answers_end_in_secrets_toml(tmp_path, monkeypatch, configured):
    real = signing.sign_in
    (tmp_path / "harness.toml").write_text("[telegram]\ntest_server = true\n" if configured else "")

    async def at_the_sandbox(api_id, api_hash, _, phone, person, test_server):
        assert test_server is configured
        async with serve(Switches()) as server:
            server.sign_in.api_id, server.sign_in.api_hash, server.sign_in.code = 123, "abc123", "54321"
            return await real(api_id, api_hash, server.new_session(), phone, person)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signing, "sign_in", at_the_sandbox)
    output = run(typed="123\nabc123\n+9996621234\n54321\n").output
    assert (saved()["api_id"], saved()["api_hash"]) == ("123", "abc123")
    assert StringSession(saved()["session"]).auth_key
    assert saved()["session"] not in output
