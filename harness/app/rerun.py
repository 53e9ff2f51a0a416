"""The command line that runs one cell again, whichever way the run was started."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from harness.app.options import RunOptions
from harness.config.project import CONFIG
from harness.config.resolve import flag_of
from harness.core.results import CellId
from harness.extensions import extensions
from harness.run.request import RunRequest
from harness.run.slash import cells as slash

_OF_THE_WHOLE_RUN = {"config", "platforms", "target", "extra", "skip", "shard", "fail_fast"}
_SELECTION = {"matrices", "checks", "level"}
_SLASH_SELECTION = {"wait_slash_click", "expect_commands", "register_commands", "command_scope"}


def rerun_line(options: RunOptions, request: RunRequest, cell: CellId) -> str:
    """A cell that no matrix file holds is run again by the flags that made it."""
    keys = type(getattr(request.project, cell.platform)).model_fields
    target = {name: value for name, value in asdict(options.target).items() if name in keys}
    dropped, selection = set(_OF_THE_WHOLE_RUN), []
    origin = next((matrix.origin for matrix in request.matrices if matrix.name == cell.matrix), None)
    if cell.matrix == slash.MATRIX and (options.wait_slash_click or options.expect_commands):
        dropped |= _SELECTION
    elif origin and cell not in {probe.id for probe in request.probes}:
        dropped |= _SELECTION.union(_SLASH_SELECTION, *(e.NOT_FOR_ONE_CELL for e in extensions("request")))
        selection = ["--matrix", origin, "--check", cell.name]
    values = {**asdict(options), **target, **options.extra}
    words = (word for name, value in values.items() if name not in dropped for word in _words(name, value))
    return _config(options, request) + shlex.join(["harness", cell.platform, *words, *selection])


def _words(name: str, value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = tuple(f"{key}={text}" for key, text in value.items())
    for each in value if isinstance(value, tuple) else (value,):
        if each is True:
            yield flag_of(name)
        elif each is not None and each is not False:
            yield from (flag_of(name), f"{each:g}" if isinstance(each, float) else str(each))


def _config(options: RunOptions, request: RunRequest) -> str:
    file = request.project.document
    elsewhere = options.config and file and Path(file.name).absolute() != Path(CONFIG).absolute()
    return f"HARNESS_CONFIG={shlex.quote(file.name)} " if file and elsewhere else ""
