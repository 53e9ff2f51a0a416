"""The operator's private result file (`--result-path`): raw ids and text, but never a credential."""

from collections.abc import Callable, Sequence
from typing import Any

from harness.core.reasons import Status
from harness.core.results import PlatformResult, overall
from harness.core.values import Message, Platform
from harness.lemon.rows import Row
from harness.lemon.selection import SEEDS
from harness.redact import scrub

Json = dict[str, Any]


def handoff(result: PlatformResult, rows: Sequence[Row], *, whole: bool = True) -> Json:
    """`whole`: the run did all that it was asked to."""
    return {
        "version": 1,
        "ok": whole and overall(row.status for row in rows) is Status.PASSED,
        "environment": result.environment,
        "checks": [_check(row, result.platform) for row in rows],
    }


def _check(row: Row, platform: Platform) -> Json:
    telegram = platform is Platform.TELEGRAM
    # Discord's ids are too long for a JSON reader that holds numbers as doubles.
    shown: Callable[[int], int | str] = int if telegram else str

    def message(one: Message) -> Json:
        files = [{"filename": scrub(file.name), "size": file.size} for file in one.attachments]
        return {"id": shown(one.id), "text": scrub(one.text), "attachments": files}

    check: Json = {
        "name": row.name,
        "ok": row.status is Status.PASSED,
        "status": row.status,
        "reason_kind": row.reason,
        "nonce": row.nonce,
        "sent_id": shown(row.prompts[0].id) if row.prompts else None,
        "sent_ids": [shown(prompt.id) for prompt in row.prompts],
        "reply_ids": [shown(answer.id) for answer in row.answers],
        "replies": [message(answer) for answer in row.answers],
    }
    if row.lane and telegram:
        check |= {"chat_id": row.lane.chat, "topic_id": row.lane.thread}
    elif row.lane:
        check["channel_id"] = shown(row.lane.thread or row.lane.chat)
    if row.detail:
        check["failure_hint"] = scrub(row.detail)
    if row.name in SEEDS.values():
        replies = [shown(answer.id) for answer in row.answers if str(row.nonce) in answer.text]
        check["restart_nonce"] = row.nonce
        check["reply_id" if telegram else "restart_reply_id"] = (
            replies[-1] if replies and check["ok"] else None
        )
    return check
