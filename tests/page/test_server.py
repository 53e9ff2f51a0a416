"""The page's server, with no browser."""

import asyncio
import base64
import shlex
import socket
import sys
import time
import zipfile

import aiohttp
import httpx
import pytest

from harness.page.board import Board
from harness.page.server import Site, listen, refusal, serve
from harness.page.step_judge import MOST_STEPS
from tests.page.support import serving
from tests.support import ROOT, harness

OWN = "127.0.0.1:8000"


@pytest.mark.parametrize(
    ("method", "headers", "allowed"),
    [
        ("GET", {"Host": OWN}, True),
        ("POST", {"Host": "localhost:8000", "Origin": "http://localhost:8000"}, True),
        ("GET", {}, False),
        ("GET", {"Host": "rebound.example:8000"}, False),
        ("GET", {"Host": "127.0.0.1:8000.example"}, False),
        ("GET", {"Host": OWN, "Origin": "http://127.0.0.1:8001"}, False),
        ("GET", {"Host": OWN, "Upgrade": "websocket"}, False),
        ("POST", {"Host": OWN}, False),
        ("POST", {"Host": OWN, "Origin": "null"}, False),
    ],
)
def test_only_the_page_itself_is_answered(method, headers, allowed):
    assert (refusal(8000, method, headers) == "") is allowed


@pytest.mark.anyio
async def test_the_browsers_address_leads_to_the_page_only_once():
    with listen(0) as listener:
        async with serve(Site(Board()), listener) as address, httpx.AsyncClient(trust_env=False) as client:
            assert str((await client.get(address.once, follow_redirects=True)).url) == address.page
            assert (await client.get(address.once)).status_code == 403


class Client:
    def __init__(self, address):
        self.address, self.origin = address, address.rsplit("/", 2)[0]
        self.http = httpx.Client(
            base_url=address, headers={"Origin": self.origin}, trust_env=False, timeout=30
        )
        self.rooms = {(room["platform"], room["title"]): id for id, room in self.board("rooms").items()}

    def board(self, name):
        async def first():
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(self.address + "changes", origin=self.origin) as link,
            ):
                return await link.receive_json()

        return {id: item for each, id, item in asyncio.run(first()) if each == name}

    def do(self, command, room, **given):
        return self.http.post(f"do/{command}", json={"room": self.rooms[room], **given})

    def toml(self, room, holding):
        deadline = time.monotonic() + 30
        while holding not in (toml := self.board("takes").get(self.rooms[room], {}).get("toml", "")):
            assert time.monotonic() < deadline, toml
            time.sleep(0.05)
        return toml


@pytest.fixture(scope="module")
def client(project):
    with serving(project) as address:
        client = Client(address)
        with client.http:
            yield client


def test_nothing_is_served_without_the_key_or_to_another_site(client):
    page = client.http.get("")
    assert "default-src 'none'; script-src 'self'" in page.headers["Content-Security-Policy"]
    for path in ("/", "/main.js", "/wrong/", "/wrong/changes", "/é/"):
        assert client.http.get(client.origin + path).status_code == 403
    for headers in ({"Host": "rebound.example"}, {"Origin": "http://other.example"}):
        assert client.http.get("", headers=headers).status_code == 403
        assert client.http.post("do/restart", headers=headers, json={}).status_code == 403
    for name in ("html.py", "..%2Fserver.py", "files/telegram/1", "files/other/1"):
        assert client.http.get(name).status_code == 404


def file(name, content, **more):
    return [{"name": name, "content": base64.b64encode(content).decode(), **more}]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"action": "dance"}, "action"),
        ({"action": "send", "value": " "}, "empty"),
        ({"action": "send", "value": "x" * 5000}, "TOO_LONG"),
        ({"action": "react", "value": "👍"}, "needs a message"),
        ({"action": "click", "value": 0, "subject": 999}, "no longer there"),
        ({"action": "location", "value": [99, 0]}, "up to 90"),
        ({"action": "wait", "value": "{soon}"}, "soon"),
        ({"action": "hook", "value": "absent"}, "no hook `absent`"),
        ({"action": "suggest", "value": "/a"}, "no such thing on Telegram"),
        (
            {"action": "send", "value": "", "files": file("a.png", b"text", kind="photo")},
            "no known media type",
        ),
        ({"action": "send", "value": "", "files": file("../a", b"text")}, "name"),
    ],
)
def test_an_action_that_cannot_be_done_is_refused_with_its_cause(client, given, cause):
    answer = client.do("act", ("telegram", "Topic 1"), **given)
    assert answer.status_code == 400
    assert cause in answer.json()["cause"]
    assert "Nothing has been recorded" in client.do("run", ("telegram", "Topic 1")).json()["cause"]


def test_oversized_and_broken_requests_are_refused(client):
    large = client.do(
        "act", ("telegram", "DM"), action="send", files=file("a.bin", bytes(10 * 2**20 + 1)), value=""
    )
    assert large.json()["cause"] == "a.bin is over the limit of 10 MiB."
    assert client.http.post("do/act", content=bytes(33 * 2**20)).status_code == 413
    for body in (b"{", b'"\\ud800"', b"[" * 100_000, b"[]"):
        assert client.http.post("do/act", content=body).status_code == 400


def test_a_silence_and_a_file_are_recorded_for_both_platforms(client, project):
    room = ("discord", "Group")
    client.do("act", room, action="send", value="ping a")
    client.toml(room, "pong a")
    client.do("act", room, action="send", value="Read the attached file", files=file("n.txt", b"{x}\n"))
    client.toml(room, "It says")
    client.do("act", room, action="send", value="ping b", mention=False)
    assert client.toml(room, "expect.silence").endswith('send = "ping a"\nexpect.reply = true\n')
    client.do("name", room, name="quiet", everywhere=True)
    assert client.do("save", room, path="m.toml").json() == {"path": "m.toml", "check": "quiet"}
    run = harness("run", "--sandbox", "--matrix", "m.toml", "--settle", "200ms", "--json", cwd=project)
    assert run.verdicts == {"telegram/group/quiet": "passed", "discord/group/quiet": "passed"}


def test_a_faulty_answer_is_never_proposed_as_the_right_one(tmp_path):
    room = ("telegram", "DM")
    bot = shlex.join([sys.executable, "-m", "harness.sandbox.demo", "--defect", "raw-error"])
    with serving(tmp_path, "--bot-cmd", bot) as address, (client := Client(address)).http:
        client.do("act", room, action="send", value="ping x")
        assert client.toml(room, "expect").endswith("expect.reply = true\n")
        reasons = {line.get("failure", {}).get("reason") for line in client.board("lines").values()}
    assert "raw_error" in reasons


def test_the_calls_that_the_bot_made_as_it_started_are_listed(client):
    calls = {call["call"] for call in client.board("calls").values()}
    assert {"getMe", "GET /users/@me"} <= calls
    assert "GET /channels/{channel_id}" not in calls  # A driver's, with the bot's token.


def test_what_keeps_the_page_from_starting_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = harness("chat", "--no-open", "--port", taken.getsockname()[1], cwd=tmp_path)
    dead = harness("chat", "--no-open", "--bot-cmd", "false", cwd=tmp_path)
    absent = harness("chat", "--no-open", "--run", "abc", cwd=tmp_path)
    for done, cause in ((busy, "already in use"), (dead, "exited"), (absent, "no transcript")):
        assert (done.code, done.out, cause in done.err) == (2, "", True), done.err


def test_the_wheel_holds_the_pages_files(tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    with zipfile.ZipFile(next(builder.build(directory=str(tmp_path), versions=["standard"]))) as wheel:
        held = set(wheel.namelist())
    needed = [*ROOT.glob("harness/page/static/*"), *ROOT.glob("harness/report/*.[cj]*")]
    assert len(needed) > 10
    assert {path.relative_to(ROOT).as_posix() for path in needed} <= held


@pytest.mark.slow
def test_the_models_answer_is_recorded_in_the_chat_that_asked(tmp_path):
    rooms = {"first": ("telegram", "DM"), "second": ("telegram", "Topic 1")}
    with (
        serving(tmp_path, "--model", "scripted", "--platform", "telegram") as address,
        (client := Client(address)).http,
    ):
        for word, room in rooms.items():
            client.do("act", room, action="send", value=f"the {word} question")
        client.do("act", ("telegram", "Group"), action="wait", value="1ms")
        deadline, answered = time.monotonic() + 30, 0
        while answered < len(rooms):
            assert time.monotonic() < deadline
            for call, item in client.board("model").items():
                if item.get("waiting"):
                    word = next(word for word in rooms if word in item["messages"][-1][1])
                    answered += client.do("answer", rooms[word], call=call, line={"says": word}).is_success
        for word, room in rooms.items():
            assert f'model = [{{ says = "{word}" }}]' in client.toml(room, "says")


@pytest.mark.slow
def test_a_past_run_marks_the_answer_that_went_to_the_wrong_place(tmp_path):
    bot = shlex.join([sys.executable, "-m", "harness.sandbox.demo", "--defect", "wrong-thread"])
    step = '[[check.step]]\nsend = "ping {nonce}"\nexpect.contains = "pong {nonce}"\n'
    (tmp_path / "m.toml").write_text(f'[[check]]\nname = "ping"\nwhere = "thread"\n{step}')
    harness("telegram", "--sandbox", "--bot-cmd", bot, "--matrix", "m.toml", "--timeout", "3", cwd=tmp_path)
    run = next(tmp_path.glob(".harness/runs/*"))
    with serving(tmp_path, "--run", run) as address, (client := Client(address)).http:
        (cell,) = client.board("cells").values()
    (chat,) = cell["chats"]
    at_fault = chat["lines"][chat["fault"]][1]
    assert (cell["reason"], 'class="line bot"' in at_fault, "pong" in at_fault) == ("wrong_place", True, True)


@pytest.mark.slow
def test_a_full_recording_says_so_and_can_still_be_edited(client):
    room = ("telegram", "Topic 2")
    for _ in range(MOST_STEPS + 4):
        client.do("act", room, action="wait", value="1ms")
    client.do("name", room, name="full", everywhere=False)
    client.do("drop", room, step=0)
    take = client.board("takes")[client.rooms[room]]
    assert (take["name"], take["full"], len(take["steps"])) == ("full", MOST_STEPS, MOST_STEPS - 1)


@pytest.mark.slow
def test_a_bot_for_one_platform_needs_no_flag(tmp_path):
    bot = shlex.join([sys.executable, str(ROOT / "docs" / "tutorial" / "bot.py")])
    with serving(tmp_path, "--bot-cmd", bot) as address:
        assert httpx.get(address).status_code == 200
