"""A bot's own credentials reach the bot, and are guarded and masked without being configured."""

import json
import shlex
import sys

from tests.support import harness

SECRETS = {
    "source": "7012345678:AAH" + "q7Zk2mWx" * 4,
    "environment": "sk-proj-9fK2mQx7Lp4Zr8Tb1Vc6",
    "dotenv": "sk_live_Zr8Tb1Vc69fK2mQx7Lp4",
    "command": "given-by-a-command",
}
ENVIRONMENT = {
    "OPENAI_API_KEY": SECRETS["environment"],
    "DATABASE_URL": "postgres://bot:s%C3%A9same+0pen@db/bot",
    "ADMIN_PASSWORD": "hunter2-x",
    "VAULT_VALUE": SECRETS["command"],
    "CHECK_TOKEN": "true",
}
BOT = """
import json, os, urllib.request
import config

def call(method, **fields):
    url = f"{os.environ['TELEGRAM_API_URL']}/bot{os.environ['TELEGRAM_BOT_TOKEN']}/{method}"
    request = urllib.request.Request(url, json.dumps(fields).encode(), {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))["result"]

answers = {
    "source": config.TOKEN,
    "environment": os.environ["OPENAI_API_KEY"],
    "dotenv": open(".env").read().split()[0].partition("=")[2],
    "command": os.environ["VAULT_VALUE"],
    "settings": "true on port 543210",
    os.environ["ADMIN_PASSWORD"]: "welcome",
}
offset = 0
while True:
    for update in call("getUpdates", offset=offset, timeout=5):
        offset, message = update["update_id"] + 1, update["message"]
        asked, nonce = message["text"].split()
        call("sendMessage", chat_id=message["chat"]["id"], text=f"{answers[asked]} {nonce}")
"""
CRASH = """
import json, os, sys, urllib.parse
password = urllib.parse.unquote(urllib.parse.urlsplit(os.environ["DATABASE_URL"]).password)
print(os.environ["DATABASE_URL"], json.dumps(password), urllib.parse.quote_plus(password))
print("::error::forged\\n##[error]forged \\u202eforged")
sys.exit("bad key " + os.environ["OPENAI_API_KEY"])
"""


def run(folder, source, *arguments):
    (folder / "bot.py").write_text(source)
    command = ("telegram", "--sandbox", "--bot-cmd", shlex.join([sys.executable, "bot.py"]))
    return harness("-v", *command, *arguments, cwd=folder, env=ENVIRONMENT)


def test_a_bot_that_posts_its_own_credentials_fails_and_they_are_written_nowhere(tmp_path):
    (tmp_path / "config.py").write_text(f"TOKEN = {SECRETS['source']!r}")
    (tmp_path / ".env").write_text(f"STRIPE_SECRET_KEY={SECRETS['dotenv']}\nSECRET_PORT=543210\n")
    fetch = json.dumps(["echo", SECRETS["command"]])
    (tmp_path / "secrets.toml").write_text(f"[never_show]\nvault = {{ command = {fetch} }}\n")
    prompts = {**{name: name for name in SECRETS}, "settings": "settings", "sign_in": "hunter2-x"}
    checks = (
        f'[[check]]\nname = "{name}"\nwhere = "dm"\n'
        f'[[check.step]]\nsend = "{prompt} {{nonce}}"\nexpect.contains = "{{nonce}}"\n'
        for name, prompt in prompts.items()
    )
    (tmp_path / "checks.toml").write_text("".join(checks))

    done = run(tmp_path, BOT, "--matrix", "checks.toml", "--json", "--settle", "100ms", "--spread")

    expected = dict.fromkeys(SECRETS, "secret_leak") | {"settings": "passed", "sign_in": "passed"}
    assert done.verdicts == {f"telegram/dm/{name}": verdict for name, verdict in expected.items()}, done.err
    assert harness("replay", "--json", cwd=tmp_path).verdicts == done.verdicts
    stored = "".join(path.read_text() for path in tmp_path.glob(".harness/runs/*/*"))
    assert "[secret]" in stored
    assert [secret for secret in SECRETS.values() if secret in done.text + stored] == []


def test_what_a_bot_prints_as_it_crashes_is_masked_and_escaped(tmp_path):
    done = run(tmp_path, CRASH, "--matrix", "smoke")
    assert done.code == 2
    assert "bad key [secret]" in done.err
    assert 'postgres://bot:[secret]@db/bot "[secret]" [secret]' in done.err
    assert "forged" in done.err
    assert [text for text in ("::error::", "##[", "\u202e", "0pen") if text in done.text] == []
