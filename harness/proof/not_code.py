"""Which files of a project are not its code, whatever git says of them."""

import re
from pathlib import Path

from harness.files.home import PRIVATE
from harness.files.outputs import JUNIT, LEMON_PROOF, LEMON_RESULT, REPORT, Output

DEPENDENCIES = ("node_modules", ".venv", "venv", "site-packages", ".tox", ".gradle", ".bundle")
"""Folders that are not searched. Only what git tracks in them counts."""
CACHES = (PRIVATE, ".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".idea", ".vscode")

_IN_A_CACHE = re.compile(rf"(?:^|/)(?:{'|'.join(map(re.escape, CACHES))})/")
_LEFT_BY_A_PROGRAM = re.compile(
    r"""
      .*\.(?:pyc|pid|log(?:\.[0-9-]+)?) | nohup\.out
    | .*\.(?:db|sqlite3?|session)(?:-journal|-wal|-shm)?
    | \..*\.sw[a-p] | .*~ | \.\#.* | \.DS_Store
    | [0-9]{8}T[0-9]{12}Z-(?:telegram|discord)-[0-9a-f]+\.(?:json|intoto\.jsonl)(?:\.pending|\.pruned)?
    | \.[0-9a-f]{16}\.(?:tmp|probe) | harness-support\.zip
    """,
    re.VERBOSE,
)
# A report can be given any name, so it is known by how it begins.
_OUTPUTS = {
    ".html": (REPORT,),
    ".md": (REPORT,),
    ".xml": (JUNIT,),
    # `--json > result.json` is empty until the command ends.
    ".json": (
        Output("what --json printed", re.compile(rb'\Z|\{"version": 1, "(status|proofs|verified)": ').match),
        Output("a click record", re.compile(rb'"proof_object": "lemon\.discord_slash_client_click').search),
        LEMON_PROOF,
        LEMON_RESULT,
    ),
}
_HEAD_BYTES = 4096


def is_litter(name: str) -> bool:
    """By its path: a cache, a log, a database, an editor's backup or a proof."""
    return bool(_IN_A_CACHE.search(name) or _LEFT_BY_A_PROGRAM.fullmatch(name.rpartition("/")[2]))


def is_report(folder: Path, name: str) -> bool:
    """Whether the harness wrote this file."""
    outputs = _OUTPUTS.get("." + name.rpartition(".")[2])
    if outputs is None or not (folder / name).is_file():
        return False
    try:
        with open(folder / name, "rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False
    return any(output.recognises(head) for output in outputs)
