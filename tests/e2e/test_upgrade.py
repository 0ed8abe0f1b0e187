"""`install` and the real SAM CLI, each over the other's stack and over release 0.1.0's."""

import os

import pytest

from pinned_secrets._internal.aws import ecs
from pinned_secrets_tools._internal.demo.emulator import REGION
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from pinned_secrets_tools._internal.provider.source import version_of
from tests.support import provider
from tests.support.emulated import put, snapshots
from tests.support.emulator import emulator
from tests.support.installing import EXAMPLE, SUBNETS, Operator, password
from tests.support.releases import extract_release
from tests.support.sam import copy_project, sam


def built(project):
    """Without the layer's dependencies, which the emulator has. test_sam.py and test_packaging.py deploy those."""
    (project / "layers/core/requirements.txt").write_text("")
    sam(project, "build")
    return project


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return built(extract_release("0.1.0", tmp_path_factory.mktemp("released")))


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return built(copy_project(tmp_path_factory.mktemp("current")))


@pytest.fixture
def operator():
    with emulator():
        os.environ["SAM_CLI_POLL_DELAY"] = "0.2"
        yield Operator(REGION)


@pytest.mark.parametrize("order", [("install", "sam"), ("sam", "install")], ids=" then ".join)
def test_a_service_from_the_first_release_lives_through_both_routes(operator, released, current, order):
    def deploy(template, value):
        put(aws, "/shop/prod/db-password", value)
        return service.deploy(template, SUBNETS).status, next(ecs.services(aws, "shop", ["web"])).revision

    def upgrade(route):
        operator.install() if route == "install" else sam(current, "deploy")
        assert operator.stack.status == "UPDATE_COMPLETE"
        assert operator.stack.outputs.items() >= {**before.outputs, "Version": version_of(provider.template())}.items()
        assert operator.stack.parameters.items() >= before.parameters.items()
        assert operator.run("doctor").exit_code == 0

    aws, service = operator.aws, Stack(operator.aws, "shop")
    sam(released, "deploy", "--parameter-overrides", "AllowedSources=/shop/*,/billing/*", "LogRetentionDays=30")
    before = operator.stack
    put(aws, "/shop/prod/api-key", "key")
    _, first = deploy(EXAMPLE, "one")
    failing = with_failing_resource(EXAMPLE, after="Service")
    assert "broken  version    The provider is 0.1.0" in operator.run("doctor").stdout

    upgrade(order[0])
    assert deploy(failing, "two") == ("UPDATE_ROLLBACK_COMPLETE", first)
    status, second = deploy(EXAMPLE, "three")
    upgrade(order[1])
    assert deploy(failing, "four") == ("UPDATE_ROLLBACK_COMPLETE", second)

    assert (status, password(aws, first), password(aws, second)) == ("UPDATE_COMPLETE", "one", "three")
    assert service.delete().status == "DELETE_COMPLETE"
    assert (snapshots(aws, service.id), ecs.list_revisions(aws)) == ([], [])
