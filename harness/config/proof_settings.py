"""What harness.toml says of the code and settings that a pass must be for. A run and the doctor both ask."""

import json
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from harness.config import resolve
from harness.config.project import CONFIG, Project, typed_path
from harness.config.secrets import SECRETS
from harness.core.results import Setting
from harness.core.values import Platform
from harness.files.scope import Scope
from harness.recorder import DEFAULT_PATH

THREADS, BOT_CMD, NOTICES, VARS = "threads", "bot_cmd", "notices", "vars."
EXPECTED_ERRORS = "expected_errors"

_HOW_THE_BOT_IS_RUN = ("sandbox", "model", "hooks", "timeout", "settle", "jobs")


def code_scope(project: Project) -> Scope:
    """Checks and gates are not code: adding or skipping one must not make a failure someone else's."""
    root, document = project.root, project.document
    left_out = [
        root / CONFIG,
        *([Path(document.name).absolute()] if document else []),
        root / SECRETS,
        *_matrix_files(project),
        project.click_record or root / DEFAULT_PATH,
        *(typed_path(gate.unsigned_dir, root) for gate in project.gates if gate.unsigned_dir),
        *project.isolation.kept_paths(root),
    ]
    words: list[str] = []
    with suppress(ValueError):
        words = shlex.split(project.bot_cmd or "")
    data = document.data if document else {}
    settings = {key: data[key] for key in _HOW_THE_BOT_IS_RUN if data.get(key) not in (None, {})}
    return Scope(
        root,
        # Keeping the writes to the whole project does not leave it with no code.
        tuple(path for path in left_out if not root.resolve().is_relative_to(path.resolve())),
        tuple(root / word for word in words),
        json.dumps(settings, sort_keys=True, default=str),
    )


def _matrix_files(project: Project) -> Iterator[Path]:
    from harness.matrix.load import NOT_MATRICES

    for entry in project.matrices:
        path = Path(entry).absolute()
        if path.is_dir():
            yield from (file for file in path.glob("*.toml") if file.name not in NOT_MATRICES)
        elif path.suffix == ".toml":
            yield path


def configured_settings(project: Project, platform: Platform) -> list[Setting]:
    return [
        *(Setting(variable(name), value) for name, value in project.vars.items()),
        *thread_settings(project, platform),
        *listed(NOTICES, project.notices),
        *listed(EXPECTED_ERRORS, project.expected_errors),
    ]


def variable(name: str) -> str:
    return (VARS + name)[:100]


def thread_settings(
    project: Project, platform: Platform, flags: resolve.TargetFlags = resolve.NO_FLAGS
) -> list[Setting]:
    """One for each topic or thread, so that a run in some of them can be told from a run elsewhere."""
    if platform is Platform.TELEGRAM:
        threads = resolve.target(project, platform, flags).topics
    else:
        threads = resolve.target(project, platform, flags).threads
    return [Setting(THREADS, str(thread)) for thread in threads]


def listed(name: str, values: Iterable[str]) -> list[Setting]:
    return [Setting(name, json.dumps(each))] if (each := sorted(values)) else []
