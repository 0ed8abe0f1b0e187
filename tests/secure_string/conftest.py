import pytest

from tests.support.declared import SecretStack, open_writable_account


@pytest.fixture
def account():
    with open_writable_account() as account:
        yield account


@pytest.fixture
def stack(account):
    return SecretStack(account)
