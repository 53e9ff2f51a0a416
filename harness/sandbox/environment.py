"""The environment of a bot under test: no real credential, and everything that points it at the sandbox."""

import re
from collections.abc import Mapping

from harness.chat.values import Platform
from harness.redact import scrub

_CREDENTIAL = re.compile(
    r"^HARNESS_|(?:^|_)(?:TELEGRAM|TG|DISCORD)_(?:\w*_)?"
    r"(?:TOKENS?|SECRET|SESSION|HASH|KEY|PASSWORD|PHONE|CREDENTIALS|API_ID|API_URL|GATEWAY_URL)(?:_|$)",
    re.IGNORECASE,
)
_DISCORD_WEBHOOK = re.compile(r"discord(?:app)?\.com/api/(?:v\d+/)?webhooks/")
_TOKEN_SHAPES = {
    Platform.TELEGRAM: re.compile(r"\d{6,12}:[\w-]{30,}"),
    Platform.DISCORD: re.compile(r"[\w-]{22,30}\.[\w-]{6,7}\.[\w-]{27,}"),
}
_LOOPBACK = "127.0.0.1,localhost"


def token_name(platform: Platform) -> str:
    return f"{platform.upper()}_BOT_TOKEN"


def bot_environment(
    ambient: Mapping[str, str], platform: Platform, variables: Mapping[str, str]
) -> dict[str, str]:
    token = variables[token_name(platform)]
    # The names that the frameworks' own tutorials use.
    env = dict.fromkeys((f"{platform.upper()}_TOKEN", "BOT_TOKEN", "TOKEN"), token)
    for name, value in ambient.items():
        if _TOKEN_SHAPES[platform].fullmatch(value.strip()) and not re.search("SENDER|^HARNESS_", name):
            env[name] = token
        elif not (_CREDENTIAL.search(name) or _DISCORD_WEBHOOK.search(value) or scrub(value) != value):
            env[name] = value
    unproxied = ambient.get("no_proxy") or ambient.get("NO_PROXY")
    if unproxied != "*":
        env["no_proxy"] = env["NO_PROXY"] = f"{unproxied},{_LOOPBACK}" if unproxied else _LOOPBACK
    return {**env, **variables, "PYTHONUNBUFFERED": "1"}
