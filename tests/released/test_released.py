import json

import pytest

from tests.released.surface import FIXTURES, PARTS

# The doctor now exits 1 whenever it says "Not ready".
WITHDRAWN = {"doctor --env sandbox --json: exit 0"}


@pytest.mark.parametrize("part", PARTS)
def test_all_that_was_released_is_still_there(part):
    releases = [json.loads(path.read_text())[part] for path in FIXTURES.glob("released/*.json")]
    assert releases and all(releases)
    assert sorted(set().union(*releases) - set(PARTS[part]()) - WITHDRAWN) == []
