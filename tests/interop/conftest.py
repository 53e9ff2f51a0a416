import json
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

BOTS = Path(__file__).parent / "bots"


@pytest.fixture(autouse=True)
def patient_start(monkeypatch):
    monkeypatch.setenv("HARNESS_START_TIMEOUT", "2m")


def _installed(name):
    manifest = BOTS / "node_modules" / name / "package.json"
    return json.loads(manifest.read_text())["version"] if manifest.exists() else None


@pytest.fixture(scope="session")
def node_packages():
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("Node and npm are not installed, so the grammY and discord.js bots are not run")
    wanted = json.loads((BOTS / "package.json").read_text())["dependencies"]
    (BOTS / "node_modules").mkdir(exist_ok=True)
    with FileLock(BOTS / "node_modules" / ".installing"):
        if {name: _installed(name) for name in wanted} != wanted:
            options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *options], cwd=BOTS, check=True, timeout=600)
