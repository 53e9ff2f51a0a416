"""All that a user can do on Discord passes with a correct bot, and fails with a broken one."""

import shlex
import shutil
import struct
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, free_port, harness

BOT = shlex.join([sys.executable, str(Path(__file__).parent / "bots" / "counter_bot.py")])
BOARD, HELLO = 'send = "board"\nexpect.reply = true', 'send = "hi"\nexpect.reply = true'
ORDER = 'slash = "/order"\nexpect.reply = true'
PHOTO = '{ path = "red.png", kind = "photo" }'
CHECKS = {
    "modal": ['slash = "/order"\nexpect.modal = "Your order"'],
    "fill": [
        ORDER,
        'fill = { Name = "Ada", Size = "Large", Guest = "other", Milk = true }\n'
        'expect.equals = "large for Ada and bystander, milk: True"',
    ],
    "suggest": ['suggest = "/fruit name:ba"\nexpect.choices = "banana"\nexpect.never = "apple"'],
    "message_menu": [BOARD, 'menu = "Count letters"\nexpect.equals = "9 letters"'],
    "user_menu": [BOARD, 'menu = "Who"\nexpect.equals = "That is sandbox_bot"'],
    "position": [
        BOARD,
        'click = { row = 2, column = 1 }\nby = "other"\nexpect.equals = "(2, 1) by bystander"',
    ],
    "choose": [f'{BOARD}\nexpect.choices = "Green"', 'choose = ["Red", "Blue"]\nexpect.equals = "red+blue"'],
    "link": ['send = "board"\nexpect.link = "https://example.com/ru*"'],
    "link_button": ['send = "board"\nexpect.button = { label = "Rules", url = "https://example.com/rules" }'],
    "disabled": ['send = "board"\nexpect.button = { label = "Undo", disabled = true }'],
    "vote": [
        'send = "poll"\nexpect.choices = ["Good", "Bad"]',
        "vote = 'Good'\nexpect.equals = \"Good: ['person']\"",
    ],
    "album": [f'attach = [{PHOTO}, {PHOTO}]\nexpect.equals = "image/png 64, image/png 64"'],
    "voice": [
        'attach = { path = "a.ogg", kind = "voice" }\nby = "person"\nexpect.equals = "A voice message of 2 s"'
    ],
    "forward": [BOARD, 'forward = "Your move"\nexpect.equals = "Forwarded: Your move"'],
    "quote": [BOARD, HELLO, 'send = "this"\nreply = "Your move"\nexpect.equals = "You quoted: Your move"'],
    "other_dm": [HELLO, 'send = "me too"\nby = "other"\nexpect.equals = "Hello, bystander"'],
    "join": ['join = true\nexpect.equals = "Welcome, bystander"'],
    "leave": ['leave = true\nexpect.equals = "Goodbye, bystander"'],
    "ban": ["join = true", "send = 'spam'\nby = 'other'\nexpect.equals = \"Banned: ['bystander']\""],
}
MISTAKES = {
    "no_such_field": (
        [ORDER, 'fill = { Nmae = "Ada" }\nexpect.reply = true'],
        "There are: Name, Size, Guest, Milk",
    ),
    "left_empty": ([ORDER, 'fill = { Name = "Ada" }\nexpect.reply = true'], "'Size' must be filled in"),
    "too_long": ([ORDER, 'fill = { Name = "Adalbertina" }\nexpect.reply = true'], "from 0 to 10 characters"),
    "no_modal": ([HELLO, 'fill = { Name = "Ada" }\nexpect.reply = true'], "no open modal"),
    "no_position": (
        [BOARD, "click = { row = 1, column = 3 }\nexpect.reply = true"],
        "no button in row 1, column 3",
    ),
    "too_many": ([BOARD, 'choose = ["Red", "Green", "Blue"]\nexpect.reply = true'], "from 1 to 2 option"),
}


def ogg(seconds):
    def page(kind, position, number, packet):
        return b"OggS\0" + struct.pack("<BqIIIBB", kind, position, 1, number, 0, 1, len(packet)) + packet

    head = b"OpusHead" + struct.pack("<BBHIhB", 1, 1, 0, 48000, 0, 0)
    return (
        page(2, 0, 0, head)
        + page(0, 0, 1, b"OpusTags" + bytes(8))
        + page(4, 48000 * seconds, 2, b"\xf8\xff\xfe")
    )


def run(folder, checks, *args, bot=BOT):
    shutil.copy(ROOT / "matrices" / "red.png", folder)
    (folder / "a.ogg").write_bytes(ogg(2))
    tables = (
        f'[[check]]\nname = "{name}"\nwhere = "{"dm" if name.endswith("dm") else "any"}"\n'
        + "".join(f"[[check.step]]\n{step}\n" for step in steps)
        for name, steps in checks.items()
    )
    (folder / "m.toml").write_text("".join(tables))
    options = ["--bot-cmd", bot, "--matrix", "m.toml", "--settle", "200ms", "--json", *args]
    done = harness("discord", "--sandbox", *options, cwd=folder)
    return done, {cell["check"]: cell["status"] for cell in done.json["cells"]} if done.out else {}


def test_each_action_passes_and_a_mistake_in_a_step_is_named(tmp_path):
    done, statuses = run(
        tmp_path, CHECKS | {name: steps for name, (steps, _) in MISTAKES.items()}, "--timeout", "15"
    )
    assert statuses == dict.fromkeys(CHECKS, "passed") | dict.fromkeys(MISTAKES, "failed"), done.err
    assert [told for _, told in MISTAKES.values() if told not in done.err] == []
    assert harness("replay", "--json", cwd=tmp_path).verdicts == done.verdicts


def test_each_action_fails_with_a_broken_bot(tmp_path):
    done, statuses = run(tmp_path, CHECKS, "--timeout", "1500ms", bot=f"BROKEN=1 {BOT}")
    assert statuses == dict.fromkeys(CHECKS, "failed"), done.err


ENDPOINT = """
import http.server, json, os, sys, urllib.request
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

KEY = Ed25519PublicKey.from_public_bytes(bytes.fromhex(os.environ["DISCORD_PUBLIC_KEY"]))

class Endpoint(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = 200, {"type": 1} if json.loads(body)["type"] == 1 else {"type": 4, "data": {"content": "pong"}}
        try:
            KEY.verify(bytes.fromhex(self.headers["X-Signature-Ed25519"]), self.headers["X-Signature-Timestamp"].encode() + body)
        except InvalidSignature:
            status = 200 if "trusting" in sys.argv else 401
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

urllib.request.urlopen(urllib.request.Request(
    os.environ["DISCORD_API_URL"] + "/applications/1200000000000000007/commands",
    json.dumps({"name": "ping", "description": "Ping"}).encode(),
    {"Content-Type": "application/json", "Authorization": "Bot " + os.environ["DISCORD_BOT_TOKEN"]},
))
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Endpoint).serve_forever()
"""  # noqa: E501


@pytest.mark.parametrize("habit", ["verifying", "trusting"])
def test_an_interactions_endpoint_is_used_only_if_it_checks_the_signature(tmp_path, habit, monkeypatch):
    (tmp_path / "bot.py").write_text(ENDPOINT)
    monkeypatch.setenv("HARNESS_START_TIMEOUT", "4s" if habit == "trusting" else "30s")
    port = free_port()
    switch, bot = (
        f"interactions-url=http://127.0.0.1:{port}/",
        f"{shlex.quote(sys.executable)} bot.py {port} {habit}",
    )
    done, statuses = run(
        tmp_path, {"ping": ['slash = "/ping"\nexpect.equals = "pong"']}, "--switch", switch, bot=bot
    )
    assert statuses == ({"ping": "passed"} if habit == "verifying" else {}), done.err
    assert ("forged signature" in done.err) == (habit == "trusting")


@pytest.mark.parametrize(
    ("step", "told"),
    [
        ('attach = { path = "m.toml", kind = "photo" }', "a photo is one of image/png"),
        ('attach = { path = "red.png", kind = "voice" }', "is image/png by its bytes"),
        ('attach = { name = "a", text = "b", kind = "photo" }', "text cannot be sent as a photo"),
        (f'attach = [{PHOTO}, "m.toml"]', "an album is up to 10 photos"),
        ("location = [95, 10]", "[latitude, longitude]"),
        ('location = "Oslo"', "[latitude, longitude]"),
        ('contact = { name = "Ada" }', "phone"),
        ("click = { row = 0 }", "row"),
        ("click = { rwo = 1 }", "rwo"),
        ("choose = []", "choose"),
        ('join = true\nby = "sender"', "must stay in the group"),
        ('delete = true\nby = "other"', 'write `by = "sender"`'),
        ('wait = "1s"\nby = "other"', "takes no `by`"),
        ('send = "x"\nexpect.button = { disabled = true }', "give the button's `label`"),
    ],
)
def test_a_step_that_could_never_work_is_refused_at_load(tmp_path, step, told):
    from harness.errors import InputError
    from harness.matrix.load import load_matrix

    shutil.copy(ROOT / "matrices" / "red.png", tmp_path)
    (tmp_path / "m.toml").write_text(
        f'[[check]]\nname = "x"\n[[check.step]]\n{HELLO}\n[[check.step]]\n{step}\n'
    )
    with pytest.raises(InputError, match=r"m\.toml:[678]") as refused:
        load_matrix(tmp_path / "m.toml")
    assert told in str(refused.value)
