"""Where a secret comes from: the file itself, a variable, another file, or a command."""

import os
import subprocess
import threading
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from harness.config.model import Argv
from harness.config.project import is_shell_line, typed_path
from harness.errors import InputError
from harness.files.fields import Filled, Seconds, Table, as_text
from harness.files.problems import FileError
from harness.files.text import decode, read_text

_LARGEST = 64 * 1024


class Reference(Table):
    env: Filled | None = None
    file: Filled | None = None
    command: Argv | None = None
    timeout: Seconds = Field(default=60.0, gt=0)
    """For the command, which may have to ask for a passphrase."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.env, self.file, self.command)) != 1:
            raise ValueError("give one of `env`, `file` and `command`")
        return self


def _literal_or_reference(value: Any) -> Any:
    if isinstance(value := as_text(value), str):
        return value
    if not isinstance(value, dict):
        raise ValueError('write it in quotes, or as { env = "…" }, { file = "…" } or { command = […] }')
    return Reference.model_validate(value)


Source = Annotated[Reference | str, PlainValidator(_literal_or_reference)]


def fetch(reference: Reference, folder: Path) -> str:
    """Raises `InputError`, which repeats nothing typed in the reference but a variable's name: the secret
    itself may have been pasted there."""
    if reference.env:
        if reference.env not in os.environ:
            name = f" {reference.env}" if reference.env.isupper() and reference.env.isidentifier() else ""
            raise InputError(f"its environment variable{name} is not set", "Set it, or remove this line.")
        return os.environ[reference.env]
    try:
        if reference.file:
            return read_text(typed_path(reference.file, folder), limit=_LARGEST)
        return decode(_output(reference.command or (), folder, reference.timeout), "")
    except FileError as error:
        problem = error.problems[0]
        source = "file" if reference.file else "command's output"
        raise InputError(f"its {source} cannot be used: {problem.cause}", problem.fix) from None


def _output(argv: tuple[str, ...], folder: Path, timeout: float) -> bytes:
    by_hand = "Run the command by hand; its output is not shown here, as it may contain the secret."
    if is_shell_line(argv, folder):
        raise InputError(
            "its command runs with no shell", 'Write each argument apart: ["pass", "show", "bot"].'
        )
    try:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
    except OSError as error:
        raise InputError(
            f"its command could not start: {error.strerror}", "Check the program's name."
        ) from None
    output = bytearray()

    def collect() -> None:
        assert process.stdout
        with process.stdout as pipe:
            while len(output) <= _LARGEST and (chunk := pipe.read(_LARGEST)):
                output.extend(chunk)

    # A password manager may leave an agent behind that holds the pipe open, so its end is not waited for.
    reader = threading.Thread(target=collect, daemon=True)
    reader.start()
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise InputError(f"its command did not finish in {timeout:g}s", by_hand) from None
    finally:
        process.kill()
        process.wait()
    reader.join(2)
    if len(output) > _LARGEST:
        raise InputError("its command printed more than the limit of 64 KiB", by_hand)
    if code:
        raise InputError(f"its command failed with exit code {code}", by_hand)
    return bytes(output)
