import gc
import io
import json
import os

import pytest
from hypothesis import HealthCheck, settings

from pinned_secrets._internal.aws.log import logger
from pinned_secrets_tools._internal.demo.emulator import sealed_environment
from tests.support import shortcuts
from tests.support.account import open_account
from tests.support.iam import evaluator
from tests.support.stack import Stack

# Before anything makes a client: no test can reach a real account.
_sealed = sealed_environment(None)
os.environ.clear()
os.environ.update(_sealed)

shortcuts.take()
gc.set_threshold(50_000, 20, 20)  # By default, a fifth of the time goes to searching the libraries' models for garbage.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_configure():
    if os.environ.get("CI") and not evaluator.AVAILABLE:
        raise pytest.UsageError(evaluator.ABSENCE)


def pytest_terminal_summary(terminalreporter):
    if not evaluator.AVAILABLE:
        terminalreporter.write_line(f"{evaluator.ABSENCE}.", yellow=True)


@pytest.fixture
def account():
    with open_account() as account:
        yield account


@pytest.fixture
def stack(account):
    """A stack yet to be created, in an account with a prepared role and one parameter."""
    account.role()
    account.put("/shop/db", "one")
    return Stack(account)


@pytest.fixture
def logs():
    """A function that gives the Powertools log so far, parsed."""
    stream, handler = io.StringIO(), logger().registered_handler
    previous = handler.setStream(stream)
    yield lambda: [json.loads(line) for line in stream.getvalue().splitlines()]
    handler.setStream(previous)
