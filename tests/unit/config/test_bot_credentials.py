"""Which of a bot's values are taken for credentials, and in which forms they are masked."""

import json
import sys
from urllib.parse import quote, quote_plus

import pytest

from harness.config.bot_credentials import find_credentials
from harness.config.project import load_project
from harness.config.secrets import load_secrets
from harness.redact import Secret, as_text, guard_bots_own, is_kept_from_bot, never_show, scrub
from harness.run.masking import holds_configured_secret, mask

TOKEN = "7012345678:AAH" + "q7Zk2mWx" * 4
DISCORD_TOKEN = "MTIzNDU2Nzg5MDEyMzQ1Njc4.Gx7Yz9." + "k2mWx9Rt" * 4
KEY = "9fK2mQx7Lp4Zr8Tb1Vc6"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("OPENAI_API_KEY", f"sk-proj-{KEY}", f"sk-proj-{KEY}"),
        ("STRIPE_SECRET_KEY", f"sk_live_{KEY}", f"sk_live_{KEY}"),
        ("PAYMENTS", f"sk_live_{KEY}", f"sk_live_{KEY}"),
        ("WEATHER_KEY", KEY, KEY),
        ("SECRET_KEY_BASE", KEY, KEY),
        ("PGPASSWORD", "hunter2", "hunter2"),
        ("DB_PASS", "correct horse battery", "correct horse battery"),
        ("DATABASE_URL", "postgres://bot:p%40ss-w0rd@db/bot", "p@ss-w0rd"),
        ("DATABASE_URL", "postgres://bot:swordfish@db/bot", "bot:swordfish"),
        ("REDIS_URL", f"redis://:{KEY}@cache", KEY),
        ("DSN", "host=db user=bot password=hunter2", "hunter2"),
        ("ALERTS", f"https://discord.com/api/webhooks/1/{KEY}", KEY),
        ("SETTINGS", json.dumps({"apiKey": KEY}), KEY),
    ],
)
def test_a_credential_in_the_environment_or_a_dotenv_file_is_found(folder, name, value, secret):
    assert find_credentials(folder, {name: value}) == {secret}
    (folder / ".env").write_text(f"# Saved by Notepad\r\nexport {name}='{value}'\r\n", encoding="utf-16")
    assert find_credentials(folder, {}) == {secret}


@pytest.mark.parametrize(
    "line",
    [
        "USE_TOKEN=true",
        "REQUIRE_PASSWORD=Disabled",
        "SECRET_PORT=5432",
        "MAX_TOKEN=1000000",
        "DB_PASSWORD=postgres",
        "CACHE_KEY=user_settings_v2",
        "MODEL=claude-3-5-sonnet-20241022",
        "OPENAI_API_KEY=${FROM_THE_VAULT}",
        "TOKEN_URL=https://example.com/oauth2/token",
        "GOOGLE_SECRET=service-account.json",
        "PWD=/usr/bin",
        "DATABASE_URL=sqlite:///bot.db",
        f"CLIENT_ID={KEY}",
        f"DISCORD_PUBLIC_KEY={KEY}",
        "USDT_TOKEN=0x" + "dAC17F958D" * 4,
    ],
)
def test_an_everyday_value_is_no_secret(folder, line):
    (folder / ".env").write_text(line)
    assert find_credentials(folder, dict([line.split("=")])) == set()


@pytest.mark.parametrize(
    ("file", "text", "secret"),
    [
        ("config.py", f'BOT = "{TOKEN}"', TOKEN),
        ("config.py", f'STRIPE_KEY: str = "{KEY}"', KEY),
        ("config.py", f'key = os.getenv("API_KEY", "{KEY}")', KEY),
        ("bot.py", f'URL = "https://api.telegram.org/bot{TOKEN}/"', TOKEN),
        ("src/bot/index.ts", f"client.login('{DISCORD_TOKEN}')", DISCORD_TOKEN),
        ("main.go", f'apiKey := "{KEY}"', KEY),
        ("config.json", '{"db":{"user":"bot","password":"S3cr3t-Pa55"}}', "S3cr3t-Pa55"),
        ("config/settings.yaml", f"telegram:\n  token: {TOKEN}  # from BotFather", TOKEN),
        ("app.properties", f"db.url=mysql://bot:{KEY}@db/bot", KEY),
        ("token.txt", f"{TOKEN}\n", TOKEN),
        ("deploy/.env.production", f"API_KEY={KEY}", KEY),
    ],
)
def test_a_credential_in_the_bots_config_or_source_is_found(folder, file, text, secret):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(text)
    assert find_credentials(folder, {}) == {secret}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("bot.py", 'RESET_PASSWORD = "reset_password"'),
        ("bot.py", 'SORT_KEY = "%Y-%m-%dT%H:%M:%S"'),
        ("bot.py", "token = self.b64token"),
        ("bot.py", f'HELP = "Send me a token such as `{TOKEN}` to begin"'),
        ("bot.py", 'EXAMPLE = "socks5://user:password@host:1080"'),
        ("texts.json", '{"wrong_password": "Неверный_пароль", "token": "yourAccessToken"}'),
        (".env.example", f"API_KEY={KEY}"),
        ("tests/data.py", f'TOKEN = "{TOKEN}"'),
        ("node_modules/library/index.js", f'token = "{TOKEN}"'),
        ("checks.toml", f'[[check]]\nsend = "{TOKEN}"'),
    ],
)
def test_labels_examples_and_test_data_are_no_secrets(folder, file, text):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(text)
    assert find_credentials(folder, {}) == set()


def test_the_command_and_a_dotenv_file_above_the_project_are_searched(folder):
    (folder / ".env").write_text("DB_PASSWORD=hunter2")
    assert find_credentials(folder / "bot", {}, f"API_KEY={KEY} python bot.py") == {"hunter2", KEY}


PASSWORD = "pä ss/w0rd&=😀"


@pytest.mark.parametrize(
    "written",
    [
        PASSWORD,
        json.dumps(PASSWORD)[1:-1],
        json.dumps(json.dumps(PASSWORD)[1:-1])[1:-1],
        r"p\u00E4 ss\/w0rd\u0026\u003D\uD83D\uDE00",
        quote(PASSWORD),
        quote_plus(PASSWORD),
        quote_plus(PASSWORD).lower(),
        repr(PASSWORD.encode())[2:-1],
    ],
)
def test_a_secret_is_masked_and_guarded_however_it_is_escaped(written):
    guard_bots_own(PASSWORD)
    assert scrub(f"login {written} failed") == "login [secret] failed"
    assert mask(written) == ("[secret]", True)


def test_each_line_of_a_private_key_is_masked():
    guard_bots_own(f"-----BEGIN PRIVATE KEY-----\n{KEY * 3}\n-----END PRIVATE KEY-----")
    assert scrub(KEY * 3) == "[secret]"


def test_only_the_harnesses_credentials_are_kept_from_the_bot():
    values = ("of-the-harness", "never-to-be-shown", "of-the-bot")
    for register, value in zip((Secret, never_show, guard_bots_own), values, strict=True):
        register(value)
    assert [scrub(value) for value in values] == ["[secret]"] * 3
    assert [is_kept_from_bot(value) for value in values] == [True, False, False]
    assert [holds_configured_secret(value) for value in values] == [True, True, False]


def test_a_sandbox_run_fetches_never_show_secrets_but_no_live_credential(folder):
    def command(code):
        return f"{{ command = {json.dumps([sys.executable, '-c', code])} }}"

    live, other = command("open('asked', 'w')"), command("print('from-a-' + 'command')")
    (folder / "secrets.toml").write_text(f"[discord]\nbot_token = {live}\n[never_show]\nkey = {other}")
    load_secrets(load_project()).register_for_sandbox()
    assert mask("from-a-command") == ("[secret]", True)
    assert not (folder / "asked").exists()


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("a ##[error]b", r"a ##\[error]b"),
        ("##vso[task.complete]", r"##vso\[task.complete]"),
        ("::error::b", r":\:error::b"),
        ("a\n  ::warning file=x::b", "a\n  :\\:warning file=x::b"),
        ("a\u202eb\x1b[2J", r"a\u202eb\x1b[2J"),
        ("std::vector::size on ::1", "std::vector::size on ::1"),
    ],
)
def test_what_a_terminal_or_a_ci_runner_would_obey_is_escaped(written, shown):
    assert as_text(written) == shown
    assert as_text(shown) == shown
