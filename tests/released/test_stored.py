import json

import pytest

from tests.released.stored import FIXTURES, PARTS


@pytest.mark.parametrize("part", ["digests", "stored", pytest.param("output", marks=pytest.mark.slow)])
def test_all_that_was_released_is_still_there(part):
    released = json.loads((FIXTURES / "released" / "stored.json").read_text())[part]
    assert released
    assert sorted(set(released) - set(PARTS[part]())) == []
