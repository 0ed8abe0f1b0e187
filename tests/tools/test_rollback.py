"""Which revision `rollback` chooses, and what it refuses."""

import json

import pytest

from pinned_secrets._internal.aws.ecs import Deployment
from pinned_secrets_tools._internal.operate.target import retrace
from tests.support.account import READ_ALL
from tests.support.stack import Stack, current, task
from tests.tools.test_operate import ROLLBACK, data, running


def rotate(account, stack, count):
    """Revision N holds the password `vN`, except the first."""
    arns = [stack.deploy(task())]
    for number in range(2, count + 1):
        arns.append(stack.deploy(task({"DB": f"/shop/db:{account.put('/shop/db', f'v{number}')}"})))
    return arns


@pytest.mark.parametrize(
    ("deployed", "now", "expected"),
    [
        ([3, 4, 3, 5], 5, [3]),
        ([3, 4, 3], 5, [3]),
        ([2, 3, 4, 3], 3, [2]),
        ([3, 4, 3, 4], 4, [3]),
        ([2, 3, -4], 5, [3, 2]),
        ([4, 3], 3, []),
        ([3, 3, 4, 4], 4, [3]),
        ([], 2, []),
    ],
)
def test_a_revision_that_was_left_behind_is_no_target(deployed, now, expected):
    deployments = [Deployment(f"shop:{abs(number)}", number > 0) for number in deployed]

    assert retrace(deployments, f"shop:{now}") == [f"shop:{number}" for number in expected]


@pytest.mark.parametrize("cloned", [False, True])
def test_another_stacks_revision_takes_the_to_option(account, stack, cloned):
    first = stack.deploy(task())
    account.put("/staging/db", "staging")
    Stack(account, "staging").deploy(task({"DB": "/staging/db:1"}, ExecutionRoleArn=account.role("staging")))
    account.service("web", account.clone(first, tags=True) if cloned else stack.deploy(task(image="web:2")))

    assert data(account, *ROLLBACK)["to"] == first
    named = account.cli(*ROLLBACK, "--to", "2").stdout
    assert "another stack" in named
    assert "execution role: exec -> staging" in named

    account.ecs.deregister_task_definition(taskDefinition=first)
    assert account.cli(*ROLLBACK, "--yes").exit_code == 2


def test_an_older_policy_still_rolls_back(account, stack):
    account.service("web", rotate(account, stack, 2)[1])
    account.fail("ecs:ListServiceDeployments")

    assert "you lack the right ecs:ListServiceDeployments" in account.cli(*ROLLBACK, "--yes").stdout
    assert account.receives(running(account)) == {"DB": "one"}


def test_force_overrides_a_failed_check(account, stack):
    arns = rotate(account, stack, 2)
    account.service("web", arns[1])
    account.allow("exec", {**READ_ALL, "Effect": "Deny"})
    account.cli("revoke", "/shop/db:2", "--yes")
    account.ssm.delete_parameter(Name=account.snapshots()[0])

    assert account.cli(*ROLLBACK, "--yes").exit_code == 1
    assert account.cli(*ROLLBACK, "--force").exit_code == 4
    assert (account.cli(*ROLLBACK, "--yes", "--force").exit_code, running(account)) == (0, arns[0])


@pytest.mark.parametrize("held_as", ["copy", "second part", "copy that is still there", "native pin"])
def test_force_never_overrides_a_revocation(account, stack, held_as):
    version = f"/shop/api.key:{account.put('/shop/api.key', 'leaked')}"
    secret = {"Parts": [current("/shop/db:1"), current(version)]} if held_as == "second part" else version
    if held_as == "native pin":
        made = account.secrets.create_secret(Name="login", SecretString="leaked")
        secret = version = f"{made['ARN']}:::{made['VersionId']}"
    stack.deploy(task({"KEY": secret}))
    account.service("web", second := stack.deploy(task()))
    if held_as == "copy that is still there":
        account.fail("ssm:DeleteParameters")
    account.cli("revoke", version, "--yes")

    result = account.cli(*ROLLBACK, "--yes", "--force")

    assert (result.exit_code, running(account)) == (1, second)
    assert "--force doesn't override a revocation" in result.stdout


def test_images_are_shown_checked_and_warned_of(account, stack):
    ecr = account.client("ecr")
    uri = ecr.create_repository(repositoryName="web")["repository"]["repositoryUri"]
    manifest = {"schemaVersion": 2, "mediaType": "application/vnd.docker.distribution.manifest.v2+json", "layers": []}
    pushed = ecr.put_image(repositoryName="web", imageManifest=json.dumps(manifest), imageTag="prod")
    digest = pushed["image"]["imageId"]["imageDigest"]
    account.allow("exec", {"Effect": "Allow", "Action": "ecr:*", "Resource": "*"}, policy_name="pull")
    stack.deploy(task(image=f"{uri}:prod", settings={"PinImages": "true"}))
    account.service("web", stack.deploy(task(image=f"{uri}:prod")))

    assert f"{uri}:prod@{digest[:19]}  DB=" in account.cli("history", "shop").stdout
    assert data(account, *ROLLBACK)["results"] == []
    assert "tag that can move" in account.cli(*ROLLBACK, "--to", "2").stdout

    ecr.batch_delete_image(repositoryName="web", imageIds=[{"imageDigest": digest}])
    for result in (account.cli("verify", "shop:1"), account.cli("verify", "shop:2"), account.cli(*ROLLBACK, "--yes")):
        assert (result.exit_code, "is gone from ECR" in result.stdout) == (1, True)

    account.fail("ecr:BatchGetImage")
    unchecked = account.cli("verify", "shop:1")
    assert (unchecked.exit_code, "you lack the right ecr:BatchGetImage" in unchecked.stdout) == (0, True)
