"""The flat, redacted proof that Lemon's own doctor reads (`--proof-path`)."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from harness.config.credentials import CREDENTIALS
from harness.core.reasons import Status
from harness.core.results import PlatformResult
from harness.core.values import Environment, Platform, SenderKind
from harness.lemon.rows import Row
from harness.lemon.selection import CLICK_ARTIFACT, CLICK_WAIT, DISCORD_DM, FREE_RESPONSE, TOPIC
from harness.redact import scrub

Json = dict[str, Any]
Hash = Callable[[str, str], str]

_STATUSES = {Status.PASSED: "completed", Status.SKIPPED: "skipped"}
_MEDIA = ("generated_media", "generated_audio", "media_directive")
_COMMANDS = ("kanban", "checkpoint", "rollback", "media", "all")
_CONTAINS: Mapping[Platform, Mapping[str, Sequence[str]]] = {
    Platform.TELEGRAM: {
        **{kind: [f"{TOPIC}{kind}_delivery"] for kind in _MEDIA},
        "file_delivery": [f"{TOPIC}file_get_document"],
    },
    Platform.DISCORD: {
        **{kind: [f"discord_{kind}_delivery"] for kind in _MEDIA},
        "file_delivery": ["discord_file_delivery"],
        "restart_seed": ["discord_restart_replay_seed"],
        "restart_verify": ["discord_restart_replay_verify"],
        "free_response": [FREE_RESPONSE],
        "dm": [DISCORD_DM],
        "thread": ["discord_thread_prompt_round_trip"],
        "slash_registration": [f"discord_{name}_slash_registration" for name in _COMMANDS],
        "slash_client_click": [CLICK_WAIT, CLICK_ARTIFACT],
        **{f"{name}_slash_registration": [f"discord_{name}_slash_registration"] for name in _COMMANDS},
    },
}
# A shorter message, such as "completed", is also ordinary text of the proof.
_SHORTEST_BODY = 16


def _is_rehearsal(result: PlatformResult) -> bool:
    return result.environment is Environment.SANDBOX or result.test_server


def flat_proof(
    result: PlatformResult, rows: Sequence[Row], hash: Hash, now: datetime, *, whole: bool = True
) -> Json:
    """`whole`: the run did all that it was asked to."""
    # Lemon's doctor reads no environment, so a rehearsal must hold no name or reason that it looks for.
    prefix = "sandbox_" if _is_rehearsal(result) else ""
    scope = f"{prefix}{result.platform}_live_matrix"
    scan = _Scan(result, rows)
    checks = [_check(row, prefix, scan.safe_name(row.name), result.platform, hash) for row in rows]
    statuses = [check["status"] for check in checks]
    failures = (check["reason_kind"] for check in checks if check["status"] == "failed")
    completed = whole and "completed" in statuses
    proof: Json = {
        "status": "failed" if "failed" in statuses else "completed" if completed else "skipped",
        "proof": scope,
        "proof_scope": scope,
        "proof_object": f"{prefix}lemon.{result.platform}_live_matrix",
        **{f"{status}_count": statuses.count(status) for status in ("completed", "failed", "skipped")},
        "reason_kind": next(failures, None),
        "checks": checks,
        "coverage": _coverage(result, rows),
    }
    generated_at = now.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return {"generated_at": generated_at, **proof, "cleanup": scan.flags(_strings(proof))}


def _check(row: Row, prefix: str, name: str, platform: Platform, hash: Hash) -> Json:
    check: Json = {
        "name": prefix + name,
        "status": _STATUSES.get(row.status, "failed"),
        "proof_scope": re.sub(r"\W", "_", prefix + name.lower())[:80],
        "reason_kind": row.reason and prefix + row.reason,
    }
    if row.nonce:
        check["nonce_hash"] = hash("nonce", row.nonce)
    if row.lane:
        kind = "topic" if platform is Platform.TELEGRAM and row.lane.thread else "channel"
        check[f"{kind}_hash"] = hash(kind, f"{row.lane.chat} {row.lane.thread or ''}")
    if row.nonce and row.name.endswith(("_delivery", "_file_get_document")):
        check |= _delivery(row, platform)
    return check


def _delivery(row: Row, platform: Platform) -> Json:
    files = sum(len(message.attachments) for message in row.answers)
    texts = [message.text for message in row.answers]
    facts: Json = (
        {"attachment_count": files} if platform is Platform.DISCORD else {"telegram_has_document": files > 0}
    )
    facts["directive_leaked"] = any("MEDIA:" in text for text in texts)
    if row.name.endswith("_delivery"):
        facts["marker_seen"] = row.status is Status.PASSED or any(
            f"_SENT {row.nonce}" in text for text in texts
        )
    return facts


def _coverage(result: PlatformResult, rows: Sequence[Row]) -> Json:
    coverage: Json = {"check_count": len(rows)}
    if result.platform is Platform.DISCORD:
        prompted = any(row.prompts for row in rows)
        coverage["bot_to_bot_sender"] = prompted and result.sender is SenderKind.BOT
        coverage["non_bot_user_sender"] = prompted and result.sender is not SenderKind.BOT
    if not _is_rehearsal(result):
        # Lemon opens a gate on such a flag in any completed proof, and one with a skipped check is completed.
        ran = {row.name for row in rows if row.status is not Status.SKIPPED}
        for flag, names in _CONTAINS[result.platform].items():
            coverage[f"contains_{flag}"] = not ran.isdisjoint(names)
    return coverage


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class _Scan:
    """Searches text for what the run knew to be private."""

    def __init__(self, result: PlatformResult, rows: Sequence[Row]) -> None:
        messages = [message for row in rows for message in (*row.prompts, *row.answers)]
        lanes = [lane for row in rows for lane in row.lanes]
        people = {str(message.author.id) for message in messages}
        places = {str(id) for lane in lanes for id in (lane.chat, lane.thread) if id}
        # The run does not know what each of its other ids stands for, so one of those sets every such flag.
        others = {id for id in result.private if id.lstrip("-").isdigit()} - people - places
        chat = "chat" if result.platform is Platform.TELEGRAM else "channel"
        self._words = {
            "includes_raw_application_ids": people | others,
            f"includes_raw_{chat}_ids": places | others,
            "includes_raw_user_ids": people | others,
            "includes_raw_message_bodies": {m.text for m in messages if len(m.text) >= _SHORTEST_BODY}
            | {row.nonce for row in rows if row.nonce},
            "includes_secret_names": {credential.variable for credential in CREDENTIALS},
        }

    def flags(self, texts: Iterable[str]) -> dict[str, bool]:
        text = "\n".join(texts)
        return {
            "includes_raw_bot_tokens": scrub(text) != text,
            # Every interaction token begins with `interaction:` in base64.
            "includes_raw_interaction_tokens": "aW50ZXJhY3Rpb246" in text,
            **{flag: any(_holds(text, word) for word in words) for flag, words in self._words.items()},
        }

    def safe_name(self, name: str) -> str:
        """A check's name is the only text in the proof that a user wrote."""
        return "redacted_check" if any(self.flags([name]).values()) else name


def _holds(text: str, word: str) -> bool:
    """As a whole word: topic 35 is in many a hash."""
    return word in text and re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text) is not None
