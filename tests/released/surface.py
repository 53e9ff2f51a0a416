"""All that a program can rely on, as sets of facts. A release keeps every fact of those before it.

`python -m tests.released.surface > tests/fixtures/released/COMMIT.json` records a release.
"""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import click

import harness as package
from harness import recorder
from harness.api.chat import Expectations
from harness.cli.main import cli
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


def commands(command=cli, name="harness"):
    context = click.Context(command)
    for parameter in command.params:
        for spelling in (*parameter.opts, *parameter.secondary_opts):
            is_option = isinstance(parameter, click.Option)
            place = sum(
                isinstance(p, click.Argument) for p in command.params[: command.params.index(parameter)]
            )
            fact = f"{name} {spelling if is_option else f'argument {place}'}"
            yield f"{fact} {'alone' if is_option and parameter.is_flag else 'with a value'}"
            yield from (f"{fact} {choice}" for choice in getattr(parameter.type, "choices", ()))
            yield from [f"{fact} repeated"] if parameter.multiple or parameter.nargs == -1 else []
            yield from [] if parameter.required else [f"{fact} left out"]
    yield name
    for inner in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, inner), f"{name} {inner}")


def _signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    yield f"{name} needs {[p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]}"
    for place, parameter in enumerate(parameters):
        by_place = f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f" = {parameter.default}"
        yield f"{name}({parameter.name}{default}){by_place}"


def _members(name, value):
    yield name
    if inspect.isfunction(value):
        yield from _signature(name, value)
    elif inspect.isclass(value):
        yield from (f"{name} is {base.__name__}" for base in value.__mro__ if base.__module__ == "builtins")
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from (f"{name}.{field.name}" for field in fields if field.name[0] != "_")
        for key, member in vars(value).items():
            if key[0] != "_" or key in ("__enter__", "__exit__", "__bool__"):
                yield from _members(f"{name}.{key}", member)


def python():
    for name in package.__all__:
        yield from _members(name, getattr(package, name))
    for name, value in vars(recorder).items():
        if name[0] != "_" and getattr(value, "__module__", "") == recorder.__name__:
            yield from _members(f"recorder.{name}", value)
    yield from (f"expectation {key}" for key in Expectations.__annotations__)


def plugin():
    with tempfile.TemporaryDirectory() as folder:
        for flag in ("--help", "--fixtures", "--markers"):
            shown = subprocess.run(
                [sys.executable, "-m", "pytest", flag], cwd=folder, capture_output=True, text=True, check=True
            )
            names = re.findall(
                r"(?m)^(?:  |@pytest\.)?(--harness-[\w-]+|(?:mark\.)?harness_\w+)", shown.stdout
            )
            yield from (f"{flag} {name}" for name in names)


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


PARTS = {part.__name__: part for part in (commands, python, plugin, digests, stored, output)}

if __name__ == "__main__":
    print(json.dumps({name: sorted(set(part())) for name, part in PARTS.items()}, indent=1))
