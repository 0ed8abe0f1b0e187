import pytest

from tests.support.declared import open_writable_account


@pytest.fixture
def account():
    with open_writable_account() as account:
        account.role()
        account.put("/shop/db", "one")
        yield account
