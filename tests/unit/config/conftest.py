import pytest

from harness import redact


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder, in a process that knows no secret."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(redact, "_known", set())
    return tmp_path
