import pytest

from tests.support.automatic import Automatic


@pytest.fixture
def auto(account):
    return Automatic(account)
