"""Small programs that run in an interpreter of their own, with the standard library alone.

Every start of a bot waits for them, so they import little, and nothing from the rest of the harness.
"""

import os
import sys

_START = "import sys; sys.path.append(sys.argv[1]); from programs.{0} import main; main(sys.argv[2:])"


def command(name: str, *arguments: str) -> tuple[str, ...]:
    """The command line that runs one of these programs."""
    parent = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    return (sys.executable, "-I", "-S", "-c", _START.format(name), parent, *arguments)
