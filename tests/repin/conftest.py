import pytest

from tests.support.repin import Region


@pytest.fixture
def region(account):
    return Region(account)
