"""The demo bot's defects as release 45b1c2d recorded them. The judge must still tell each one."""

import tarfile

import pytest

from harness.matrix.resolve import Overrides
from harness.run.replay import replay
from harness.sandbox.demo.catalogue import ROWS
from tests.scenario.test_defects import EXPECTED
from tests.support import ROOT

with tarfile.open(ROOT / "tests/fixtures/transcript/defects-45b1c2d.tar.xz") as archive:
    RECORDED = {member.name: archive.extractfile(member).read() for member in archive}


@pytest.mark.parametrize("file", RECORDED)
def test_a_recorded_defect_keeps_its_verdict(file, tmp_path):
    name, platform, _ = file.split(".")
    (tmp_path / file).write_bytes(RECORDED[file])
    row = ROWS[name]
    _, cells = replay(tmp_path / file, (), {}, Overrides())
    assert {cell.reason or cell.status for cell in cells if row.is_shown_by(cell.id)} == EXPECTED[
        name, platform
    ]
