"""Where a request must go instead, and where nothing may go. `node.cjs` has the same rules."""

from __future__ import annotations

import os

FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_NAMES = (
    "TELEGRAM_BOT_TOKEN",
    "TELEGRAM_API_URL",
    "DISCORD_BOT_TOKEN",
    "DISCORD_API_URL",
    "DISCORD_GATEWAY_URL",
    "HARNESS_MODEL_URL",
)
_INHERITED = ("HARNESS_ISOLATION", "HARNESS_LIMITS", "HARNESS_TROUBLE", "HARNESS_SCRIPTED")
OUTSIDE_PREFIX = "/.outside/"
MODEL_HOSTS = ("api.openai.com", "api.anthropic.com", "openrouter.ai")
SERVED_HOSTS = {
    "telegram": ("api.telegram.org",),
    "discord": (
        "discord.com",
        "discordapp.com",
        "gateway.discord.gg",
        "cdn.discordapp.com",
        "media.discordapp.net",
    ),
    "model": MODEL_HOSTS,
}
STAND_IN_ADDRESSES = {"telegram": "11.0.0.1", "discord": "11.0.0.2", "model": "11.0.0.3"}
"""What those names resolve to. They look public, because agents refuse to fetch from a private address."""
MODEL_KEY = "sk-scripted-model-no-real-key"

sandbox: dict[str, str] = {}
"""The sandbox's variables as they were before the bot's own `.env` could change them."""
_inherited: dict[str, str] = {}
_refused: list[list[str]] = []
_noted: set[str] = set()


def remember_sandbox() -> None:
    _inherited.update((name, os.environ[name]) for name in _INHERITED if name in os.environ)
    saved = [pair.partition("=") for pair in os.environ.get("HARNESS_REDIRECT", "").split()]
    found = {name: value for name, _, value in saved} or os.environ
    for name in _NAMES:
        if name in found and ("://127.0.0.1:" in found[name] or name.endswith("TOKEN")):
            sandbox[name] = found[name]
    os.environ["HARNESS_REDIRECT"] = " ".join(map("=".join, sandbox.items()))


def token_for(platform: str) -> str | None:
    """None if this process has no sandbox for the platform."""
    if platform == "model":
        return MODEL_KEY if "HARNESS_MODEL_URL" in sandbox else None
    prefix = platform.upper()
    return sandbox.get(f"{prefix}_BOT_TOKEN") if f"{prefix}_API_URL" in sandbox else None


def is_sandbox(host: str, port: object) -> bool:
    return any(f"://{host}:{port}/" in f"{value}/" for value in sandbox.values())


def _name(host: object) -> str:
    return (host.decode("latin-1") if isinstance(host, bytes) else str(host)).lower().strip("[].")


def platform_of(host: object) -> str | None:
    """The platform that a host name or an address belongs to; or `model`, while that is scripted."""
    if not _refused:
        with open(os.path.join(FOLDER, "refused.txt"), encoding="ascii") as lines:
            _refused[:] = [line.split() for line in lines if not line.startswith("#")]
    name = _name(host)
    if name in MODEL_HOSTS and token_for("model"):
        return "model"
    if name in STAND_IN_ADDRESSES.values():
        return next(platform for platform, address in STAND_IN_ADDRESSES.items() if address == name)
    if ":" not in name and not name[-1:].isdigit():
        return next((platform for platform, domain in _refused if f".{name}".endswith(f".{domain}")), None)
    if name.startswith("127."):
        return None
    import ipaddress

    try:
        address = ipaddress.ip_address(name.partition("%")[0])
    except ValueError:
        return None
    address = getattr(address, "ipv4_mapped", None) or address
    return next(
        (p for p, network in _refused if "/" in network and address in ipaddress.ip_network(network)), None
    )


def is_platform_host(host: str) -> bool:
    return platform_of(host) in ("telegram", "discord")


def stand_in_address(host: object) -> str | None:
    """The address to give for a name that this process's sandbox serves."""
    for platform, names in SERVED_HOSTS.items():
        if _name(host) in names and token_for(platform):
            return STAND_IN_ADDRESSES[platform]
    return None


def report(kind: str, subject: str) -> bool:
    """Tell the harness, in the terms of `supervisor/trouble.py`. False if no harness started this bot."""
    import json

    try:
        pipe = os.open(_inherited.get("HARNESS_TROUBLE", ""), os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, json.dumps([kind, subject[:500]]).encode() + b"\n")
        finally:
            os.close(pipe)
    except OSError:
        return False
    return True


def note(platform: str, what: str, host: str = "") -> str:
    """Make it known that something was kept from a real platform, and return that in words."""
    served = token_for(platform)
    why = "it could not be redirected" if served else "this process has no sandbox for it"
    line = f"harness sandbox: kept {f'{what} {host}'.strip()} from the real {platform.title()}: {why}"
    reported = report("not_redirected", host) if served else report("other_platform", platform)
    if not reported and line not in _noted:
        _noted.add(line)
        os.write(2, f"{line}\n".encode())
    return line


def refuse(host: object) -> None:
    platform = platform_of(host)
    if not platform:
        return
    # In namespaces, the served names and their addresses lead to the sandbox.
    is_served = stand_in_address(host) or _name(host) in STAND_IN_ADDRESSES.values()
    if not (is_served and _inherited.get("HARNESS_ISOLATION") == "namespaces"):
        import errno

        raise ConnectionRefusedError(errno.ECONNREFUSED, note(platform, "a connection to", _name(host)))


def with_own_id(path: str, token: str) -> str:
    """An application's id goes with its token, whose first part spells it."""
    import base64
    import re

    def own(_: object) -> str:
        return f"/applications/{base64.b64decode(token.partition('.')[0] + '==').decode()}/"

    return re.sub(r"^/applications/(?!@me/|%40me/)[^/]*/", own, path)


def endpoint_of(url: str) -> tuple[str, int]:
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def _scripted(url: str) -> str | None:
    """The URL to use instead, while a check scripts that host with `http`."""
    from urllib.parse import urlsplit

    try:
        with open(_inherited.get("HARNESS_SCRIPTED", ""), encoding="utf-8") as listing:
            own_port, *scripted = listing.read().split()
        host, port = endpoint_of(url)
    except (OSError, ValueError):
        return None
    if f"{host}:{port}" not in scripted:
        return None
    parts = urlsplit(url)
    query = f"?{parts.query}" if parts.query else ""
    return f"http://127.0.0.1:{own_port}{OUTSIDE_PREFIX}{host}:{port}{parts.path or '/'}{query}"


def route(url: str, authorization: str = "") -> tuple[str, str] | None:
    """The URL and the Authorization header to use instead, or None for a request that goes where it is sent.

    A bot's call is known by its token wherever it is sent, because a mirror of the API is as real.
    """
    import re
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    host, path, query = parts.hostname or "", parts.path, f"?{parts.query}" if parts.query else ""
    ours = [name for name, value in sandbox.items() if urlsplit(value).netloc == parts.netloc]
    platform = ours[0].replace("HARNESS_", "").partition("_")[0].lower() if ours else platform_of(host)
    if platform == "model":
        path = path if ours else re.sub(r"^/api(?=/)", "", path)
        return sandbox["HARNESS_MODEL_URL"][: -len("/v1")] + path + query, f"Bearer {MODEL_KEY}"
    any_token, real_token = r"[^/]*", r"\d+(?::|%3[Aa])[\w-]{20,}"
    bot_api = re.search(rf"(/file)?/bot{any_token if platform == 'telegram' else real_token}(/.+)", path)
    rest = re.match(r"/api(?:/v\d+)?(/.*)", path)
    if not platform:
        platform = "telegram" if bot_api else "discord" if rest and authorization.startswith("Bot ") else None
    if not platform:
        scripted = _scripted(url)
        return (scripted, "") if scripted else None
    token = token_for(platform)
    if not token or (platform == "telegram" and not bot_api and not ours):
        import errno

        raise ConnectionRefusedError(errno.ECONNREFUSED, note(platform, "a request to", host))
    if platform == "telegram":
        path = f"{bot_api[1] or ''}/bot{token}{bot_api[2]}" if bot_api else path
        return sandbox["TELEGRAM_API_URL"] + path + query, authorization
    if authorization.startswith("Bot "):
        authorization = f"Bot {token}"
    if rest:
        path = with_own_id(rest[1], token) if authorization.startswith("Bot ") else rest[1]
        return sandbox["DISCORD_API_URL"] + path + query, authorization
    if host.startswith("gateway"):
        return sandbox["DISCORD_GATEWAY_URL"] + query, authorization
    return (url if ours else sandbox["DISCORD_API_URL"].partition("/api/")[0] + path + query), authorization


def keep_preload(env: dict[str, str]) -> dict[str, str]:
    """A child's environment, with whatever it lacks of the preloads put back."""
    env = dict(env, HARNESS_REDIRECT=" ".join(map("=".join, sandbox.items())), **_inherited)
    path = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != FOLDER]
    env["PYTHONPATH"] = os.pathsep.join([FOLDER, *path])
    node = os.environ.get("HARNESS_NODE_OPTIONS", "")
    if node not in env.get("NODE_OPTIONS", ""):
        env["NODE_OPTIONS"] = f"{node} {env.get('NODE_OPTIONS', '')}".strip()
    return env
