"""Which commands may be started where only the preloads keep a bot from the real services."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.errors import InputError
from harness.redact import scrub
from harness.sandbox.supervisor.command import BotCommand
from harness.sandbox.supervisor.trouble import TURN_NAMESPACES_ON

WAIVER = "HARNESS_UNGUARDED"

_PYTHON = re.compile(r"(python|pypy)[\d.t]*", re.IGNORECASE)
_PREFIXES = {
    "env",
    "exec",
    "nice",
    "nohup",
    "npx",
    "setsid",
    "time",
    "{",
    "if",
    "then",
    "else",
    "do",
    "while",
    "!",
}
_NO_PRELOAD = {"bun", "bun.exe", "bunx", "deno"}
_ELSEWHERE = {"docker", "docker-compose", "podman", "podman-compose", "kubectl", "ssh", "sudo", "systemctl"}
_CLEARING = re.compile(r"(?:\S*/)?(?:env|exec) (?:-\S+ )*(?:-|-i|-c|--ignore-environment) ")
_UNSETTING = re.compile(r"(?:^unset .*\b| -u ?| --unset[= ])(PYTHONPATH|NODE_OPTIONS)\b")
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn"}
_SHELLS = {"sh", "bash", "zsh", "dash"}
_LAUNCHERS = {
    "node",
    "nodejs",
    "tsx",
    "ts-node",
    "tsc",
    "uv",
    "uvx",
    "poetry",
    "pipenv",
    "pdm",
    "hatch",
    "conda",
}
_HARMLESS = {
    *(".", "source", "cd", "export", "set", "unset", "echo", "printf", "sleep", "true", "test", "[", "[["),
    *("mkdir", "touch", "cat", "dirname", "pwd", "exit", "wait", "fi", "done", "}"),
}
_DEEPEST = 5


def _simple_commands(script: str) -> Iterator[list[str]]:
    lines = (line for line in script.replace("\\\n", " ").splitlines() if not line.lstrip().startswith("#"))
    lexer = shlex.shlex(" ; ".join(lines), posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return  # The shell says what is wrong with it.
    command: list[str] = []
    for word in [*words, ";"]:
        if word.strip(";&|()") or (word == "&" and command and command[-1].endswith(">")):
            if len(command) > 1 and re.fullmatch(r"-\w*c", command[-1]) and command[-2].endswith("sh"):
                yield from _simple_commands(word)
            command.append(word)
        elif word:
            yield command
            command = []


def _from_the_program(words: list[str]) -> list[str]:
    """A command without the assignments and wrappers before its program."""
    for at, word in enumerate(words):
        if word not in _PREFIXES and "=" not in word and not word.startswith("-"):
            return words[at:]
    return []


def _python_flags(arguments: list[str]) -> str:
    """The one-letter options that the interpreter itself is given."""
    flags = ""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word == "-":
            break
        own, takes_value, value = re.match(r"-([^cmWX-]*)([cmWX]?)(.*)", word).groups()  # type: ignore[union-attr]
        flags += own
        if takes_value in ("c", "m"):
            break
        if takes_value and not value:
            next(words, "")
    return flags


def _loses_preload(words: list[str]) -> str | None:
    text = " ".join(words)
    if _CLEARING.search(text):
        return "it clears the environment, which carries the preload"
    if unset := _UNSETTING.search(text):
        return f"it unsets {unset[1]}, which carries the preload"
    program = os.path.basename(next(iter(_from_the_program(words)), ""))
    if program in _NO_PRELOAD:
        return f"{program} does not load Node's preload"
    if program in _ELSEWHERE:
        return f"{program} starts the bot where the preload and the variables do not reach"
    for at, word in enumerate(words):
        if _PYTHON.fullmatch(os.path.basename(word)):
            for flag in sorted(set(_python_flags(words[at + 1 :])) & set("IES")):
                return f"`python -{flag}` skips the preload"
    return None


def require_preload(command: BotCommand) -> None:
    """With isolation off, a command that plainly loses the preload is still not started."""
    if os.environ.get(WAIVER) or f"{WAIVER}=1" in command.text:
        return
    for words in _simple_commands(command.text):
        if problem := _loses_preload(words):
            raise InputError(
                f"The bot (`{scrub(command.text)}`) was not started, "
                f"as it could reach the real service: {problem}.",
                "Leave isolation on. Or, if the bot takes its address and its token from the sandbox's "
                f"variables alone, set {WAIVER}=1.",
            )


def require_python_or_node(command: BotCommand, project: Path) -> None:
    """Where the kernel cannot contain a bot, every program in its command must be one that a preload can."""
    if problem := _uncontained(command.text, project, _DEEPEST):
        raise InputError(
            f"The bot (`{scrub(command.text)}`) was not started, "
            f"as this machine cannot contain it: {problem}.",
            f"Without namespaces, only a Python or Node bot can be isolated. {TURN_NAMESPACES_ON} "
            "Or add --no-isolate, and have the bot take its address and token from the sandbox's variables: "
            "it can then change your files and reach any host.",
        )


def _uncontained(script: str, folder: Path, depth: int) -> str | None:
    if depth == 0:
        return "its scripts call each other too deeply to be read"
    for words in _simple_commands(script):
        argv = _from_the_program(words)
        if argv[:1] == ["cd"]:
            folder = folder / argv[-1] if (folder / argv[-1]).is_dir() else folder
        if problem := _loses_preload(words) or (argv and _uncontained_program(argv, folder, depth)):
            return problem
    return None


def _uncontained_program(argv: list[str], folder: Path, depth: int) -> str | None:
    name = os.path.basename(argv[0])
    if _PYTHON.fullmatch(name) or name in _LAUNCHERS | _HARMLESS:
        return None
    if name in _PACKAGE_MANAGERS:
        return _uncontained("\n".join(_package_scripts(argv, folder)), folder, depth - 1)
    if name in _SHELLS and any(re.fullmatch(r"-\w*c", word) for word in argv):
        return None  # Its script has been read as commands of its own.
    start = _start_of(argv[-1] if name in _SHELLS else argv[0], folder)
    interpreter = start.partition("\n")[0] if start.startswith("#!") else ""
    if re.search(r"python|pypy|\bnode\b", interpreter):
        return None
    if start and (name in _SHELLS or interpreter.endswith("sh")):
        return _uncontained(start, folder, depth - 1)
    return f"`{name}` is not Python or Node"


def _package_scripts(argv: list[str], folder: Path) -> list[str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
        names = [f"{when}{word}" for word in argv[1:] for when in ("pre", "", "post")]
        return [str(scripts[name]) for name in names if name in scripts]
    return []


def _start_of(program: str, folder: Path) -> str:
    """The first part of a program's file, or nothing if it is not found."""
    for path in (folder / program, folder / "node_modules" / ".bin" / program, shutil.which(program)):
        with suppress(OSError), open(path or "", "rb") as file:
            return file.read(2**16).decode(errors="replace")
    return ""
