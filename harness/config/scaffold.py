"""The files of a new project. Nothing that exists is replaced."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

import jinja2
import tomlkit

from harness.config.credentials import CREDENTIALS
from harness.config.project import CONFIG
from harness.config.secrets import SECRETS
from harness.core.values import Platform
from harness.files import atomic
from harness.files.home import PRIVATE
from harness.files.text import read_bytes

STARTER = "matrices/starter.toml"
WORKFLOW = ".github/workflows/harness.yml"

_IGNORED = (SECRETS, f"{PRIVATE}/", "proofs/sandbox/")
_FILES = {
    CONFIG: ("harness.toml.j2", 0o644),
    STARTER: ("starter.toml.j2", 0o644),
    SECRETS: ("secrets.toml.j2", 0o600),
    WORKFLOW: ("workflow.yml.j2", 0o644),
}


@dataclass
class NewProject:
    """What is known of the bot."""

    command: str
    platforms: tuple[Platform, ...]
    checks: dict[str, str] = field(default_factory=dict)
    """The TOML of each starter check by its name. Empty if the bot was not seen to answer."""
    setup: str = ""
    """The `[[setup]]` tables that the bot was given before it was seen."""
    agent: bool = False
    """It calls a model through an API that the scripted model speaks."""
    needs_person: bool = False
    """On Discord it ignores other bots, or has only slash commands."""
    has_private_replies: bool = False


def _installed_from() -> str:
    """The commit that pip installed the harness from, with no credential. Empty if CI could not fetch it."""
    try:
        origin = json.loads(metadata.distribution("channel-harness").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return ""
    url, repository = urlsplit(origin.get("url", "")), origin.get("vcs_info")
    if not repository or url.scheme != "https":
        return ""
    host = url.netloc.rpartition("@")[2]
    folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"{repository['vcs']}+https://{host}{url.path}@{repository['commit_id']}{folder}"


def write_files(
    folder: Path, bot: NewProject, public_key: str, *, workflow: bool, configured: str | None
) -> Iterator[tuple[str, str]]:
    """Yields what became of each file, and its name. `configured` is harness.toml's command for the bot."""
    # GitHub's own expressions use Jinja's usual braces.
    templates = jinja2.Environment(
        "<%",
        "%>",
        "<<",
        ">>",
        loader=jinja2.PackageLoader("harness.config"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["toml"] = lambda value: tomlkit.item(value).as_string()
    values = {
        "bot": bot,
        "public_key": public_key,
        "harness_source": _installed_from(),
        "sandbox_run": _sandbox_run(bot.command, configured),
        "credentials": [each.variable for each in CREDENTIALS if each.table in bot.platforms],
        "keys": [each.variable for each in CREDENTIALS if each.table == "proofs"],
    }
    yield ignore_secrets(folder), ".gitignore"
    for name, (template, mode) in _FILES.items():
        if name == WORKFLOW and not workflow:
            continue
        path = folder / name
        if os.path.lexists(path):
            yield "kept", name
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        atomic.create(path, templates.get_template(template).render(values).encode(), mode)
        yield "created", name


def _sandbox_run(command: str, configured: str | None) -> str:
    in_ci = re.sub(r"""[^\s'"]*venv/bin/""", "", command)
    return "harness run --sandbox" + ("" if in_ci == configured else f" --bot-cmd {shlex.quote(in_ci)}")


def ignore_secrets(folder: Path) -> str:
    """Adds the missing rules after whatever the file holds, and says what it did."""
    path = folder / ".gitignore"
    existed = path.exists()
    old = read_bytes(path) if existed else b""
    present = {line.rstrip(b" ").removeprefix(b"/") for line in old.splitlines()}
    missing = [rule.encode() for rule in _IGNORED if rule.encode() not in present]
    if not missing:
        return "kept"
    ending = b"\r\n" if b"\r\n" in old else b"\n"
    with path.open("ab") as file:
        file.write(ending * (old[-1:] not in (b"", b"\n")) + ending.join(missing) + ending)
    return "extended" if existed else "created"
