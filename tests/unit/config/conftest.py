import pytest

from harness import redact


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder, in a process that knows no secret."""
    monkeypatch.chdir(tmp_path)
    for secrets in ("_known", "_never_show", "_bots_own"):
        monkeypatch.setattr(redact, secrets, set())
    return tmp_path
