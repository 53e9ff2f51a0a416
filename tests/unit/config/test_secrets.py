import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.config.credentials import CREDENTIALS, DISCORD_BOT
from harness.config.project import load_project
from harness.config.resolve import TargetFlags, settings
from harness.config.secrets import load_secrets
from harness.core.values import Platform, SenderKind
from harness.errors import InputError
from harness.redact import scrub_known
from tests.support import ROOT

TOKEN = "MTIz.abcdef.Zq7hunter2Xk9"
FLAGS = TargetFlags(bot="@my_bot", channel_id="22")


def session(address):
    return "1" + base64.urlsafe_b64encode(bytes([2, *address, 1, 187]) + b"k" * 256).decode()


ACCOUNT = {
    "TELEGRAM_API_ID": "1",
    "TELEGRAM_API_HASH": "ab12",
    "TELEGRAM_SESSION_STRING": session([192, 0, 2, 1]),
}


def secrets(text, extra=None, mode=0o600):
    Path("secrets.toml").write_text(text)
    Path("secrets.toml").chmod(mode)
    return load_secrets(load_project(), extra)


def python(code, more=""):
    return f"{{ command = {json.dumps([sys.executable, '-c', code])}{more} }}"


def live(platform, extra, flags=FLAGS):
    return settings(load_project(), secrets("", extra), platform, flags)


@pytest.mark.parametrize(
    "source",
    [f'" Bot {TOKEN} "', '{ env = "VAULT" }', "{ file = 'my vault\\clé.txt' }", python(f"print('{TOKEN}')")],
)
def test_each_source_gives_the_value(source, monkeypatch):
    monkeypatch.setenv("VAULT", f'"{TOKEN}"\r')
    Path("my vault").mkdir()
    Path("my vault/clé.txt").write_bytes(f"{TOKEN}\r\n".encode("utf-16"))
    assert secrets(f"[discord]\nbot_token = {source}").get(DISCORD_BOT).reveal() == TOKEN


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('{ env = "ABSENT" }', "ABSENT is not set"),
        (f'{{ env = "{TOKEN}" }}', "is not set"),
        (f'{{ file = "{TOKEN}" }}', "no such file"),
        (f'{{ command = "{TOKEN}" }}', "could not start"),
        ('{ command = "pass show bot" }', "no shell"),
        (python(f"print('{TOKEN}'); exit('{TOKEN}')"), "exit code 1"),
        (python("import time; time.sleep(60)", ', timeout = "50ms"'), "did not finish"),
        (python("while True: print('x' * 999)"), "limit of 64 KiB"),
        (python("pass"), "empty"),
        (f'"“{TOKEN}”"', "curly"),
        (f'"{TOKEN} x"', "space"),
        ('"Zq7hunter2Xk9"', "three parts"),
        ('{ env = "A", file = "b" }', "give one of"),
        (f'["{TOKEN}"]', "in quotes"),
    ],
)
def test_a_source_that_fails_gets_its_line_and_shows_no_value(source, cause):
    with pytest.raises(InputError, match=f"secrets.toml:2: .*{cause}") as caught:
        secrets(f"[discord]\nbot_token = {source}").get(DISCORD_BOT)
    assert "hunter2" not in str(caught.value)


def test_a_credentials_file_beats_the_environment_which_beats_the_file(monkeypatch):
    text = '[discord]\nbot_token = "from.the.file"'
    monkeypatch.setenv("DISCORD_BOT_TOKEN", " ")
    assert secrets(text).text(DISCORD_BOT) == "from.the.file"
    monkeypatch.setenv("DISCORD_BOT_TOKEN", "from.the.environment")
    assert secrets(text).text(DISCORD_BOT) == "from.the.environment"
    found = secrets(text, {"DISCORD_BOT_TOKEN": "from.the.extra"})
    assert found.text(DISCORD_BOT) == "from.the.extra"
    found.register_all(run_commands=False)
    assert scrub_known("from.the.file from.the.environment") == "[secret] [secret]"


def test_a_command_runs_only_when_asked_for_and_only_once(capsys):
    code = "open('ran', 'a').write('x'); print('model-key')"
    found = secrets(f'[never_show]\ndb = "db-password"\npin = 123\nllm = {python(code)}')
    found.register_all(run_commands=False)
    assert not Path("ran").exists()
    assert scrub_known("db-password model-key") == "[secret] model-key"
    warnings = capsys.readouterr().err
    assert "`never_show.llm`: its command is not run" in warnings
    assert "`never_show.pin`: it is too short" in warnings
    found.register_all(run_commands=True)
    found.register_all(run_commands=True)
    assert Path("ran").read_text() == "x"
    assert scrub_known("model-key") == "[secret]"


def test_an_exposed_file_is_warned_of(capsys):
    subprocess.run(["git", "init", "-q"], check=True)
    secrets("")
    assert capsys.readouterr().err == ""
    subprocess.run(["git", "add", "-f", "secrets.toml"], check=True)
    secrets("", mode=0o640)
    warnings = capsys.readouterr().err
    assert "chmod 600 secrets.toml" in warnings
    assert "tracked by git" in warnings


def test_the_example_names_every_credential_and_sets_none():
    text = (ROOT / "secrets.example.toml").read_text()
    found = secrets(text)
    assert all(credential.variable in text and not found.has(credential) for credential in CREDENTIALS)


@pytest.mark.parametrize(
    ("platform", "extra", "kind"),
    [
        (Platform.TELEGRAM, {**ACCOUNT, "TELEGRAM_SENDER_BOT_TOKEN": "2:b"}, SenderKind.USER),
        (Platform.TELEGRAM, {"TELEGRAM_SENDER_BOT_TOKEN": "2:b"}, SenderKind.BOT),
        (Platform.DISCORD, {"DISCORD_BOT_TOKEN": TOKEN, "DISCORD_SENDER_BOT_TOKEN": "a.b.c"}, SenderKind.BOT),
        (Platform.DISCORD, {"DISCORD_BOT_TOKEN": TOKEN}, SenderKind.PERSON),
    ],
)
def test_the_sender_follows_from_the_credentials(platform, extra, kind):
    found = live(platform, extra)
    assert (found.sender, found.api_url) == (kind, None)


def test_one_message_names_all_that_is_missing():
    with pytest.raises(
        InputError, match=r"(?s)API_HASH, TELEGRAM_SESSION_STRING, the bot.*login.*--bot.*--sandbox"
    ):
        live(Platform.TELEGRAM, {"TELEGRAM_API_ID": "1"}, TargetFlags())


@pytest.mark.parametrize("name", ["TELEGRAM_API_URL", "DISCORD_API_URL", "DISCORD_GATEWAY_URL"])
def test_an_overridden_address_stops_a_live_run(name, monkeypatch):
    monkeypatch.setenv(name, "http://127.0.0.1:1")
    with pytest.raises(InputError, match=f"(?s){name} is set.*--sandbox"):
        live(Platform(name.split("_")[0].lower()), {**ACCOUNT, "DISCORD_BOT_TOKEN": TOKEN})


def test_a_session_cut_short_is_refused():
    with pytest.raises(InputError, match="whole Telethon string session"):
        live(Platform.TELEGRAM, {**ACCOUNT, "TELEGRAM_SESSION_STRING": session([192, 0, 2, 1])[:-40]})


def test_a_local_session_is_never_mixed_with_the_real_bot_api():
    extra = {**ACCOUNT, "TELEGRAM_BOT_TOKEN": "1:a"}
    assert live(Platform.TELEGRAM, extra).bot_token
    assert not live(
        Platform.TELEGRAM, {**extra, "TELEGRAM_SESSION_STRING": session([127, 0, 0, 1])}
    ).bot_token
