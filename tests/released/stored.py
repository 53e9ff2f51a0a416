"""What releases have stored and printed for programs, as sets of facts. A release keeps every one.

`python -m tests.released.stored > tests/fixtures/released/stored.json` records a release.
That may only add lines.
"""

import dataclasses
import json
import tempfile
from pathlib import Path

from harness.core.reasons import Reason
from harness.run import transcripts
from tests.support import ROOT, harness

FIXTURES = ROOT / "tests" / "fixtures"
MATRIX = """
[[check]]
name = "ping"
where = "group"
step = [{ send = "Reply with exactly: OK {nonce}", expect.contains = "OK {nonce}" }]

[[check]]
name = "wrong"
where = "group"
step = [{ send = "Reply with exactly: OK {nonce}", expect.never = "OK", expect.reply = true }]
"""
RUN = "--sandbox --matrix m.toml --settle 100ms --json --check"
LINES = (
    f"telegram {RUN} ping --repeat 2 --result-path result.json --proof-path flat.json",
    f"discord {RUN} wrong",
    "replay --json",
    "doctor --env sandbox --json",
    "doctor --strict --json",
    "proofs list --env sandbox --json",
    "proofs verify --json",
    "list m.toml --json",
    "lint m.toml absent.toml --json",
    "preflight --sandbox --platform telegram --json",
    "run",
    "run --no-such-flag",
    "discord --check-slash-client-click-proof --json",
)


def digests():
    files = (*sorted(FIXTURES.glob("matrix/*.toml")), FIXTURES / "released" / "files.toml")
    for matrix in harness("list", *files, "--json", cwd=FIXTURES).json["matrices"]:
        yield from (f"{matrix['name']} {check['name']} {check['digest']}" for check in matrix["checks"])


def stored():
    for name, kind in transcripts._EVENTS.items():
        yield f"event {name}"
        fields = (transcripts._STORED_AS.get(field.name, field.name) for field in dataclasses.fields(kind))
        yield from (f"event {name}.{field}" for field in fields)
    yield from (f"reason {reason} is {reason.status}" for reason in Reason)


def _keys(value, path):
    yield path
    if isinstance(value, dict):
        yield from (key for name, inner in value.items() for key in _keys(inner, f"{path}.{name}"))
    elif isinstance(value, list):
        yield from (key for inner in value for key in _keys(inner, f"{path}[]"))


def output():
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "m.toml").write_text(MATRIX)
        for line in LINES:
            done = harness(*line.split(), cwd=name)
            yield f"{line}: exit {done.code}"
            yield from _keys(done.json, f"{line}: ") if "--json" in line else ()
        for file in ("result.json", "flat.json"):
            yield from _keys(json.loads((Path(name) / file).read_text()), f"{file}: ")


PARTS = {part.__name__: part for part in (digests, stored, output)}

if __name__ == "__main__":
    print(json.dumps({name: sorted(set(part())) for name, part in PARTS.items()}, indent=1))
