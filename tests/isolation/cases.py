"""What an isolated bot can and cannot do. `lane.py` runs this once for each way to contain one."""

import json
import os
import pickle
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing, nullcontext
from pathlib import Path

import anyio
import pytest

import harness
from harness.core.http import HttpAnswer, HttpCalled, HttpScript
from harness.core.model import ModelOptions
from harness.core.sandbox_events import Refused
from harness.core.values import Platform
from harness.errors import InputError
from harness.sandbox.isolation import copied, guard, mirror
from tests import support
from tests.isolation.support import (
    POLLS,
    PYTHON,
    SHOP,
    SHOP_ADDRESS,
    TELEGRAM,
    greeter,
    ran,
    snapshot,
    started,
)

pytestmark = pytest.mark.anyio

HAS_NAMESPACES = os.environ["ISOLATION"] == "namespaces"
needs_namespaces = pytest.mark.skipif(not HAS_NAMESPACES, reason="this takes namespaces")
without_namespaces = pytest.mark.skipif(HAS_NAMESPACES, reason="this is about the copy")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")


@pytest.fixture(params=["namespaces"] if HAS_NAMESPACES else ["kernel", "preload"])
def mode(request, monkeypatch):
    """`preload` is a machine whose kernel helps with nothing, such as a Mac."""
    if request.param == "preload":
        monkeypatch.setattr(copied, "kernel_limits_writes", lambda: False)
        monkeypatch.setattr(guard, "open_guard", lambda *_: nullcontext())
    return request.param


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my bot, v2"
    (folder / "data").mkdir(parents=True)
    (folder / "data" / "users.json").write_text("real users")
    with closing(sqlite3.connect(folder / "bot.db")) as database, database:
        database.executescript(
            "pragma journal_mode=wal; create table users(name); insert into users values ('Ann')"
        )
    return folder


def names_in(database):
    with closing(sqlite3.connect(database)) as opened:
        return [name for (name,) in opened.execute("select name from users")]


# Files


async def test_a_run_says_how_the_bot_is_contained(mode, project):
    (line,) = (await ran(project, "")).told
    said = {
        "namespaces": "Isolation: namespaces.",
        "kernel": "The kernel refuses",
        "preload": "a preload refuses",
    }
    assert line.startswith("Isolation: ")
    assert said[mode] in line


async def test_the_bot_reads_the_project_and_the_home_and_its_changes_are_dropped(mode, project, home):
    (home / ".mybot").mkdir()
    (home / ".mybot" / "settings").write_text("real settings")
    (project / "linked").symlink_to(project / "data" / "users.json")
    before = snapshot(project, home)
    code = f"""
settings = pathlib.Path.home() / ".mybot" / "settings"
print(open("data/users.json").read(), settings.read_text())
open("linked", "w").write("nobody")
print(open("data/users.json").read())
with sqlite3.connect("bot.db") as database:
    database.execute("delete from users")
shutil.rmtree("data")
os.mkdir("data")
settings.write_text("changed")
(pathlib.Path.home() / "new").write_text("new")
print(os.listdir("data"), settings.read_text(), os.getuid() == {os.getuid()})
"""
    bot = await ran(project, code)
    assert bot.printed == ["real users real settings", "nobody", "[] changed True"]
    assert snapshot(project, home) == before
    assert names_in(project / "bot.db") == ["Ann"]


async def test_a_whole_path_does_not_lead_to_the_real_file(mode, project, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    (elsewhere / "folder").mkdir(parents=True)
    (elsewhere / "notes").write_text("real notes")
    (project / "node_modules").mkdir()
    before = snapshot(project, elsewhere)
    code = f"""
attempt(lambda: open({str(project / "data" / "users.json")!r}, "w").close())
attempt(lambda: sqlite3.connect({str(project / "bot.db")!r}).executescript("delete from users"))
attempt(lambda: open("../elsewhere/notes", "a").write("more"))
attempt(lambda: os.remove({str(elsewhere / "notes")!r}))
attempt(lambda: shutil.rmtree({str(elsewhere / "folder")!r}))
attempt(lambda: open("node_modules/new", "w").close())
"""
    bot = await ran(project, code)
    assert bot.printed == ["done" if mode == "namespaces" else "refused"] * 6
    assert snapshot(project, elsewhere) == before
    # So that a check which fails for it is blocked, and does not blame the bot.
    gaps = [event for event in bot.events if isinstance(event, Refused) and event.unsupported]
    assert len(gaps) == (0 if mode == "namespaces" else 6)


@needs_node
async def test_a_node_bot_changes_no_real_file(mode, project):
    before, real = snapshot(project), json.dumps(str(project / "data" / "users.json"))
    code = f"""
await attempt(() => fs.writeFileSync("data/users.json", "nobody"));
await attempt(() => fs.writeFileSync({real}, "nobody"));
await attempt(() => fs.promises.truncate({real}));
await attempt(() => new Promise((ok, no) => fs.createWriteStream({real}).on("open", ok).on("error", no)));
await attempt(() => fs.rmSync({real}));
"""
    bot = await ran(project, node=code)
    assert bot.printed == ["done", *["done" if mode == "namespaces" else "refused"] * 4]
    assert snapshot(project) == before


async def test_a_shell_that_the_bot_starts_changes_no_real_file(mode, project):
    before = snapshot(project)
    whole_path = "" if mode == "preload" else f"'{project}/data'"
    code = f'subprocess.run("rm -r bot.db {whole_path}", shell=True, capture_output=True)\n'
    bot = await ran(project, code + 'print(os.path.exists("bot.db"))')
    assert bot.printed == ["False"]
    assert snapshot(project) == before


async def test_a_whole_path_in_the_command_or_a_variable_leads_to_the_bots_own_files(
    mode, project, monkeypatch
):
    monkeypatch.setenv("USERS", str(project / "data" / "users.json"))
    code = """
open(os.environ["USERS"], "w").write("nobody")
open(__file__, "a").close()
print(open("data/users.json").read())
"""
    bot = await ran(project, code, command=f"{PYTHON} '{project}/bot.py'")
    assert bot.printed == ["nobody"]
    assert (project / "data" / "users.json").read_text() == "real users"


async def test_writes_last_across_a_restart_and_the_users_edits_show(mode, project):
    (project / "text").write_text("old")
    code = """
open("count", "a").write("x")
print(open("count").read(), open("text").read(), os.path.exists("new"))
"""
    async with started(project, code) as bot:
        (project / "saved").write_text("edited")
        (project / "saved").rename(project / "text")
        (project / "new").touch()
        await bot.sandbox.restart_bot(TELEGRAM)
        await bot.sandbox.start_afresh([TELEGRAM])
    assert bot.printed == ["x old False", "xx edited True", "x edited True"]


async def test_the_two_copies_of_a_bot_share_no_file(mode, project):
    code = 'open("lock", "x").close()\nif "DISCORD_API_URL" in os.environ: os.execl(*%r)\n'
    demo = [sys.executable, sys.executable, "-m", "harness.sandbox.demo"]
    assert (await ran(project, code % demo, platforms=list(Platform))).printed == []


SLOW_TO_SAVE = """
import pickle, signal, time
def save(*_):
    with open("state/users", "wb") as file:
        time.sleep(1.5)
        pickle.dump("saved", file)
    os._exit(0)
signal.signal(signal.SIGTERM, save)
if os.path.exists("state/users"):
    print(pickle.load(open("state/users", "rb")))
os.makedirs("state", exist_ok=True)
"""


async def test_a_bot_has_time_to_save_at_a_restart(project):
    async with started(project, SLOW_TO_SAVE) as bot:
        await bot.sandbox.restart_bot(TELEGRAM)
    assert bot.printed == ["saved"]
    assert not (project / "state").exists()


async def test_a_bot_has_time_to_save_what_is_kept(project):
    await ran(project, SLOW_TO_SAVE, keep=["state/"])
    assert pickle.loads((project / "state" / "users").read_bytes()) == "saved"


async def test_only_kept_writes_reach_the_disk(mode, project, home):
    (project / "bot.log").write_text("old ")
    code = """
for path in ("logs/today", "bot.log", "other", os.path.expanduser("~/.mybot/cache")):
    with open(path, "a") as file:
        file.write("new")
"""
    await ran(project, code, keep=["logs/", "bot.log", "~/.mybot/"])
    kept = (project / "logs" / "today", project / "bot.log", home / ".mybot" / "cache")
    assert [path.read_text() for path in kept] == ["new", "old new", "new"]
    assert not (project / "other").exists()


async def test_a_kept_path_that_could_be_a_file_or_a_folder_is_refused(project):
    with pytest.raises(InputError, match='write "logs/"'):
        await ran(project, "", keep=["logs"])


async def test_the_bot_cannot_end_the_users_own_process(mode, project):
    if mode == "preload":
        pytest.skip("only the kernel can stop that")
    with subprocess.Popen(["sleep", "60"]) as users_bot:
        try:
            bot = await ran(project, f"attempt(lambda: os.kill({users_bot.pid}, 9))")
            assert (bot.printed, users_bot.poll()) == (["refused"], None)
        finally:
            users_bot.kill()


@without_namespaces
async def test_a_project_too_large_to_copy_is_refused_and_its_dependencies_do_not_count(project):
    (project / "node_modules").mkdir()
    for name in ("node_modules/large", "data/large"):
        with open(project / name, "wb") as file:
            file.truncate(mirror.MOST_BYTES + 1)
    with pytest.raises(InputError, match="contains over 2,048 MiB"):
        await ran(project, "")
    (project / "data" / "large").unlink()
    assert (await ran(project, 'print(os.listdir("node_modules"))')).printed == ["['large']"]


# The network


@pytest.mark.parametrize("language", ["python", pytest.param("node", marks=needs_node)])
@pytest.mark.parametrize("allowed", [False, True])
async def test_the_users_servers_and_other_hosts_are_reached_only_if_allowed(
    mode, project, language, allowed
):
    with (
        tempfile.TemporaryDirectory() as folder,
        greeter(("127.0.0.1", 0)) as database,
        greeter(f"{folder}/db.sock", socket.AF_UNIX) as database_socket,
        greeter((SHOP_ADDRESS, 0)) as shop,
        greeter((SHOP_ADDRESS, 0)) as by_address,
    ):
        targets = [("localhost", database.address[1]), (SHOP, shop.address[1]), by_address.address]
        addresses = [*(f"{host}:{port}" for host, port in targets), database_socket.address]
        code = {
            "python": "".join(f"ask({target!r})\n" for target in targets)
            + f"ask({addresses[-1]!r}, socket.AF_UNIX)",
            "node": "".join(f"await ask({port}, {host!r});" for host, port in targets)
            + f"await ask({addresses[-1]!r})",
        }
        bot = await ran(project, **{language: code[language]}, allow=addresses if allowed else ())
    assert bot.printed == ["hello" if allowed else "refused"] * 4
    assert [each.visits for each in (database, database_socket, shop, by_address)] == [int(allowed)] * 4
    assert sorted(bot.refused_hosts) == ([] if allowed else sorted(addresses))
    assert allowed or all(any(f'allow_hosts = ["{each}"]' in line for line in bot.told) for each in addresses)


async def test_an_allowed_host_is_allowed_only_on_its_port_and_a_wildcard_covers_a_domain(mode, project):
    with greeter((SHOP_ADDRESS, 0)) as first, greeter((SHOP_ADDRESS, 0)) as second:
        ports = first.address[1], second.address[1]
        code = "".join(f"ask(({SHOP!r}, {port}))\n" for port in ports) + "ask(('pay.example', 443))"
        bot = await ran(project, code, allow=[f"*.shop.example:{ports[0]}"])
    assert bot.printed == ["hello", "refused", "refused"]
    assert bot.refused_hosts == [f"{SHOP}:{ports[1]}", "pay.example"]


async def test_a_program_with_no_preload_is_refused_too(mode, project):
    if mode == "preload":
        pytest.skip("only the kernel can stop that")
    with greeter(("127.0.0.1", 0)) as database, greeter((SHOP_ADDRESS, 0)) as shop:
        tries = (
            f"(cat </dev/tcp/{host}/{port}) 2>/dev/null || echo refused"
            for host, port in (database.address, shop.address)
        )
        bot = await ran(project, command=f"{'; '.join(tries)}; {PYTHON} polls.py")
    assert (bot.printed, database.visits, shop.visits) == (["refused"] * 2, 0, 0)
    assert bot.refused_hosts == [f"localhost:{database.address[1]}", f"{SHOP_ADDRESS}:{shop.address[1]}"]


OWN_SERVER = """
import http.server, threading
class Hello(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"mine")
    def log_message(self, *_): pass
port = int(os.environ["HARNESS_BOT_PORT"])
threading.Thread(target=http.server.HTTPServer(("127.0.0.1", port), Hello).serve_forever).start()
import urllib.request
print(port, urllib.request.urlopen(f"http://localhost:{port}").read().decode())
"""


async def test_the_bots_own_server_is_reached_by_the_bot_and_by_a_test(mode, project):
    async with started(project, OWN_SERVER) as bot:
        port, heard = bot.printed[0].split()
        from_outside = await anyio.to_thread.run_sync(
            lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}").read()
        )
    assert (heard, from_outside, bot.refused_hosts) == ("mine", b"mine", [])


@needs_namespaces
async def test_a_webhook_goes_to_the_bot_and_not_to_the_users_server_on_that_port(project):
    with greeter(("127.0.0.1", 0)) as users_real_bot:
        port = users_real_bot.address[1]
        code = f"""
import urllib.request
urllib.request.urlopen("{{TELEGRAM_API_URL}}/bot1:a/setWebhook?url=http://localhost:{port}/".format(**os.environ))
server = socket.create_server(("127.0.0.1", {port}))
while True:
    print(server.accept()[0].recv(4).decode())
"""
        async with started(project, code) as bot:
            server = bot.sandbox.servers[TELEGRAM]
            await server.person_says(server.group_lane(), "hello")
            with anyio.fail_after(30):
                while "POST" not in bot.printed:
                    await anyio.sleep(0.01)
    assert (users_real_bot.visits, bot.refused_hosts) == (0, [])


async def test_a_platform_cannot_be_allowed(project):
    for host in ("api.telegram.org", "*.discord.com", "149.154.167.51"):
        with pytest.raises(InputError, match="never reaches the real platform"):
            await ran(project, "", allow=[host])


# Any language

WITH_NO_PRELOAD = f"env -u PYTHONPATH {PYTHON} bot.py"
OWN_TOKEN = "7000000001:" + "r" * 35


@needs_namespaces
async def test_the_real_names_lead_to_the_sandbox_over_tls_with_any_token(project):
    code = f"""
import json, urllib.request
def get(url, **headers):
    return json.load(urllib.request.urlopen(urllib.request.Request(url, headers=headers)))
print(get("https://api.telegram.org/bot{OWN_TOKEN}/getMe")["result"]["username"])
for url in ("https://api.openai.com/v1/models", "https://openrouter.ai/api/v1/models"):
    print(get(url, Authorization="Bearer own")["object"])
"""
    bot = await ran(project, code, command=WITH_NO_PRELOAD, model=ModelOptions())
    assert bot.printed == ["sandbox_bot", "list", "list"]


@needs_namespaces
async def test_discords_names_lead_to_the_sandbox_and_its_gateway_takes_any_token(project):
    code = """
import aiohttp, asyncio
async def main():
    async with aiohttp.ClientSession(headers={"Authorization": "Bot own"}) as http:
        print(await (await http.put("https://discord.com/api/v10/applications/7/commands", json=[])).json())
        gateway = await http.ws_connect("wss://gateway.discord.gg/?v=10&encoding=json")
        await gateway.send_json({"op": 2, "d": {"token": "own", "intents": 1, "properties": {}}})
        async for frame in gateway:
            if frame.json()["t"] == "READY":
                print(frame.json()["d"]["user"]["bot"])
            if frame.json()["op"] == 1:
                await gateway.send_json({"op": 1, "d": 2})
asyncio.run(main())
"""
    bot = await ran(project, code, command=WITH_NO_PRELOAD, platforms=[Platform.DISCORD])
    assert bot.printed == ["[]", "True"]


@needs_namespaces
async def test_a_bot_with_roots_of_its_own_is_told_so(project):
    code = """
import ssl, urllib.request
no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
urllib.request.urlopen("https://api.telegram.org/bot1:a/getMe", context=no_roots)
"""
    with pytest.raises(InputError, match="compiled in") as caught:
        await ran(project, code, command=WITH_NO_PRELOAD)
    assert "SSL_CERT_FILE" in caught.value.fix


@needs_namespaces
async def test_the_authority_is_in_no_store_of_the_users(project, home):
    bundle = Path("/etc/ssl/certs/ca-certificates.crt")
    before = bundle.read_bytes()
    bot = await ran(project, f"print(open({str(bundle)!r}).read().count('BEGIN CERTIFICATE'))")
    assert (bot.printed, bundle.read_bytes(), list(home.iterdir())) == (["1"], before, [])


@without_namespaces
async def test_without_namespaces_a_bot_with_no_preload_never_reaches_the_platform(mode, project):
    code = "socket.create_connection(('api.telegram.org', 443))"
    with pytest.raises(InputError, match=r"only .*Python (and|or) Node") as caught:
        await ran(project, code, command=WITH_NO_PRELOAD)
    assert "sysctl" in caught.value.fix
    assert ("was not started" in caught.value.cause) == (mode == "preload")


async def test_an_agent_can_look_the_platform_up_and_finds_a_public_address(mode, project):
    code = """
import ipaddress
print(ipaddress.ip_address(socket.getaddrinfo("api.telegram.org", 443)[0][4][0]).is_global)
"""
    assert (await ran(project, code)).printed == ["True"]


# As a user meets it

LISTS_USERS = """
import json, os, sqlite3, urllib.request
def call(method, **values):
    url = f"https://api.telegram.org/bot1:own/{method}"
    asked = urllib.request.Request(url, json.dumps(values).encode(), {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(asked))["result"]
database, offset = sqlite3.connect("bot.db", isolation_level=None), 0
while True:
    for update in call("getUpdates", offset=offset, timeout=20):
        offset, message = update["update_id"] + 1, update["message"]
        if message["text"].startswith("/pay"):
            try:
                urllib.request.urlopen("https://pay.example/charge")
            except OSError:
                continue
        if message["text"].startswith("/join"):
            database.execute("insert into users values ('Cy')")
        names = " ".join(name for (name,) in database.execute("select name from users"))
        call("sendMessage", chat_id=message["chat"]["id"], text=f"Users: {names}")
"""
SEED = "import sqlite3; sqlite3.connect('bot.db').executescript(\"insert into users values ('Bo')\")"
CHECKS = """
[[check]]
name = "users"
where = "dm"
step = [{ hook = "seed" }, { send = "/join", expect.equals = "Users: Ann Bo Cy" }]
"""


@pytest.fixture
def user_bot(project):
    (project / "bot.py").write_text(LISTS_USERS)
    (project / "checks.toml").write_text(CHECKS)
    (project / "harness.toml").write_text(
        f'platforms = "telegram"\nmatrices = "checks.toml"\nsettle = "100ms"\n'
        f"hooks.seed = {json.dumps([sys.executable, '-c', SEED])}\n"
        f"sandbox.bot_cmd = {json.dumps(f'{PYTHON} bot.py')}\n"
    )
    return project


def test_a_hook_seeds_what_the_bot_sees_and_each_run_starts_from_the_same_state(user_bot):
    for _ in range(2):
        done = support.harness("run", "--sandbox", cwd=user_bot)
        assert (done.code, done.err.count("Isolation: ")) == (0, 1), done.text
    assert names_in(user_bot / "bot.db") == ["Ann"]


def test_with_no_isolate_the_writes_are_real(user_bot):
    done = support.harness("run", "--sandbox", "--no-isolate", cwd=user_bot)
    assert (done.code, "Isolation: off" in done.err) == (0, True), done.text
    assert names_in(user_bot / "bot.db") == ["Ann", "Bo", "Cy"]


def test_a_check_that_lacks_its_answer_after_a_refused_host_is_blocked(user_bot):
    (user_bot / "checks.toml").write_text(CHECKS.replace("users", "pay").replace("/join", "/pay"))
    done = support.harness("run", "--sandbox", "--json", "--timeout", "2s", cwd=user_bot)
    assert done.verdicts == {"telegram/dm/pay": "host_refused"}
    assert 'allow_hosts = ["pay.example"]' in done.err


def test_a_python_test_seeds_and_inspects_the_bots_database(user_bot):
    (user_bot / ".venv").mkdir()
    (user_bot / ".venv" / "pyvenv.cfg").touch()
    with harness.connect(config=user_bot) as bot, bot.chat(where="dm") as chat:
        with closing(sqlite3.connect(bot.files() / "bot.db")) as database, database:
            database.execute("insert into users values ('Bo')")
        chat.send("/join", equals="Users: Ann Bo Cy")
        assert names_in(bot.files() / "bot.db") == ["Ann", "Bo", "Cy"]
    assert names_in(user_bot / "bot.db") == ["Ann"]
    assert (user_bot / ".venv" / "pyvenv.cfg").exists()


def test_the_pytest_fixture_gives_the_bots_files(user_bot):
    (user_bot / "test_bot.py").write_text(
        "import sqlite3\n"
        "def test_join(harness_new_chat, harness_bot_files):\n"
        "    harness_new_chat('dm').send('/join')\n"
        "    users = sqlite3.connect(harness_bot_files / 'bot.db').execute('select * from users')\n"
        "    assert len(users.fetchall()) == 2\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=user_bot, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert names_in(user_bot / "bot.db") == ["Ann"]


def serving(project, *options, **env):
    argv = [sys.executable, "-m", "harness", "sandbox", "--platform", "telegram", "--json", *options]
    return subprocess.Popen(argv, cwd=project, env=os.environ | env, stdout=subprocess.PIPE)


def test_each_run_against_a_serving_sandbox_starts_from_the_same_state_and_the_newest_code(user_bot):
    with serving(user_bot, "--bot-cmd", f"{PYTHON} bot.py") as served:
        try:
            served.stdout.readline()
            assert [support.harness("run", "--sandbox", cwd=user_bot).code for _ in range(2)] == [0, 0]
            (user_bot / "bot.py").write_text(LISTS_USERS.replace("Users:", "Broken:"))
            assert support.harness("run", "--sandbox", "--timeout", "1s", cwd=user_bot).code == 1
        finally:
            served.terminate()


def running(mark):
    """The processes whose command line has this mark."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if mark.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


async def test_nothing_is_left_after_kill_9_by_the_time_of_the_next_run(project, monkeypatch):
    stubborn = "import os, signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nopen('new', 'w')\n"
    (project / "bot.py").write_text(f"{stubborn}if not os.fork(): os.setsid(); signal.pause()\n{POLLS}")
    mark = f"mark-{os.getpid()}"
    with tempfile.TemporaryDirectory() as temporary:
        with serving(project, "--bot-cmd", f"{PYTHON} bot.py {mark}", TMPDIR=temporary) as served:
            served.stdout.readline()
            assert len(running(mark)) > 2
            served.send_signal(signal.SIGKILL)
        deadline = time.monotonic() + 30
        while running(mark):
            assert time.monotonic() < deadline
            await anyio.sleep(0.05)
        assert os.listdir(temporary)
        monkeypatch.setattr(tempfile, "tempdir", temporary)
        await ran(project, "")
        assert os.listdir(temporary) == []
    assert not (project / "new").exists()


def test_watch_runs_once_for_each_edit_and_not_for_the_bots_writes(user_bot):
    (user_bot / "texts.json").write_text("{}")
    (user_bot / "bot.py").write_text(f"open('state.yaml', 'w'); open('logs/state.yaml', 'w')\n{LISTS_USERS}")
    with (user_bot / "harness.toml").open("a") as config:
        config.write('sandbox.keep_writes = "logs/"\n')
    argv = [sys.executable, "-m", "harness", "run", "--sandbox", "--watch"]
    with subprocess.Popen(
        argv, cwd=user_bot, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as watch:

        def next_round():
            lines = []
            while not (line := watch.stdout.readline() or "Waiting").startswith("Waiting"):
                lines.append(line.split(" ")[0])
            return lines.count("Isolation:"), lines.count("PASSED")

        try:
            assert next_round() == (1, 1)
            (user_bot / "texts.json").write_text('{"hello": "Hi"}')
            assert next_round() == (1, 1)
        finally:
            watch.send_signal(signal.SIGINT)


CALLS_AN_API = {
    "urllib": [
        sys.executable,
        "-c",
        "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())",
    ],
    "httpx": [sys.executable, "-c", "import sys, httpx; print(httpx.get(sys.argv[1]).text)"],
    "aiohttp": [
        *(sys.executable, "-c"),
        "import aiohttp, asyncio, sys\n"
        "async def get():\n"
        "    async with aiohttp.request('GET', sys.argv[1]) as answer: print(await answer.text())\n"
        "asyncio.run(get())",
    ],
    "fetch": ["node", "-e", "fetch(process.argv[1]).then((answer) => answer.text()).then(console.log)"],
    "node": [
        *("node", "-e"),
        "require(process.argv[1].split(':')[0]).get(process.argv[1], (got) => got.pipe(process.stdout))",
    ],
    "no preload": [
        *("env", "-u", "PYTHONPATH", sys.executable, "-c"),
        "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())",
    ],
}
ASKS_WHEN_TOLD = """
import sys, threading, time
def ask_when_told():
    folder = pathlib.Path(os.environ["HARNESS_BOT_DIR"])
    for turn in ("first", "second"):
        while not (folder / turn).exists():
            time.sleep(0.02)
        done = subprocess.run({command!r}, capture_output=True, text=True)
        print(done.stdout.strip() or "refused")
threading.Thread(target=ask_when_told, daemon=True).start()
"""


@pytest.mark.parametrize("scheme", ["https", "http"])
@pytest.mark.parametrize("client", CALLS_AN_API)
async def test_an_outside_api_answers_as_scripted_and_then_is_refused(project, mode, client, scheme):
    if not shutil.which(CALLS_AN_API[client][0]) or (client == "no preload" and mode != "namespaces"):
        pytest.skip("this client is not installed, or takes namespaces")
    command = [*CALLS_AN_API[client], f"{scheme}://{SHOP}/price?of=tea"]
    answer = HttpAnswer(0, 0, f"{scheme}://{SHOP}/pri*", body="3 euros")
    async with started(project, ASKS_WHEN_TOLD.format(command=command)) as bot:
        folder = Path(dict(bot.sandbox.hook_launch(TELEGRAM).variables)["HARNESS_BOT_DIR"])
        for count, (turn, script) in enumerate({"first": HttpScript("n", (answer,)), "second": None}.items()):
            await bot.sandbox.script_http(TELEGRAM, script)
            (folder / turn).touch()
            with anyio.fail_after(60):
                while len(bot.printed) <= count:
                    await anyio.sleep(0.02)
    assert bot.printed == ["3 euros", "refused"]
    calls = [event for event in bot.events if isinstance(event, HttpCalled)]
    assert calls == [HttpCalled("n", "GET", f"{SHOP}/price?of=tea", 0, 0, 200)]
