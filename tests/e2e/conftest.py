import functools
import os
import re
import time

import pytest
from typer.testing import CliRunner

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.session import Aws, named_session
from pinned_secrets_tools._internal.cli.app import app
from pinned_secrets_tools._internal.cli.options import Surroundings
from pinned_secrets_tools._internal.demo.emulator import REGION
from pinned_secrets_tools._internal.demo.stacks import Stack, install_provider
from tests.support.account import FakeClock, refusal
from tests.support.docs import documented_rights
from tests.support.emulated import put
from tests.support.emulator import emulator
from tests.support.iam.requests import ACTIONS
from tests.support.shop import WRITABLE, Shop


class QuickClock(FakeClock):
    def sleep(self, seconds):
        super().sleep(seconds)
        time.sleep(min(seconds, 0.05))


@pytest.fixture(scope="module")
def aws():
    """An account in ministack, for one file's tests."""
    with emulator():
        os.environ["SAM_CLI_POLL_DELAY"] = "0.2"
        yield Aws(named_session(None, REGION), REGION, Clock())


@pytest.fixture(scope="module")
def provider(aws):
    stack = Stack(aws, "pinned-secrets", poll_seconds=0.03)
    assert install_provider(aws, WRITABLE, stack).status == "CREATE_COMPLETE"
    put(aws, "/shop/prod/api-key", "key")
    return stack


@pytest.fixture(scope="module")
def cli(aws):
    """The command line. What CloudFormation gives back is mangled as it is on AWS.

    `cli.before[action]` runs once, before the command's next call of that action. `cli.edits[action]` changes each
    reply to it, and `cli.denied[action]` says which requests to refuse, during the next command.
    """

    def mangle(response_dict, **_):
        ascii_only = response_dict["body"].decode().encode("ascii", errors="replace")
        response_dict["body"] = re.sub(rb"\\u[0-9a-f]{4}", b"?", ascii_only)

    def note(model, params, **_):
        action = f"{model.service_model.service_name}:{model.name}"
        run.calls.append(action)
        run.before.pop(action, lambda: None)()
        if action in run.denied and run.denied[action](params):
            raise refusal()

    def edit(parsed, model, **_):
        run.edits.get(f"{model.service_model.service_name}:{model.name}", bool)(parsed)

    def run(*words):
        run.calls = []
        surroundings = Surroundings(session, QuickClock())
        result = CliRunner().invoke(app, [*map(str, words)], obj=surroundings, catch_exceptions=False)
        run.edits, run.denied = {}, {}
        assert {ACTIONS.get(call, call) for call in run.calls} <= documented_rights(words[:1])
        return result

    run.before, run.edits, run.denied = {}, {}, {}
    session = named_session(None, REGION)
    session.client = functools.cache(session.client)
    session.events.register("before-parse.cloudformation", mangle)
    session.events.register("before-parameter-build", note)
    session.events.register("after-call", edit)
    return run


@pytest.fixture
def shop(aws, provider):
    yield Shop(aws)
    for service in ecs.all_services(aws):  # Each command would otherwise look at those of all earlier tests.
        aws.call("ecs:DeleteService", cluster=service.cluster, service=service.name, force=True)
    for cluster in ecs.clusters(aws):
        aws.call("ecs:DeleteCluster", cluster=cluster)
