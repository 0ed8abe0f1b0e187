"""A declared secret through the provider's own template, macro and functions, to the container."""

import json
import subprocess
import sys

import pytest

from pinned_secrets._internal.aws import ssm
from pinned_secrets_tools._internal.demo import agent
from pinned_secrets_tools._internal.demo.stacks import Stack, install_provider
from pinned_secrets_tools._internal.demo.story import with_failing_resource
from pinned_secrets_tools._internal.templates import template_file
from tests.support import ROOT
from tests.support.emulated import put, snapshots
from tests.support.shop import Shop

NAME = "/shop/web/session-key"


def example(image="web:1", **changes):
    template = template_file.read(ROOT / "examples/declared-secret.yaml").template
    properties = template["Resources"]["SessionKey"]["Properties"]
    properties.update(changes)
    if "Encrypted" in changes:
        del properties["Generate"]
    template["Parameters"]["Image"]["Default"] = image
    return template


def serial(number):
    return {"Length": 40, "Serial": number}


def stored(aws, name):
    return aws.call("ssm:GetParameter", Name=name, WithDecryption=True)["Parameter"]["Value"]


def received(aws, outcome, status="UPDATE_COMPLETE"):
    assert outcome.status == status, outcome.failure
    return agent.launch(aws.client, outcome.outputs["TaskDefinition"])["web"]["SESSION_KEY"]


@pytest.fixture(scope="module")
def provider(aws):
    stack = Stack(aws, "pinned-secrets")
    assert install_provider(aws, stack=stack).status == "CREATE_COMPLETE"
    assert "pinned-secrets-secure-string" not in {
        each["FunctionName"] for each in aws.call("lambda:ListFunctions")["Functions"]
    }
    with pytest.raises(Exception, match="WritableNames is empty"):
        Stack(aws, "off").deploy(example())
    assert install_provider(aws, {"WritableNames": "/billing/*,/shop/*"}, stack).status == "UPDATE_COMPLETE"


def test_create_rotate_roll_back_deploy_again_rename_and_delete(aws, provider):
    stack = Stack(aws, "web")
    created = stack.deploy(example())
    assert received(aws, created, "CREATE_COMPLETE") == stored(aws, f"{NAME}:1")

    assert received(aws, stack.deploy(example(Generate=serial(2)))) == stored(aws, f"{NAME}:2")
    assert received(aws, created, "CREATE_COMPLETE") == stored(aws, f"{NAME}:1")

    failed = stack.deploy(with_failing_resource(example(Generate=serial(3)), after="Task"))
    assert received(aws, failed, "UPDATE_ROLLBACK_COMPLETE") == stored(aws, f"{NAME}:2") != stored(aws, NAME)

    assert received(aws, stack.deploy(example("web:2", Generate=serial(2)))) == stored(aws, f"{NAME}:2")
    tagged = stack.deploy(example("web:3", Generate=serial(2), Tags=[{"Key": "a", "Value": "b"}]))
    assert received(aws, tagged) == stored(aws, f"{NAME}:2")

    command = [sys.executable, "-c", "from pinned_secrets_tools.cli import main; main()", "encrypt", "/shop/renamed"]
    ciphertext = subprocess.run(command, input="supplied\n", capture_output=True, text=True, check=True).stdout.strip()
    assert received(aws, stack.deploy(example(Name="/shop/renamed", Encrypted=ciphertext))) == "supplied"
    assert list(ssm.times(aws, "/shop/")) == ["/shop/renamed"]

    assert stack.delete().status == "DELETE_COMPLETE"
    assert (ssm.times(aws, "/shop/"), snapshots(aws, stack.id)) == ({}, [])


def test_a_name_that_is_declared_anew_gives_its_new_value(aws, provider):
    """Its version is 1 each time."""
    stack = Stack(aws, "web")
    first = received(aws, stack.deploy(example()), "CREATE_COMPLETE")
    stack.deploy(example(Name="/shop/renamed"))
    second = received(aws, stack.deploy(example()))
    assert second == stored(aws, NAME) != first

    aws.call("ssm:DeleteParameter", Name=NAME)
    put(aws, NAME, "someone else's")
    assert received(aws, stack.deploy(example("web:2"))) == second

    aws.call("ssm:DeleteParameter", Name=NAME)
    another_id = json.loads(json.dumps(example("web:2")).replace("SessionKey", "NewKey"))
    assert received(aws, stack.deploy(another_id)) == stored(aws, NAME) != second
    assert stack.delete().status == "DELETE_COMPLETE"


def test_secrets_alone_and_retained(aws, provider):
    def secret(name, **more):
        return {"Type": "PinnedSecrets::SecureString", "Properties": {"Name": name, "Generate": {}}, **more}

    stack = Stack(aws, "secrets")
    resources = {"Kept": secret("/billing/kept", DeletionPolicy="Retain"), "Gone": secret("/billing/gone")}

    assert stack.deploy({"Transform": "PinnedSecrets", "Resources": resources}).status == "CREATE_COMPLETE"
    assert stack.delete().status == "DELETE_COMPLETE"
    assert list(ssm.times(aws, "/billing/")) == ["/billing/kept"]


def test_another_stack_follows_the_owner_through_a_rolled_back_rotation(aws, provider, cli):
    owner, name = Stack(aws, "prod"), "/shop/prod/session-key"
    put(aws, "/shop/prod/api-key", "key")
    owner.deploy(example())
    follower = Shop(aws, name).deploy()
    owner.deploy(with_failing_resource(example(Generate=serial(2)), after="Task"))
    first, abandoned = stored(aws, f"{name}:1"), stored(aws, name)

    follower.parameters["Image"] = "web:2"
    assert follower.deploy().password == first != abandoned
    status = cli("status", "--secret", name, "--fail-on-stale")
    assert (status.exit_code, "has rolled back version 2" in status.stdout) == (0, True)
    assert (cli("refresh", follower.name, "--yes").exit_code, follower.password) == (0, first)

    assert received(aws, owner.deploy(example(Generate=serial(3)))) == stored(aws, f"{name}:3")
    assert (cli("refresh", follower.name, "--yes").exit_code, follower.password) == (0, stored(aws, name))
    assert "rolled back" not in cli("status", "--secret", name).stdout
