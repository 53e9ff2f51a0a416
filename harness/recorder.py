"""Writes a click record from inside a discord.py bot: the only way to prove an ephemeral reply.

    @client.event
    async def on_app_command_completion(interaction, command):
        await record_click(interaction)

This file needs only the standard library, so a bot may carry a copy instead of installing the harness.
"""

import asyncio
import errno
import hashlib
import json
import logging
import os
import tempfile
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import discord

DEFAULT_PATH = Path(".lemon/proofs/discord-slash-client-click-proof-latest.json")
PROOF_OBJECT = "lemon.discord_slash_client_click"
OBSERVED = "discord_slash_client_click_observed"
SAFE_MENTIONS = "discord_slash_client_click_safe_mentions"

_COMMAND_INTERACTION = 2
_MODAL_RESPONSE = 9
_SUBCOMMAND_TYPES = (1, 2)
# A shorter answer, such as "ok" or "completed", is also ordinary text of the record.
_SHORTEST_BODY = 24

_log = logging.getLogger(__name__)


def id_hash(salt: str, kind: str, id: int) -> str:
    """Lets a reader who already knows an id recognise it. The salt is the record's `generated_at`."""
    return hashlib.sha256(f"{salt} {kind} {id}".encode()).hexdigest()


async def record_click(
    interaction: "discord.Interaction[Any]",
    path: str | os.PathLike[str] = DEFAULT_PATH,
    *,
    patience: float = 120.0,
) -> bool:
    """Record a slash command once Discord shows its finished answer. Returns whether a record was written.

    A deferred answer may take `patience` seconds more. A problem is logged and never raised into the bot.
    """
    response = interaction.response.type
    if interaction.type.value != _COMMAND_INTERACTION or response is None or interaction.user.bot:
        return False
    try:
        answer = None
        if response.value != _MODAL_RESPONSE:
            answer = await _finished_answer(interaction, patience)
            if answer is None:
                return False
        record = _record(interaction, response.value, answer)
        leaks = [flag for flag, found in record["cleanup"].items() if found]
        if leaks:
            _log.warning("The click was not recorded: the scan of the record found %s", ", ".join(leaks))
            return False
        await asyncio.to_thread(_write, Path(path), record)
    except Exception as error:
        # The text of a library's error can hold the interaction's URL, and so its token.
        problem = error.strerror if isinstance(error, OSError) and error.filename else type(error).__name__
        _log.warning("The click was not recorded in %s: %s", path, problem)
        return False
    return True


async def _finished_answer(
    interaction: "discord.Interaction[Any]", patience: float
) -> "discord.Message | None":
    deadline = time.monotonic() + patience
    answer: discord.Message = await interaction.original_response()
    pause = 0.1
    while answer.flags.loading:
        if time.monotonic() >= deadline:
            return None
        await asyncio.sleep(pause)
        pause = min(2 * pause, 5.0)
        # `original_response` would return its cached copy.
        answer = await interaction.followup.fetch_message(answer.id)
    return answer


def _command(data: Mapping[str, Any]) -> str:
    below = [option for option in data.get("options") or () if option.get("type") in _SUBCOMMAND_TYPES]
    return f"{data['name']} {_command(below[0])}" if below else str(data["name"])


def _record(
    interaction: "discord.Interaction[Any]", response_type: int, answer: "discord.Message | None"
) -> dict[str, Any]:
    now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    safe = answer is None or not (answer.mention_everyone or answer.role_mentions)
    status = "completed" if safe else "failed"
    record: dict[str, Any] = {
        "version": 1,
        "proof": "discord_slash_client_click",
        "proof_object": PROOF_OBJECT,
        "proof_scope": OBSERVED,
        "status": status,
        "generated_at": now,
        "completed_count": 1 + safe,
        "failed_count": 1 - safe,
        "skipped_count": 0,
        "coverage": {"real_client_click_proof": safe},
        "checks": [{"name": OBSERVED, "status": "completed"}, {"name": SAFE_MENTIONS, "status": status}],
        "details": {
            "command": _command(interaction.data or {}),
            "interaction_type": interaction.type.value,
            "response_type": response_type,
            "response_completed": True,
            "ephemeral_response": answer is None or answer.flags.ephemeral,
            "clicked_at": interaction.created_at.isoformat().replace("+00:00", "Z"),
            "user_hash": id_hash(now, "user", interaction.user.id),
            "application_hash": id_hash(now, "application", interaction.application_id),
        },
    }
    body = answer.content if answer and len(answer.content) >= _SHORTEST_BODY else None
    private: dict[str, Iterable[object]] = {
        "bot_tokens": [interaction.client.http.token],
        "interaction_tokens": [interaction.token],
        "application_ids": [interaction.application_id],
        "channel_ids": [interaction.channel_id, interaction.guild_id],
        "user_ids": [interaction.user.id],
        "message_bodies": [body],
    }
    text = json.dumps(record, ensure_ascii=False)
    record["cleanup"] = {
        f"includes_raw_{kind}": any(str(value) in text for value in values if value)
        for kind, values in private.items()
    }
    return record


def _write(path: Path, record: Mapping[str, Any]) -> None:
    earlier = path.read_bytes() if path.is_file() else b""
    if earlier and PROOF_OBJECT.encode() not in earlier:
        raise FileExistsError(errno.EEXIST, "it is not a click record, and would be overwritten", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".click-", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(json.dumps(record, indent=2) + "\n")
        # The harness often runs as another user than the bot, and the record holds nothing private.
        os.chmod(temporary, 0o644)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
