"""`rollback` and repinned revisions."""

import json

from pinned_secrets._internal.aws.ecs import Deployment
from pinned_secrets_tools._internal.operate.target import retrace
from tests.repin.test_command import printed
from tests.support.account import HOME, READ_ALL

ROLLBACK = ("rollback", "--service", "main/web")


def released_twice(account, region, **service):
    first = region.deploy().revision
    account.service("web", region.release(region.release(first, "web:2"), "web:3"), **service)
    account.put("/shop/db", "two")


def test_each_rollback_with_current_secrets_goes_one_release_further_back(account, region):
    released_twice(account, region)
    assert "add --current-secrets" in account.cli(*ROLLBACK).stdout
    account.cli("repin", "--yes")
    account.cli("revoke", "/shop/db:1", "--yes")
    before = account.active()
    unconfirmed = account.cli(*ROLLBACK, "--current-secrets", "--json")
    assert (unconfirmed.exit_code, account.active()) == (4, before)
    assert json.loads(unconfirmed.stdout)["changes"][1:] == ["web/DB: takes today's version (/shop/db 1 → 2)"]

    for image in ("web:2", "web:1"):
        assert account.cli(*ROLLBACK, "--current-secrets", "--yes").exit_code == 0
        assert region.holds(region.runs()) == (image, {"DB": "two"})
        assert region.holds(region.latest()) == ("web:3", {"DB": "two"})


def test_a_plain_rollback_undoes_a_repin(account, region):
    released_twice(account, region)
    account.cli("repin", "--yes")

    assert account.cli(*ROLLBACK, "--yes").exit_code == 0
    assert region.holds(region.runs()) == ("web:3", {"DB": "one"})


def test_a_service_isnt_switched_to_what_its_role_cant_read(account, region):
    released_twice(account, region)
    account.allow("exec", {**READ_ALL, "Resource": HOME.arn("ssm", "parameter/other")})
    before = region.runs(), account.active()

    result = account.cli(*ROLLBACK, "--current-secrets", "--force", "--yes")

    assert (result.exit_code, (region.runs(), account.active())) == (1, before)


def test_under_code_deploy_the_command_names_the_copy_and_its_group(account, region):
    released_twice(account, region, deploymentController={"type": "CODE_DEPLOY"})
    group = {"deploymentGroupName": "blue", "ecsServices": [{"clusterName": "main", "serviceName": "web"}]}
    replies = {
        "codedeploy:ListApplications": {"applications": ["shop"]},
        "codedeploy:ListDeploymentGroups": {"deploymentGroups": ["other", "blue"]},
        "codedeploy:BatchGetDeploymentGroups": {"deploymentGroupsInfo": [{"deploymentGroupName": "other"}, group]},
    }
    account.before.append(lambda call: replies.get(call.action))

    result = account.cli(*ROLLBACK, "--current-secrets", "--yes")

    words, revision = printed(result, "--revision")
    (resource,) = json.loads(revision["appSpecContent"]["content"])["Resources"]
    assert (result.exit_code, words[4], words[6]) == (1, "shop", "blue")
    assert region.holds(resource["TargetService"]["Properties"]["TaskDefinition"]) == ("web:2", {"DB": "two"})


def test_a_copy_of_earlier_code_strikes_out_the_release_that_it_undid():
    deployments = [Deployment(f"shop:{number}", True) for number in (1, 2, 3, 4)]

    assert retrace(deployments, "shop:4", {"shop:4": "shop:2"}) == ["shop:2", "shop:1"]
