"""The preloads, between real HTTP clients and a server that records what arrives.

Beneath each preload lies the net of tests/interop/bots, which ends the process at a dial that gets through.
"""

import ast
import json
import os
import shutil
import subprocess
import sys
import threading
import venv
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness.core.values import Platform
from harness.sandbox.supervisor.environment import bot_environment
from harness.sandbox.supervisor.preload.harness_preload import routes
from tests.support import ROOT

BOTS = ROOT / "tests" / "interop" / "bots"
OWN = "7000000001:" + "r" * 35
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")

HOSTS = {
    "api.telegram.org": "telegram",
    "API.Telegram.ORG.": "telegram",
    "149.154.167.51": "telegram",
    "91.108.56.130": "telegram",
    "2001:67c:4e8:f002::a": "telegram",
    "::ffff:149.154.167.220": "telegram",
    "discord.com": "discord",
    "gateway-us-east1-b.discord.gg": "discord",
    "cdn.discordapp.com": "discord",
    "notdiscord.com": None,
    "telegram.org.example": None,
    "llm.example": None,
    "api.openai.com": "model",
    "149.154.176.1": None,
    "127.0.0.1": None,
    "::1": None,
}
BOTH = {
    "TELEGRAM_BOT_TOKEN": "1:t",
    "TELEGRAM_API_URL": "http://127.0.0.1:1",
    "DISCORD_BOT_TOKEN": "NDI.d",
    "DISCORD_API_URL": "http://127.0.0.1:2/api/v10",
    "DISCORD_GATEWAY_URL": "ws://127.0.0.1:2/gateway",
    "HARNESS_MODEL_URL": "http://127.0.0.1:4/v1",
}
DUMMY = f"Bearer {routes.MODEL_KEY}"
ROUTES = [
    (f"https://api.telegram.org/bot{OWN}/getMe?a=%20", "", ["http://127.0.0.1:1/bot1:t/getMe?a=%20", ""]),
    ("https://api.telegram.org/file/botNone/a/b.txt", "", ["http://127.0.0.1:1/file/bot1:t/a/b.txt", ""]),
    (f"https://mirror.example/tg/bot{OWN}/getMe", "", ["http://127.0.0.1:1/bot1:t/getMe", ""]),
    ("http://127.0.0.1:1/botown/getMe", "", ["http://127.0.0.1:1/bot1:t/getMe", ""]),
    (
        "https://discord.com/api/v9/users/@me",
        "Bot own",
        ["http://127.0.0.1:2/api/v10/users/@me", "Bot NDI.d"],
    ),
    (
        "https://mirror.example/api/v10/gateway",
        "Bot own",
        ["http://127.0.0.1:2/api/v10/gateway", "Bot NDI.d"],
    ),
    *(
        (
            f"https://discord.com/api/v10/applications/{given}/commands",
            "Bot own",
            [f"http://127.0.0.1:2/api/v10/applications/{used}/commands", "Bot NDI.d"],
        )
        for given, used in [("7", 42), ("", 42), ("undefined", 42), ("YOUR_ID", 42), ("@me", "@me")]
    ),
    ("https://discord.com/api/webhooks/1/x", "", ["http://127.0.0.1:2/api/v10/webhooks/1/x", ""]),
    ("wss://gateway.discord.gg/?v=10", "", ["ws://127.0.0.1:2/gateway?v=10", ""]),
    ("https://cdn.discordapp.com/avatars/1.png", "", ["http://127.0.0.1:2/avatars/1.png", ""]),
    ("https://api.openai.com/v1/responses", "Bearer k", ["http://127.0.0.1:4/v1/responses", DUMMY]),
    ("https://api.anthropic.com/v1/messages?beta=1", "", ["http://127.0.0.1:4/v1/messages?beta=1", DUMMY]),
    ("https://openrouter.ai/api/v1/models", "Bearer k", ["http://127.0.0.1:4/v1/models", DUMMY]),
    ("https://llm.example/api/v1/bots/chat", "Bearer k", None),
    ("http://127.0.0.1:3/api/chat", "", None),
]


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        body = f"{self.path} {self.headers.get('Authorization', '')}".strip().encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def variables():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield {
            name: value.replace("1:1", "1:2").replace("1:2", f"1:{server.server_port}")
            for name, value in BOTH.items()
        }
        server.shutdown()


def run(argv, platform, variables, **ambient):
    own = {name: value for name, value in variables.items() if name.startswith(platform.upper())}
    env = bot_environment({"PATH": os.environ["PATH"], **ambient}, [platform], own)
    env["NODE_OPTIONS"] = f"--require {json.dumps(str(BOTS / 'offline.cjs'))} {env['NODE_OPTIONS']}"
    done = subprocess.run(argv, env=env, cwd=BOTS, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


def python(code):
    return [sys.executable, "-c", f"import offline\n{code}"]


def test_python_knows_the_platforms_hosts_and_routes(monkeypatch):
    monkeypatch.setattr(routes, "sandbox", BOTH)
    assert {host: routes.platform_of(host) for host in HOSTS} == HOSTS
    for url, authorization, expected in ROUTES:
        assert routes.route(url, authorization) == (expected and tuple(expected))


def test_the_hosts_of_models_are_left_alone_unless_the_model_is_scripted(monkeypatch):
    monkeypatch.setattr(
        routes, "sandbox", {name: value for name, value in BOTH.items() if "MODEL" not in name}
    )
    assert (routes.platform_of("api.openai.com"), routes.route("https://api.openai.com/v1")) == (None, None)


def test_no_real_key_reaches_the_bot_or_the_scripted_model(variables):
    url = variables["TELEGRAM_API_URL"]
    model = {
        "HARNESS_MODEL_URL": f"{url}/v1",
        "OPENAI_API_KEY": routes.MODEL_KEY,
        "TELEGRAM_BOT_TOKEN": "1:t",
    }
    real = dict.fromkeys(("OPENAI_API_KEY", "OPENROUTER_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "the-real-one")
    assert "the-real-one" not in str(env := bot_environment(real, [Platform.TELEGRAM], model))
    code = (
        f"import httpx2; print(httpx2.get('{url}/v1/models', headers={{'Authorization': 'Bearer own'}}).text)"
    )
    assert subprocess.check_output(python(code), env=env, cwd=BOTS, text=True) == f"/v1/models {DUMMY}\n"


@needs_node
def test_node_has_the_same_rules():
    code = """
        const { platformOf, route } = require(process.argv[1]);
        const [hosts, routes] = JSON.parse(process.argv[2]);
        const routed = routes.map(([url, authorization]) => route(url, authorization));
        const pairs = routed.map((to) => to && [to.url, to.authorization]);
        console.log(JSON.stringify([hosts.map(platformOf), pairs]));
    """
    argv = ["node", "-e", code, f"{routes.FOLDER}/node.cjs", json.dumps([list(HOSTS), ROUTES])]
    hosts, routed = json.loads(subprocess.check_output(argv, env={**BOTH, "PATH": os.environ["PATH"]}))
    assert hosts == list(HOSTS.values())
    assert routed == [expected for _, _, expected in ROUTES]


def test_python_clients_are_redirected_past_a_proxy_and_a_dotenv(variables):
    code = f"""
import asyncio, os, urllib.request
os.environ.update(TELEGRAM_API_URL="https://api.telegram.org", no_proxy="", NO_PROXY="")
import aiohttp, httpx
url = "https://api.telegram.org/bot{OWN}/getMe"
async def main():
    async with aiohttp.ClientSession("https://api.telegram.org", trust_env=True) as session:
        print(await (await session.get("/bot{OWN}/getMe")).text())
    async with httpx.AsyncClient() as client:
        print((await client.get(url)).text)
    async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(http1=False, http2=True)) as client:
        print((await client.get(url)).text)
asyncio.run(main())
print(httpx.Client(transport=httpx.HTTPTransport(http1=False, http2=True)).get(url).text)
print(httpx.get(url, proxy="http://proxy.invalid:1").text)
print(urllib.request.urlopen(url).read().decode())
"""
    proxies = dict.fromkeys(("https_proxy", "http_proxy"), "http://proxy.invalid:1")
    assert run(python(code), Platform.TELEGRAM, variables, **proxies).stdout == "/bot1:t/getMe\n" * 6


def test_python_refuses_what_it_cannot_redirect(variables):
    code = """
import http.client, socket, ssl, urllib.request
def tunnel():
    http.client.HTTPSConnection("127.0.0.1", 1).set_tunnel("api.telegram.org")
for attempt in (
    lambda: socket.getaddrinfo(b"core.telegram.org", 443),
    lambda: socket.create_connection(("api.telegram.org", 443)),
    lambda: socket.socket().connect(("149.154.167.51", 443)),
    lambda: socket.socket().connect_ex(("91.108.56.130", 443)),
    lambda: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), False, "t.me"),
    lambda: urllib.request.urlopen("https://discord.com/api/v10/gateway"),
    tunnel,
):
    try:
        attempt()
    except OSError as error:
        print("harness sandbox" in str(error))
"""
    done = run(python(code), Platform.TELEGRAM, variables)
    assert done.stdout == "True\n" * 7
    assert "kept a connection to core.telegram.org from the real Telegram" in done.stderr
    assert "the real Discord: this process has no sandbox for it" in done.stderr


def test_python_leaves_other_hosts_alone(variables):
    code = """
import socket, _socket
_socket.getaddrinfo = lambda host, *rest: print("resolving", host) or []
socket.getaddrinfo("llm.invalid", 443)
"""
    assert run(python(code), Platform.TELEGRAM, variables).stdout == "resolving llm.invalid\n"


def test_the_users_sitecustomize_still_runs_and_nothing_is_imported_early(variables, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MINE = 1\nprint('mine')\n")
    code = "import sitecustomize, sys; print(sitecustomize.MINE, {'socket', 'ssl'} & set(sys.modules))"
    assert (
        run(python(code), Platform.DISCORD, variables, PYTHONPATH=str(tmp_path)).stdout == "mine\n1 set()\n"
    )


def test_a_python_child_with_a_cleared_environment_is_still_redirected(variables):
    child = "import urllib.request as u; print(u.urlopen('https://api.telegram.org/botx/a').read().decode())"
    code = f"import subprocess; subprocess.run({python(child)}, env={{}}, check=True)"
    assert run(python(code), Platform.TELEGRAM, variables).stdout == "/bot1:t/a\n"


def test_the_python_preload_needs_no_package_and_no_recent_syntax(variables, tmp_path):
    for source in Path(routes.FOLDER).rglob("*.py"):
        ast.parse(source.read_text(), feature_version=(3, 7))
    venv.create(tmp_path, symlinks=True)
    code = "import urllib.request as u; print(u.urlopen('https://api.telegram.org/botx/a').read().decode())"
    argv = [tmp_path / "bin" / "python", *python(code)[1:]]
    assert run(argv, Platform.TELEGRAM, variables).stdout == "/bot1:t/a\n"


def test_the_harness_itself_is_never_redirected(variables):
    code = f"""
import urllib.request
import harness.drivers.settings
print(urllib.request.urlopen("{variables["TELEGRAM_API_URL"]}/bot2:sender/getMe").read().decode())
"""
    assert run(python(code), Platform.TELEGRAM, variables).stdout == "/bot2:sender/getMe\n"


@needs_node
def test_node_clients_are_redirected_and_the_rest_is_refused(variables):
    code = """
        import { get } from "node:https";
        import net from "node:net";
        import dns from "node:dns/promises";
        import { text } from "node:stream/consumers";
        import { once } from "node:events";
        const url = "https://discord.com/api/v10/users/@me", headers = { Authorization: "Bot own" };
        console.log(await (await fetch(url, { headers })).text());
        console.log(await text((await once(get(url, { headers }), "response"))[0]));
        for (const attempt of [
            () => fetch("https://api.telegram.org/bot1:own/getMe"),
            () => once(get("https://api.telegram.org/bot1:own/getMe"), "response"),
            () => once(net.connect(443, "149.154.167.51"), "connect"),
            () => dns.lookup("status.discord.com"),
        ]) await attempt().catch((error) => console.log((error.cause ?? error).code));
        console.log((await dns.lookup("cdn.discordapp.com", { all: true }))[0].address);
        console.log(process.title);
    """
    done = run(
        ["node", "--input-type=module", "-e", code], Platform.DISCORD, variables, NODE_OPTIONS="--title=mine"
    )
    assert done.stdout.splitlines() == ["/api/v10/users/@me Bot NDI.d"] * 2 + ["ECONNREFUSED"] * 4 + [
        routes.STAND_IN_ADDRESSES["discord"],
        "mine",
    ]


@pytest.mark.parametrize(
    ("setting", "logged", "traces"),
    [
        ("logging.basicConfig(filename=os.devnull)", "getLogger('bot').exception('no')", 1),
        (
            "logging.getLogger('discord').addHandler(logging.NullHandler())",
            "getLogger('discord.x').exception('no')",
            1,
        ),
        (
            "logging.basicConfig()",
            "getLogger('TeleBot').error('no'); logging.getLogger('TeleBot').error('no')",
            1,
        ),
        ("logging.basicConfig()", "getLogger('bot').exception('no')", 1),
        ("", "getLogger('bot').exception('no')", 1),
        ("logging.basicConfig()", "getLogger('bot').error('handled by design')", 0),
        ("logging.basicConfig(filename=os.devnull, level=10)", "debug('for the curious', exc_info=True)", 0),
    ],
)
def test_a_logged_exception_is_printed_once_wherever_the_log_goes(variables, setting, logged, traces):
    code = f"import logging, os\n{setting}\n"
    code += f"try: 1 / 0\nexcept Exception: logging.{logged}"
    printed = run(python(code), Platform.TELEGRAM, variables)
    assert printed.stderr.count("Traceback (most recent call last)") == traces
