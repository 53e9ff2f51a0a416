import pytest

from harness import redact
from tests.unit.evidence.desk import Desk


@pytest.fixture(autouse=True)
def no_secrets_from_other_tests(monkeypatch):
    monkeypatch.setattr(redact, "_known", set())


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "project")
