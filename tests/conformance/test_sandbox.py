import pytest

from tests.conformance.stage import SENDERS
from tests.conformance.suite import Conformance


@pytest.mark.parametrize("driver", SENDERS)
class TestInTheSandbox(Conformance):
    pass
