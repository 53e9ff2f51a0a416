"""Each limit is refused by name, within 512 MB. tests/bench/limits.py measures how fast."""

import sys
from types import SimpleNamespace

import pytest

from harness.core.values import Attachment
from harness.run.downloads import download
from tests.chaos.limits import LIMITS, MIB, provoke


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
@pytest.mark.parametrize("name", LIMITS)
def test_what_is_over_a_limit_is_refused_by_its_name(tmp_path, name):
    done, _ = provoke(limit := LIMITS[name], tmp_path)
    assert (done.code, limit.named in " ".join(done.text.split())) == (limit.code, True), done.text


@pytest.mark.anyio
async def test_a_file_that_understates_its_size_is_cut_off_at_the_limit(monkeypatch):
    monkeypatch.setattr("harness.redact._known", set())
    given = []

    async def endless(message, file):
        while True:
            given.append(MIB)
            yield bytes(MIB)

    got = await download(SimpleNamespace(download=endless), None, Attachment("1", "a.bin", "", 10), [])
    assert (got.problem, sum(given)) == ("limit_exceeded", 51 * MIB)
