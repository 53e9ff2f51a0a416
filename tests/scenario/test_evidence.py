"""A real run with secrets and private text planted in every input, and all that it leaves behind."""

import json
import random
import re
import shlex
import sys
import zipfile

from tests.support import KEEP_WRITES, harness

BOT = """
import json, os, urllib.request

def call(method, **body):
    url = f"{os.environ['TELEGRAM_API_URL']}/bot{os.environ['TELEGRAM_BOT_TOKEN']}/{method}"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))["result"]

planted = json.load(open("planted.json"))
open("token.log", "w").write(os.environ["TELEGRAM_BOT_TOKEN"])
offset = 0
while True:
    for update in call("getUpdates", offset=offset, timeout=20):
        offset, message = update["update_id"] + 1, update["message"]
        asked = message.get("text") or message.get("caption", "")
        everything = f"500 {planted['error']} {planted['secret']} {os.environ['TELEGRAM_BOT_TOKEN']}"
        print(everything, flush=True)
        text = everything if "leak" in asked else f"{planted['reply']} {message['chat']['id']}"
        where = {"chat_id": message["chat"]["id"], "reply_to_message_id": message["message_id"]}
        call("sendMessage", text=text, **where)
"""
MATRIX = """
name = "planted"
defaults = {{ settle = "100ms", timeout = "30s" }}

[[check]]
name = "good"
where = "dm"
step = [
  {{ hook = "good" }},
  {{ send = "{prompt} {{fetched}} {{nonce}}", attach = {{ name = "{file}.txt", text = "{prompt}" }}, expect.contains = "{reply}" }},
]

[[check]]
name = "leaky"
where = "group"
step = [{{ send = "leak {prompt}", expect.reply = true }}]

[[check]]
name = "broken_hook"
where = "thread"
step = [{{ hook = "bad" }}, {{ send = "{prompt}", expect.reply = true }}]
"""  # noqa: E501


def test_nothing_planted_reaches_a_proof_a_report_or_a_bundle_and_no_secret_reaches_a_log(tmp_path):
    rng = random.Random(5)
    kinds = ("secret", "prompt", "reply", "file", "hook", "error")
    planted = {kind: "".join(rng.choices("ghjkmnpqrstuvwxyz", k=14)) for kind in kinds}
    good = [sys.executable, "-c", f"print({json.dumps({'fetched': planted['hook']})!r})"]
    bad = [sys.executable, "-c", f"raise SystemExit('{planted['hook']} {planted['secret']}')"]
    files = {
        "bot.py": BOT,
        "planted.json": json.dumps(planted),
        "planted.toml": MATRIX.format(**planted),
        "secrets.toml": f'[never_show]\nkey = "{planted["secret"]}"\n',
        "harness.toml": f'{KEEP_WRITES}matrices = ["planted.toml"]\n[hooks]\ngood = {json.dumps(good)}\n'
        f'bad = {json.dumps(bad)}\n[[gate]]\nid = "release"\nrequires = "*/*/*"\n',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "secrets.toml").chmod(0o600)

    bot = shlex.join([sys.executable, "bot.py"])
    outputs = ["--json", "--junit", "junit.xml", "--markdown", "summary.md"]
    run = harness(
        "-v", "telegram", "--sandbox", "--bot-cmd", bot, "--matrix", "planted.toml", *outputs, cwd=tmp_path
    )
    assert run.verdicts == {
        "telegram/dm/good": "passed",
        "telegram/group/leaky": "secret_leak",
        "telegram/thread/broken_hook": "hook_failed",
    }, run.text
    commands = (["report"], ["report", "--transcript"], ["proofs", "bundle"])
    assert [harness(*command, cwd=tmp_path).code for command in commands] == [0, 0, 0]

    paths = [
        *tmp_path.glob("proofs/*/*"),
        *(tmp_path / n for n in ("junit.xml", "summary.md", "report.html")),
    ]
    with zipfile.ZipFile(tmp_path / "harness-support.zip") as bundle:
        assert json.loads(bundle.read("gates-sandbox.json"))["status"] == "fail"
        shared = "".join(bundle.read(name).decode() for name in bundle.namelist())
    shared += "".join(path.read_text() for path in paths)
    transcript = next(tmp_path.glob(".harness/runs/*/*.jsonl")).read_text()
    private = (tmp_path / ".harness" / "report.html").read_text()
    ids = re.findall(r'"chat": ?-?(\d{7,})', transcript)
    nonces = re.findall(r'"nonce": ?"(\w+)"', transcript)
    keys = [path.read_text().strip() for path in tmp_path.glob(".harness/*.key")]
    secrets = [planted["secret"], (tmp_path / "token.log").read_text().partition(":")[2], *keys]
    assert ids and nonces and keys
    assert all(planted[kind] in private for kind in kinds if kind != "secret")
    assert [
        value for value in (*planted.values(), *ids, *nonces, *secrets, str(tmp_path)) if value in shared
    ] == []
    assert [secret for secret in secrets if secret in run.text + transcript + private] == []
