import os

import pytest

from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws, named_session
from pinned_secrets_tools._internal.demo.emulator import REGION
from tests.support.emulator import emulator


@pytest.fixture(scope="module")
def aws():
    """An account in ministack, for one file's tests."""
    with emulator():
        os.environ["SAM_CLI_POLL_DELAY"] = "0.2"
        yield Aws(named_session(None, REGION), REGION, Clock())
