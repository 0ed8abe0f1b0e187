"""`install` and the real SAM CLI, each over the other's stack and over each earlier release's."""

import copy
import os

import pytest

from pinned_secrets._internal.aws import ecs
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.emulator import REGION
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from pinned_secrets_tools._internal.provider.source import version_of
from tests.support import provider
from tests.support.emulated import put, snapshots
from tests.support.emulator import emulator
from tests.support.installing import EXAMPLE, SUBNETS, Operator
from tests.support.releases import extract_release
from tests.support.sam import copy_project, sam


def built(project):
    """Without the layer's dependencies, which the emulator has. test_sam.py and test_packaging.py deploy those."""
    (project / "layers/core/requirements.txt").write_text("")
    sam(project, "build")
    return project


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return built(copy_project(tmp_path_factory.mktemp("current")))


@pytest.fixture
def operator():
    with emulator():
        os.environ["SAM_CLI_POLL_DELAY"] = "0.2"
        yield Operator(REGION)


def example(version):
    """With a composed value, and a declared secret where the release has those."""
    template = copy.deepcopy(EXAMPLE)
    variables = template["Resources"]["Task"]["Properties"]["ContainerDefinitions"][0]["Environment"]
    variables.append({"Name": "URL", "Value": "db://{{resolve:ssm-secure:/shop/prod/db-password}}@host"})
    if version != "0.1.0":
        declared = {"Name": {"Fn::Sub": "/shop/prod/${AWS::StackName}-key"}, "Generate": {"Length": 20}}
        template["Resources"]["Key"] = {"Type": "PinnedSecrets::SecureString", "Properties": declared}
        variables.append({"Name": "KEY", "Value": {"Fn::Sub": "{{resolve:ssm-secure:${Key}}}"}})
    return template


@pytest.mark.parametrize(
    ("version", "first_route", "second_route"), [("0.1.0", "install", "sam"), ("0.2.0", "sam", "install")]
)
def test_stacks_of_a_release_roll_back_update_repin_and_delete_under_this_one(
    operator, current, tmp_path, version, first_route, second_route
):
    def deploy(template, value):
        put(aws, "/shop/prod/db-password", value)
        return service.deploy(template, SUBNETS).status, next(ecs.services(aws, "shop", ["web"])).revision

    def repinned():
        assert operator.run("repin", "untouched", "--yes").exit_code == 0
        return agent.launch(aws.client, next(ecs.services(aws, "untouched", ["web"])).revision)["web"]["URL"]

    def upgrade(route):
        operator.install() if route == "install" else sam(current, "deploy")
        assert operator.stack.status == "UPDATE_COMPLETE"
        assert operator.stack.outputs.items() >= {**before.outputs, "Version": version_of(provider.template())}.items()
        assert operator.stack.parameters.items() >= before.parameters.items()
        assert operator.run("doctor").exit_code == 0

    aws, service, untouched = operator.aws, Stack(operator.aws, "shop"), Stack(operator.aws, "untouched")
    settings = ["AllowedSources=/shop/*,/billing/*", "LogRetentionDays=30"]
    settings += [] if version == "0.1.0" else ["WritableNames=/shop/*"]
    sam(built(extract_release(version, tmp_path)), "deploy", "--parameter-overrides", *settings)
    before, template = operator.stack, example(version)
    failing = with_failing_resource(template, after="Service")
    put(aws, "/shop/prod/api-key", "key")
    _, first = deploy(template, "one")
    received = agent.launch(aws.client, first)["web"]
    assert untouched.deploy(template, SUBNETS).status == "CREATE_COMPLETE"
    if version == "0.1.0":
        assert "broken  version    The provider is 0.1.0" in operator.run("doctor").stdout

    upgrade(first_route)
    assert deploy(failing, "two") == ("UPDATE_ROLLBACK_COMPLETE", first)
    released = next(ecs.services(aws, "untouched", ["web"]))
    assert repinned() == "db://two@host"
    status, second = deploy(template, "three")
    upgrade(second_route)
    assert deploy(failing, "four") == ("UPDATE_ROLLBACK_COMPLETE", second)

    assert (status, received["URL"], agent.launch(aws.client, first)["web"]) == (
        "UPDATE_COMPLETE",
        "db://one@host",
        received,
    )
    assert agent.launch(aws.client, second)["web"] == received | {"DB_PASSWORD": "three", "URL": "db://three@host"}
    ecs.switch(aws, released, released.revision)
    operator.run("revoke", "/shop/prod/db-password:1", "--yes")
    assert repinned() == "db://four@host"
    for stack in (service, untouched):
        assert (stack.delete().status, snapshots(aws, stack.id)) == ("DELETE_COMPLETE", [])
    assert ecs.list_revisions(aws) == []
