"""The command that starts the bot in a folder, where its files leave no doubt."""

import re
import shlex
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from harness.core.values import Platform
from harness.errors import InputError
from harness.files.text import read_text

_MAIN_FILES = ("bot", "main", "app", "index", "*bot*")
_SIGNS = {
    Platform.TELEGRAM: r"(?i)telegram|aiogram|grammy|telegraf|telebot|gotgbot|telego",
    Platform.DISCORD: r"(?i)discord|hikari|dv8tion|javacord|disgo|arikawa",
}
_RUNTIME_FILES = {
    "bun": ("bun.lock", "bun.lockb", "bunfig.toml"),
    "deno run -A": ("deno.json", "deno.jsonc", "deno.lock"),
}


def find_command(folder: Path) -> str | None:
    """None if no language fits, or if several do."""
    found = [command for finder in _FINDERS if (command := finder(folder))]
    return found[0] if len(found) == 1 else None


def _platforms_in(source: str) -> tuple[Platform, ...]:
    return tuple(platform for platform, sign in _SIGNS.items() if re.search(sign, source))


def _text_of(*paths: Path) -> str:
    """Of those that can be read."""
    texts = []
    for path in paths:
        with suppress(InputError):
            texts.append(read_text(path))
    return "\n".join(texts)


def _main_file(folder: Path, programs: dict[str, str], places: Iterable[str] = ("",)) -> str | None:
    """`programs` has the program that runs each suffix."""
    patterns = [place + stem + suffix for place in places for stem in _MAIN_FILES for suffix in programs]
    for path in (path for pattern in patterns for path in sorted(folder.glob(pattern))):
        if not re.search("test|spec", path.name) and _platforms_in(_text_of(path)):
            return f"{programs[path.suffix]} {shlex.quote(path.relative_to(folder).as_posix())}"
    return None


def _script(folder: Path) -> str | None:
    runtimes = [name for name, files in _RUNTIME_FILES.items() if any((folder / f).exists() for f in files)]
    pythons = [name for name in (".venv/bin/python", "venv/bin/python") if (folder / name).exists()]
    programs = {".py": [*pythons, "python" if shutil.which("python") else "python3"][0]}
    if not runtimes:
        return _main_file(folder, programs | dict.fromkeys((".js", ".mjs", ".cjs"), "node"))
    scripts = dict.fromkeys((".ts", ".js", ".mjs"), runtimes[0]) if len(runtimes) == 1 else {}
    return _main_file(folder, programs) or _main_file(folder, scripts, ("", "src/"))


def _ruby(folder: Path) -> str | None:
    return _main_file(folder, {".rb": "bundle exec ruby" if (folder / "Gemfile").exists() else "ruby"})


def _go(folder: Path) -> str | None:
    if not (folder / "go.mod").exists():
        return None
    files = [*folder.glob("*.go"), *folder.glob("cmd/*/*.go")]
    programs = {path.parent for path in files if re.search(r"(?m)^func main\(\)", _text_of(path))}
    if len(programs) != 1 or not _platforms_in(_text_of(folder / "go.mod", *files)):
        return None
    package = programs.pop().relative_to(folder).as_posix()
    return shlex.join(["go", "run", "." if package == "." else f"./{package}"])


def _maven(folder: Path) -> str | None:
    build = _text_of(folder / "pom.xml")
    maven = "./mvnw" if (folder / "mvnw").exists() else "mvn"
    if not _platforms_in(build):
        return None
    if "spring-boot-maven-plugin" in build:
        return f"{maven} -q spring-boot:run"
    if "exec-maven-plugin" in build and re.search(r"<(exec\.)?mainClass>", build):
        return f"{maven} -q compile exec:java"
    return None


def _gradle(folder: Path) -> str | None:
    build = _text_of(folder / "build.gradle", folder / "build.gradle.kts")
    # A daemon would keep the environment of whoever started it.
    gradle = ("./gradlew" if (folder / "gradlew").exists() else "gradle") + " -q --no-daemon"
    if not _platforms_in(build):
        return None
    if "org.springframework.boot" in build:
        return f"{gradle} bootRun"
    if re.search(r"\bapplication\b", build) and "mainClass" in build:
        return f"{gradle} run"
    return None


_FINDERS: tuple[Callable[[Path], str | None], ...] = (_script, _ruby, _go, _maven, _gradle)
