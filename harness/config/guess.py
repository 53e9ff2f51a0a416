"""A first guess at a bot, from the text of its main file, so that its starter check passes unedited."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness.config.start_command import find_command, platforms_in, text_of
from harness.core.values import Platform

_START = (
    r"""CommandStart|\.start\(\s*(?:async\s*)?\(?ctx|["']/start|(?i:command)\w*\s*[(=]\s*\[?["']start["']"""
)
_TYPED_COMMAND = r"""content(?:\.\w+\(\))*\s*(?:\.starts[wW]ith\(|===?)\s*["']([!$?.]\w+)"""
_PREFIX = r"""command_prefix\s*=\s*["']([^"'{}\\]{1,5})["']"""
_MANIFESTS = ("requirements.txt", "pyproject.toml", "package.json")
_CALLS_A_MODEL = r"(?im)^[^#\n]*(?:openai|anthropic|openrouter|litellm|pydantic[_-]ai|chat/completions)"
_IGNORES_BOTS = r"author\.(?:is_)?bot\b|\.is_human|\.is_bot\b|\.command\("


@dataclass(frozen=True, slots=True)
class Guess:
    command: str | None
    platforms: tuple[Platform, ...]
    prompt: str = "ping {nonce}"
    mention: bool = True
    ignores_bots: bool = False
    agent: bool = False
    """It calls a model through an API that the scripted model speaks."""


def guess_bot(folder: Path, command: str | None, platforms: tuple[Platform, ...]) -> Guess:
    """What the user has said is kept."""
    command = command or find_command(folder)
    source = _source(folder, command or "")
    guess = _guess_prompt(command, source, platforms or platforms_in(source) or tuple(Platform))
    needs = text_of(*(folder / name for name in _MANIFESTS))
    return replace(guess, agent=bool(re.search(_CALLS_A_MODEL, f"{source}\n{needs}")))


def _guess_prompt(command: str | None, source: str, platforms: tuple[Platform, ...]) -> Guess:
    if platforms == (Platform.TELEGRAM,) and re.search(_START, source):
        return Guess(command, platforms, "/start")
    if platforms != (Platform.DISCORD,):
        return Guess(command, platforms)
    ignores_bots = bool(re.search(_IGNORES_BOTS, source))
    if typed := re.search(_TYPED_COMMAND, source):
        return Guess(command, platforms, typed[1], mention=False, ignores_bots=ignores_bots)
    if (prefix := re.search(_PREFIX, source)) and not re.search("on_message|help_command", source):
        return Guess(command, platforms, f"{prefix[1]}help", mention=False, ignores_bots=True)
    return Guess(command, platforms, ignores_bots=ignores_bots)


def _source(folder: Path, command: str) -> str:
    """The files that the command names, or that its build tool reads."""
    words: list[str] = []
    with suppress(ValueError):
        words = shlex.split(command)
    files = [folder / word for word in words if re.search(r"\.(py|[cm]?[jt]s|rb|go|java)$", word)]
    if words[:2] == ["go", "run"]:
        files += [folder / "go.mod", *(path for word in words[2:3] for path in (folder / word).glob("*.go"))]
    if re.search(r"\b(mvnw?|gradlew?)\b", command):
        files += [folder / name for name in ("pom.xml", "build.gradle", "build.gradle.kts")]
    return text_of(*files)
