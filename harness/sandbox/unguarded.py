"""Ways of starting a bot that leave the preloads behind, so that it could reach the real service.

The keeper imports this by itself at every start, so it imports next to nothing.
"""

import os
from collections.abc import Mapping, Sequence

PRELOAD = os.path.join(os.path.dirname(os.path.abspath(__file__)), "preload")
NOTE = "harness sandbox: "
"""Starts each line that the preloads and the keeper print."""
WAIVER = "HARNESS_UNGUARDED"

_NO_PRELOAD = {"bun", "deno"}
_ELSEWHERE = {"docker", "docker-compose", "podman", "podman-compose", "kubectl", "ssh", "sudo", "systemctl"}
# These run Python in isolation for their own ends, and then start the bot in the usual way.
_TOOLS = {
    *("conda", "ensurepip", "hatch", "mamba", "nox", "pdm", "pip", "pip3", "pipenv", "pipx", "poetry"),
    *("pyproject_hooks", "tox", "venv", "virtualenv"),
}


def is_python(program: str) -> bool:
    return os.path.basename(program).lower().rstrip("0123456789.t") in ("python", "pypy")


def _python_options(arguments: Sequence[str]) -> tuple[str, str]:
    """The one-letter options, and the script or module that it runs, if any."""
    flags = ""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word == "-":
            return flags, word.strip("-")
        if word.startswith("--"):
            continue
        for at, letter in enumerate(word[1:], start=2):
            if letter in "cmWX":
                value = word[at:] or next(words, "")
                if letter in "cm":
                    return flags, value if letter == "m" else ""
                break
            flags += letter
    return flags, ""


def in_arguments(argv: Sequence[str]) -> str | None:
    """Why this command would run with no preload, as far as its words show."""
    program = os.path.basename(argv[0])
    if program in _NO_PRELOAD:
        return f"{program} does not load Node's preload"
    if program in _ELSEWHERE:
        return f"{program} starts the bot where the preload and the variables do not reach"
    if is_python(program) and (flags := sorted(set(_python_options(argv[1:])[0]) & set("IES"))):
        return f"`python -{flags[0]}` skips the preload"
    return None


def in_process(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    """Why this running process has no preload, if it could be the bot."""
    program = os.path.basename(argv[0])
    if env.get(WAIVER):
        return None
    if program in ("node", "nodejs") and "node.cjs" not in " ".join([env.get("NODE_OPTIONS", ""), *argv]):
        return "Node was started without the preload in NODE_OPTIONS"
    if not is_python(program):
        return in_arguments(argv) if program in _NO_PRELOAD else None
    script = _python_options(argv[1:])[1]
    if not script or _TOOLS & {
        os.path.basename(script),
        *script.partition("site-packages/")[2].split("/")[:1],
    }:
        return None
    if problem := in_arguments(argv):
        return problem
    for folder in env.get("PYTHONPATH", "").split(os.pathsep):
        if os.path.isdir(os.path.join(folder, "harness_preload")):
            return None
        if folder and os.path.exists(os.path.join(folder, "sitecustomize.py")):
            break
    return "Python was started without the preload first in PYTHONPATH"
