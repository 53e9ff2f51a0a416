import pytest

from tests.chaos.parts import PARTS
from tests.chaos.scripted_bots import serving


@pytest.fixture
def served(tmp_path):
    with serving(tmp_path, PARTS) as sandbox:
        yield sandbox
