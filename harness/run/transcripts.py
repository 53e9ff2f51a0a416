"""The transcript file, version 1: JSON Lines. The first line is the plan; each other line is one event."""

import dataclasses
import hashlib
import json
import typing
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from harness.core.reasons import Reason
from harness.core.results import CellId, CellResult
from harness.core.transcript import Entry, Event, Header, Transcript
from harness.errors import InputError
from harness.files import atomic
from harness.files.home import PRIVATE, private_dir
from harness.files.text import read_text
from harness.judge.ledger import Ledger
from harness.judge.repeats import Sprt
from harness.redact import scrub

VERSION = 1
_LONGEST_RUN = 1e9
# Stored names never change, whatever the code comes to call these things.
_STORED_AS = {"ConversationBegan": "StrandBegan", "conversation": "strand"}
_EVENTS: dict[str, type] = {_STORED_AS.get(k.__name__, k.__name__): k for k in typing.get_args(Event)}


@dataclass(frozen=True, slots=True)
class StoredMatrix:
    origin: str
    file: str
    text: str


@dataclass(frozen=True, slots=True)
class Plan:
    """What a replay needs besides the events."""

    matrices: tuple[StoredMatrix, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    cells: tuple[CellId, ...] = ()
    unplayed: tuple[CellResult, ...] = ()
    """Tries that were no conversation: skipped, probed, or blocked before they began."""
    renamed: dict[str, dict[Reason, Reason]] = field(default_factory=dict)
    sprt: Sprt | None = None


def _plain(value: Any) -> Any:
    if type(value) is str:
        return scrub(value)
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if dataclasses.is_dataclass(value):
        fields = ((item.name, getattr(value, item.name), item.default) for item in dataclasses.fields(value))
        return {_STORED_AS.get(name, name): _plain(v) for name, v, default in fields if v != default}
    return value


def _lines(transcript: Transcript, plan: Plan) -> Iterator[dict[str, Any]]:
    yield {"version": VERSION, "header": _plain(transcript.header), "plan": _plain(plan)}
    for entry in transcript.entries:
        kind = type(entry.event).__name__
        yield {"at": entry.at, "event": _STORED_AS.get(kind, kind), **_plain(entry.event)}


def write_transcript(root: Path, transcript: Transcript, plan: Plan) -> tuple[Path, str]:
    """Returns the file and its SHA-256."""
    folder = private_dir(root) / "runs"
    for path in (folder, folder := folder / transcript.header.run):
        path.mkdir(mode=0o700, exist_ok=True)
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in _lines(transcript, plan))
    data = text.encode(errors="replace")
    atomic.create(path := folder / f"{transcript.header.platform}.jsonl", data, mode=0o600)
    return path, hashlib.sha256(data).hexdigest()


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def read_run(path: Path) -> tuple[Transcript, Plan]:
    lines = [(n, line) for n, line in enumerate(read_text(path, limit=2**30).split("\n"), 1) if line.strip()]
    number = 1
    try:
        first = json.loads(lines[0][1])
        if first["version"] != VERSION:
            cause = f"{path} is transcript version {first['version']!r}; this harness reads version {VERSION}"
            raise InputError(cause, "Upgrade the harness.")
        header, plan = (
            _adapter(kind).validate_python(first[kind.__name__.lower()]) for kind in (Header, Plan)
        )
        entries: list[Entry] = []
        for number, line in lines[1:]:  # noqa: B007
            data = json.loads(line)
            data = {**data, "conversation": data.get("strand")} if isinstance(data, dict) else {}
            if not (entries[-1].at if entries else 0) <= (at := float(data["at"])) < _LONGEST_RUN:
                raise ValueError
            entries.append(Entry(at, _adapter(_EVENTS[data["event"]]).validate_python(data)))
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise InputError(
            f"{path}:{number}: this is not a line of a transcript",
            f"Give an unchanged file or folder from {PRIVATE}/runs/.",
        ) from None
    if not _fit_together(header, entries):
        raise InputError(f"{path} is damaged: its events do not fit together", "Use an unchanged one.")
    return Transcript(header, tuple(entries)), plan


def _fit_together(header: Header, entries: list[Entry]) -> bool:
    try:
        conversations = Ledger(header, entries).conversations.values()
    except (LookupError, ValueError):
        return False
    return all(step.began.step == at for each in conversations for at, step in enumerate(each.steps))


def find_transcripts(root: Path, given: str | None = None) -> list[Path]:
    """A file, a run's folder, or a run's id or the start of one; by default the latest run."""
    if given and Path(given).is_file():
        return [Path(given)]
    runs = [path for path in (root / PRIVATE / "runs").glob("*") if any(path.glob("*.jsonl"))]
    if given:
        runs = [Path(given)] if Path(given).is_dir() else [run for run in runs if run.name.startswith(given)]
    latest = max(runs, key=lambda run: run.stat().st_mtime, default=None)
    if not (files := sorted(latest.glob("*.jsonl"), reverse=True) if latest else []):
        raise InputError(
            f"there is no transcript at {given}"
            if given
            else f"there is no run in {root / PRIVATE / 'runs'}",
            f"Each run leaves its transcripts in {PRIVATE}/runs/<run>/. Give that folder or a file in it.",
        )
    return files
