"""Adding values to a secrets file, and keeping all else that it holds."""

import os
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from harness.config.credentials import Credential
from harness.files import atomic
from harness.files.text import read_text


def save_secrets(path: Path, values: Mapping[Credential, str]) -> None:
    document = tomlkit.parse(read_text(path) if os.path.lexists(path) else "")
    for credential, value in values.items():
        if credential.table not in document:
            document[credential.table] = {}
        document[credential.table][credential.key] = value
    atomic.replace(path, tomlkit.dumps(document).encode(), 0o600)
