"""Reads the record that a bot writes when a person runs one of its slash commands.

A bot need not write it atomically, so any state but a valid one may change: a wait reads it again.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from harness.core.reasons import Reason
from harness.judge.interactions import command_words
from harness.recorder import OBSERVED, PROOF_OBJECT, SAFE_MENTIONS, id_hash

MISSING = Reason.DISCORD_SLASH_CLIENT_CLICK_MISSING
INVALID = Reason.DISCORD_SLASH_CLIENT_CLICK_INVALID_ARTIFACT
NOT_PROMOTABLE = Reason.DISCORD_SLASH_CLIENT_CLICK_NOT_PROMOTABLE
STALE = Reason.DISCORD_SLASH_CLIENT_CLICK_STALE

CLEANUP_FLAGS = tuple(
    f"includes_raw_{kind}"
    for kind in (
        "bot_tokens",
        "interaction_tokens",
        "application_ids",
        "channel_ids",
        "user_ids",
        "message_bodies",
    )
)
_LARGEST = 1 << 20
_CLOCK_SKEW = timedelta(seconds=5)
_DEFERRED_RESPONSES = (5, 6)

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class RecordState:
    problem: Reason | None = None
    detail: str = ""
    command_verified: bool = False
    """The record names the whole command. Some bots name only its first word."""
    digest: str | None = None
    """Of the file's bytes, if it could be read."""


def read_click_record(
    path: Path,
    *,
    newer_than: datetime | None,
    command: str | None,
    now: datetime,
    earlier: str | None = None,
    person: int | None = None,
    application: int | None = None,
) -> RecordState:
    """Never raises. `earlier` is the digest from before the wait: that record is stale whatever its date."""
    try:
        if not path.exists():
            return RecordState(MISSING, f"there is no click record at {path}")
        # Opening a pipe would hang.
        if not path.is_file():
            return RecordState(INVALID, f"{path} is not a file")
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
    except OSError as error:
        return RecordState(INVALID, f"{path} cannot be read: {error.strerror}")
    digest = hashlib.sha256(data).hexdigest()
    try:
        record = _parse(data)
    except ValueError as error:
        return RecordState(INVALID, f"{path} {error}", digest=digest)
    if digest == earlier or (newer_than and _is_older(record, newer_than)):
        state = RecordState(STALE, "the click record is from before the wait began")
    else:
        state = _judge(record, now, command, {"user": person, "application": application})
    return replace(state, digest=digest)


def watch_click_record(
    path: Path, command: str, person: int | None, application: int | None
) -> Callable[[], RecordState]:
    """Call before the person is asked. The result reads the record, and takes only one written since."""
    began = datetime.now(UTC)
    earlier = read_click_record(path, newer_than=None, command=None, now=began).digest
    return lambda: read_click_record(
        path,
        newer_than=began,
        command=command,
        now=datetime.now(UTC),
        earlier=earlier,
        person=person,
        application=application,
    )


def _judge(record: Json, now: datetime, command: str | None, ids: dict[str, int | None]) -> RecordState:
    details = _table(record, "details")
    wanted, named = (
        command_words(c) if isinstance(c, str) else [] for c in (command, details.get("command"))
    )
    # A bot writes `unknown` for a name that it will not print.
    named = [] if named == ["unknown"] else named
    if any(ours != theirs for ours, theirs in zip(wanted, named, strict=False)):
        return RecordState(
            MISSING, f"the click record is for /{' '.join(named)[:100]}, not /{' '.join(wanted)}"
        )
    for kind, id in ids.items():
        claimed = details.get(f"{kind}_hash")
        if id and claimed is not None and claimed != id_hash(str(record.get("generated_at")), kind, id):
            return RecordState(MISSING, f"the click record is for another {kind}")
    if faults := list(_faults(record, now)):
        return RecordState(NOT_PROMOTABLE, f"in the click record, {'; '.join(faults)}")
    if len(named) < len(wanted):
        known = f"names only /{' '.join(named)}" if named else "does not name the command"
        return RecordState(detail=f"the click record {known}")
    return RecordState(command_verified=bool(wanted))


def _faults(record: Json, now: datetime) -> Iterator[str]:
    if record.get("proof_object") != PROOF_OBJECT:
        yield f'`proof_object` is not "{PROOF_OBJECT}"'
        return
    if record.get("version", 1) != 1:
        yield "`version` is newer than this harness reads"
    if record.get("status") != "completed":
        yield '`status` is not "completed"'
    written = _time(record.get("generated_at"))
    if written is None:
        yield "`generated_at` is not a time with a zone, such as 2026-01-31T12:00:00Z"
    elif written > now + _CLOCK_SKEW:
        yield "`generated_at` is in the future (compare the bot's clock with this one)"
    if _table(record, "coverage").get("real_client_click_proof") is not True:
        yield "`coverage.real_client_click_proof` is not true"
    yield from _check_faults(record)
    cleanup = _table(record, "cleanup")
    yield from (f"`cleanup.{flag}` is not false" for flag in CLEANUP_FLAGS if cleanup.get(flag) is not False)
    details = _table(record, "details")
    if details.get("interaction_type", 2) != 2:
        yield "the interaction is not a command"
    deferred = str(details.get("response_type")) in map(str, _DEFERRED_RESPONSES)
    if details.get("response_completed", not deferred) is not True:
        yield "the answer was deferred and is not shown to have completed"


def _check_faults(record: Json) -> Iterator[str]:
    listed = record.get("checks")
    checks = [check for check in listed if isinstance(check, dict)] if isinstance(listed, list) else []
    for name in (OBSERVED, SAFE_MENTIONS):
        statuses = [check.get("status") for check in checks if check.get("name") == name]
        if not statuses or any(status != "completed" for status in statuses):
            yield f"the check `{name}` is {'not completed' if statuses else 'missing'}"
    others = (check for check in checks if check.get("name") not in (OBSERVED, SAFE_MENTIONS))
    if record.get("failed_count") or any(check.get("status") == "failed" for check in others):
        yield "a check is counted as failed"


def _is_older(record: Json, began: datetime) -> bool:
    written = _time(record.get("generated_at"))
    clicked = _time(_table(record, "details").get("clicked_at"))
    # A writer that leaves out fractions has rounded its time down.
    if written and written < (began if written.microsecond else began.replace(microsecond=0)):
        return True
    # This time is Discord's, whose clock is not ours.
    return clicked is not None and clicked < began - _CLOCK_SKEW


def _parse(data: bytes) -> Json:
    if len(data) > _LARGEST:
        raise ValueError("is over the limit of 1 MiB")
    try:
        record = json.loads(data, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        raise ValueError("is not valid JSON, or is only half written") from None
    if not isinstance(record, dict):
        raise ValueError("is not a JSON object")
    return record


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    table = dict(pairs)
    if len(table) != len(pairs):
        raise ValueError("repeated key")
    return table


def _table(record: Json, key: str) -> Json:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def _time(value: object) -> datetime | None:
    try:
        time = datetime.fromisoformat(value.strip().upper()) if isinstance(value, str) else None
    except ValueError:
        return None
    return time if time and time.tzinfo else None
