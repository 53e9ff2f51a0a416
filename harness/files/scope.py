"""Where a project's code is."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Scope:
    """What harness.toml says about which files are the project's code."""

    root: Path
    left_out: tuple[Path, ...] = ()
    """Files and folders."""
    started: tuple[Path, ...] = ()
    """The words of the bot's command, as paths. Those that are programs count, wherever they are."""
    settings: str = ""
    """The part of harness.toml that says how the bot is run."""
