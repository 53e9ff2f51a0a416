"""The command line, saving what its sandbox refused and any answer that broke Discord's description."""

import importlib
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from harness.cli.main import main
from tests.discord_spec import Traffic

platform = sys.argv[1]
module = importlib.import_module(f"harness.sandbox.{platform}.server")
serve = module.serve


@asynccontextmanager
async def watched(*args, **kwargs):
    async with serve(*args, **kwargs) as server:
        traffic = Traffic(server) if platform == "discord" else None
        yield server
    faults = [f"{refusal.call}: {refusal.error}" for refusal in server.refusals]
    Path("faults.json").write_text(json.dumps(faults + (traffic.violations() if traffic else [])))


module.serve = watched
main()
