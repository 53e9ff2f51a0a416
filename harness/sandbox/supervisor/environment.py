"""The environment of a bot under test: no real credential, and everything that points it at the sandbox."""

import json
import os
import re
from collections.abc import Mapping, Sequence

from harness.core.values import Platform
from harness.redact import is_kept_from_bot
from harness.sandbox.supervisor.preload.harness_preload.routes import FOLDER as PRELOAD
from harness.sandbox.supervisor.preload.harness_preload.routes import MODEL_HOSTS

_CREDENTIAL = re.compile(
    r"^HARNESS_|(?:^|_)(?:TELEGRAM|TG|DISCORD)_(?:\w*_)?"
    r"(?:TOKENS?|SECRET|SESSION|HASH|KEY|PASSWORD|PHONE|CREDENTIALS|API_ID|API_URL|GATEWAY_URL)(?:_|$)",
    re.IGNORECASE,
)
_MODEL_KEY = re.compile(
    r"(?:^|_)(?:OPENAI|ANTHROPIC|CLAUDE|OPENROUTER|GEMINI|GROQ|MISTRAL|DEEPSEEK|XAI|LLM)_(?:\w*_)?(?:KEY|TOKEN)$",
    re.IGNORECASE,
)
_DISCORD_WEBHOOK = re.compile(r"discord(?:app)?\.com/api/(?:v\d+/)?webhooks/")
_TOKEN_SHAPES = {
    Platform.TELEGRAM: re.compile(r"\d{6,12}:[\w-]{30,}"),
    Platform.DISCORD: re.compile(r"[\w-]{22,30}\.[\w-]{6,7}\.[\w-]{27,}"),
}
# Clients pick a proxy by the address that they were given, before a preload has changed it.
_UNPROXIED = "127.0.0.1,localhost,api.telegram.org,discord.com,gateway.discord.gg,cdn.discordapp.com"
_NODE_PRELOAD = f"--require {json.dumps(os.path.join(PRELOAD, 'node.cjs'), ensure_ascii=False)}"


def token_name(platform: Platform) -> str:
    return f"{platform.upper()}_BOT_TOKEN"


def preload_variables(ambient: Mapping[str, str]) -> dict[str, str]:
    """Ours go first, and the user's own are kept."""
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, (PRELOAD, ambient.get("PYTHONPATH")))),
        "NODE_OPTIONS": " ".join(filter(None, (_NODE_PRELOAD, ambient.get("NODE_OPTIONS")))),
    }


def bot_environment(
    ambient: Mapping[str, str], platforms: Sequence[Platform], variables: Mapping[str, str]
) -> dict[str, str]:
    tokens = {platform: variables[token_name(platform)] for platform in platforms}
    # The names that the frameworks' own tutorials use.
    env = dict.fromkeys(("BOT_TOKEN", "TOKEN"), tokens[platforms[0]])
    env |= {f"{platform.upper()}_TOKEN": token for platform, token in tokens.items()}
    for name, value in ambient.items():
        ours = next((token for p, token in tokens.items() if _TOKEN_SHAPES[p].fullmatch(value.strip())), None)
        if "HARNESS_MODEL_URL" in variables and _MODEL_KEY.search(name):
            env[name] = variables["OPENAI_API_KEY"]
        elif ours and not re.search("SENDER|^HARNESS_", name):
            env[name] = ours
        elif not (_CREDENTIAL.search(name) or _DISCORD_WEBHOOK.search(value) or is_kept_from_bot(value)):
            env[name] = value
    unproxied = ambient.get("no_proxy") or ambient.get("NO_PROXY")
    if unproxied != "*":
        models = ",".join(MODEL_HOSTS) if "HARNESS_MODEL_URL" in variables else ""
        env["no_proxy"] = env["NO_PROXY"] = ",".join(filter(None, (unproxied, _UNPROXIED, models)))
    return {
        **env,
        **variables,
        **preload_variables(env),
        "HARNESS_PLATFORM": ",".join(platforms),
        "PYTHONUNBUFFERED": "1",
        # Copies that no `.env` of the bot's will replace.
        "HARNESS_REDIRECT": " ".join(map("=".join, variables.items())),
        "HARNESS_PYTHONPATH": PRELOAD,
        "HARNESS_NODE_OPTIONS": _NODE_PRELOAD,
    }
