"""`repin`, with IAM enforced on the command and on its function."""

import json
import shlex

import pytest

from tests.repin.test_function import URL
from tests.resource.test_races import just_before
from tests.support import quirks, users
from tests.support.account import HOME, READ_ALL
from tests.support.stack import current, task


def results(result):
    return {each["name"]: each["result"] for each in json.loads(result.stdout)["targets"]}


def printed(result, flag):
    """The JSON that the one printed AWS command gives that flag."""
    (words,) = (shlex.split(line) for line in result.stdout.splitlines() if line.strip().startswith("aws "))
    return words, json.loads(words[words.index(flag) + 1])


def test_it_moves_a_stacks_revision_a_release_and_a_rollback_once(account, region):
    account.put("/shop/fixed", "f1")
    stack = region.deploy({"DB": current("/shop/db"), "FIXED": "/shop/fixed:1"})
    running = {"own": stack.revision, "old": region.release(stack.revision, "web:2", tags=True)}
    running["new"] = region.release(stack.revision, "web:3")
    for name, arn in running.items():
        account.service(name, arn)
    account.ecs.update_service(cluster="main", service="new", desiredCount=7)
    account.put("/shop/db", "two")
    account.put("/shop/fixed", "f2")

    before = account.active(), account.snapshots()
    unconfirmed, dry = account.cli("repin"), account.cli("repin", "--dry-run", "--yes")
    assert (unconfirmed.exit_code, dry.exit_code, (account.active(), account.snapshots())) == (4, 0, before)
    assert "web/DB: /shop/db 1 → 2" in dry.stdout
    assert "web/FIXED: /shop/fixed 1 → 2 (it stays" in dry.stdout

    assert account.cli("repin", "--stack", "shop", "--yes").exit_code == 0

    secrets = {"DB": "two", "FIXED": "f1"}
    expected = {"own": ("web:1", secrets), "old": ("web:2", secrets), "new": ("web:3", secrets)}
    assert {name: region.holds(region.runs(name)) for name in running} == expected
    assert (region.latest(), len(account.active())) == (region.runs("new"), 6)
    assert account.ecs.describe_services(cluster="main", services=["new"])["services"][0]["desiredCount"] == 7
    account.calls.clear()
    assert account.cli("repin").exit_code == 0
    assert account.count("lambda:Invoke") == account.count("ecs:UpdateService") == 0


def test_names_choose_what_moves(account, region):
    account.put("/shop/key", "k1")
    shop, admin = region.deploy({"DB": current("/shop/db"), "KEY": current("/shop/key")}), region.deploy(name="admin")
    for name, arn in {"web": shop.revision, "worker": shop.revision, "admin": admin.revision}.items():
        account.service(name, arn)
    account.put("/shop/db", "two")
    account.put("/shop/key", "k2")

    one = account.cli("repin", "--cluster", "main", "--service", "web", "--secret", "/shop/key", "--yes", "--json")
    assert (results(one), account.receives(region.runs())) == ({"main/web": "repinned"}, {"DB": "one", "KEY": "k2"})
    assert results(account.cli("repin", "admin", "--yes", "--json")) == {"main/admin": "repinned"}
    assert region.runs("worker") == shop.revision
    for wrong in (["shp"], ["--service", "wbe"], ["--secret", "/shop/bd"], ["admin", "--service", "web"]):
        assert account.cli("repin", *wrong, "--yes").exit_code == 2


def test_a_label_that_has_moved_is_followed(account, region):
    account.ssm.label_parameter_version(Name="/shop/db", Labels=["live"])
    account.service("web", region.deploy({"DB": "/shop/db:live"}).revision)
    account.put("/shop/db", "two")
    assert results(account.cli("repin", "--json")) == {"main/web": "current"}
    account.ssm.label_parameter_version(Name="/shop/db", Labels=["live"])
    account.put("/shop/db", "three")

    assert account.cli("repin", "--yes").exit_code == 0
    assert account.receives(region.runs()) == {"DB": "two"}


@pytest.mark.parametrize("scheduled", [False, True])
def test_a_family_that_no_service_runs_gets_a_new_latest(account, region, scheduled):
    region.release(region.deploy().revision, "web:2")
    if scheduled:
        users.schedule(account, HOME.arn("ecs", "task-definition/shop"))
    account.put("/shop/db", "two")

    assert account.cli("repin", "--yes").exit_code == 0

    assert (region.holds(region.latest()), len(account.active())) == (("web:2", {"DB": "two"}), 3)
    assert account.cli("repin").exit_code == 0


@pytest.mark.parametrize(
    ("make", "service"),
    [(users.rule, "events"), (users.schedule, "scheduler"), (lambda *given: users.schedule(*given, True), "scheduler")],
)
def test_what_names_a_revision_gets_a_command_that_finishes_the_job(account, region, make, service):
    make(account, region.deploy().revision)
    account.put("/shop/db", "two")

    first, second = account.cli("repin", "--yes"), account.cli("repin", "--yes")

    assert (first.exit_code, second.stdout, len(account.active())) == (1, first.stdout, 2)
    words, request = printed(first, "--cli-input-json")
    assert region.latest() in json.dumps(request)
    getattr(account.client(service), words[2].replace("-", "_"))(**request)
    assert account.cli("repin").exit_code == 0


def test_under_code_deploy_it_prints_a_deployment_that_keeps_the_services_settings(account, region):
    stack = region.deploy()
    account.service("web", stack.revision, deploymentController={"type": "CODE_DEPLOY"})
    task_set = {
        "status": "PRIMARY",
        "taskDefinition": stack.revision,
        "externalId": "d-ABCDEF123",
        "platformVersion": "1.4.0",
        "capacityProviderStrategy": [{"capacityProvider": "FARGATE_SPOT", "weight": 3, "base": 1}],
        "networkConfiguration": {"awsvpcConfiguration": {"subnets": ["subnet-1"], "assignPublicIp": "DISABLED"}},
    }
    account.after.append(lambda _, reply: [each.update(taskSets=[task_set]) for each in reply.get("services", ())])
    group = {"deploymentInfo": {"applicationName": "shop app", "deploymentGroupName": "blue"}}
    account.before.append(lambda call: group if call.action == "codedeploy:GetDeployment" else None)
    account.put("/shop/db", "two")

    result = account.cli("repin", "--yes")

    words, revision = printed(result, "--revision")
    assert (result.exit_code, region.runs()) == (1, stack.revision)
    assert "lifecycle hooks" in result.stdout
    assert words[:7] == [
        "aws",
        "deploy",
        "create-deployment",
        "--application-name",
        "shop app",
        "--deployment-group-name",
        "blue",
    ]
    assert json.loads(revision["appSpecContent"]["content"])["Resources"][0]["TargetService"]["Properties"] == {
        "TaskDefinition": region.latest(),
        "PlatformVersion": "1.4.0",
        "NetworkConfiguration": {"AwsvpcConfiguration": {"Subnets": ["subnet-1"], "AssignPublicIp": "DISABLED"}},
        "CapacityProviderStrategy": [{"CapacityProvider": "FARGATE_SPOT", "Weight": 3, "Base": 1}],
    }
    assert account.receives(region.latest()) == {"DB": "two"}


def test_a_leak_from_revocation_to_repin_and_a_revocation_that_is_undone(account, region):
    account.put("/shop/key", "k")
    stack = region.deploy({"URL": URL, "KEY": current("/shop/key")})
    account.service("web", region.release(stack.revision, "web:2"))
    account.cli("revoke", "/shop/key:1", "--yes")
    assert account.cli("repin", "--yes").exit_code == 1

    account.cli("revoke", "--undo", "/shop/key:1", "--yes")
    assert results(account.cli("repin", "--yes", "--json")) == {"main/web": "in-place"}
    assert region.holds(region.runs()) == ("web:2", {"URL": "pg://app:one@db/k", "KEY": "k"})

    account.cli("revoke", "/shop/key:1", "--yes")
    account.put("/shop/key", "k2")
    assert account.cli("repin", "--secret", "/shop/key", "--yes").exit_code == 0
    assert region.holds(region.runs()) == ("web:2", {"URL": "pg://app:one@db/k2", "KEY": "k2"})


def test_the_command_that_a_lift_suggests_restores_a_fixed_pin_that_no_service_runs(account, region):
    stack = region.deploy({"DB": "/shop/db:1"})
    account.put("/shop/db", "two")
    account.cli("revoke", "/shop/db:1", "--yes")

    lifted = account.cli("revoke", "/shop/db:1", "--undo", "--yes")

    assert account.cli(*shlex.split(lifted.stdout.split("`")[1])[1:], "--yes").exit_code == 0
    assert (account.active(), account.receives(stack.revision)) == ([stack.revision], {"DB": "one"})


def test_prune_tells_of_a_deploy_that_overtook_it(account, region):
    account.put("/shop/db", "two")
    stack = region.deploy({"DB": "/shop/db:1"})
    stack.deploy(task({"DB": "/shop/db:2"}, settings={"KeepRevisions": "1"}))
    just_before(account, "ssm:DeleteParameters", lambda: stack.deploy(task()) and None)

    pruned = account.cli("prune", "--min-age", "0", "--yes")

    assert (pruned.exit_code, "A snapshot of shop:3" in pruned.stderr) == (1, True)
    assert account.cli(*shlex.split(pruned.stderr.split("`")[1])[1:], "--yes").exit_code == 0
    assert account.receives(stack.revision) == {"DB": "one"}


def test_a_refusal_stops_the_rest_unless_it_is_to_keep_going(account, region):
    denied = account.role("denied")
    account.service("a", region.deploy(name="a", ExecutionRoleArn=denied).revision)
    account.service("b", region.deploy(name="b").revision)
    account.allow("denied", {**READ_ALL, "Resource": HOME.arn("ssm", "parameter/other")})
    account.put("/shop/db", "two")

    stopped, went_on = account.cli("repin", "--yes", "--json"), account.cli("repin", "--yes", "--json", "--keep-going")

    assert (stopped.exit_code, results(stopped)) == (1, {"main/a": "refused", "main/b": "planned"})
    assert (went_on.exit_code, results(went_on)) == (1, {"main/a": "refused", "main/b": "repinned"})
    assert "role denied can't read /shop/db" in stopped.stderr


def test_what_it_cant_see_or_move_is_no_all_clear(account, region):
    stack = region.deploy()
    account.service("web", region.release(stack.revision, "web:2"))
    users.schedule(account, "other:1")
    quirks.under_customer_key(account, "scheduler:GetSchedule")
    account.put("/shop/db", "two")
    assert (account.cli("repin", "--yes").exit_code, account.receives(region.runs())) == (3, {"DB": "two"})

    account.put("/shop/db", "three")
    stack.properties = None
    orphaned = account.cli("repin", "--yes")
    assert (orphaned.exit_code, "its stack has been deleted" in orphaned.stdout) == (1, True)


def test_an_old_provider_is_named(account, region):
    account.service("web", region.deploy().revision)
    account.put("/shop/db", "two")
    region.has_function = False

    result = account.cli("repin", "--yes")

    assert (result.exit_code, "Upgrade it with `pinned-secrets install`" in result.stdout) == (2, True)


@pytest.mark.parametrize("older", [False, True])
def test_its_calls_are_few(account, region, older):
    account.put("/shop/key", "k")
    stack = region.deploy(
        {
            "DB": current("/shop/db"),
            "URL": URL,
            "LOGIN": {"ValueFrom": account.secret("login", "l"), "Type": "SecretsManager"},
        }
    )
    account.service("web", stack.revision)
    if older:
        stack.deploy(task({"DB": current("/shop/db")}, image="web:2"))
    account.put("/shop/db", "two")

    def calls(*words):
        account.calls.clear()
        account.cli(*words)
        return len(account.calls)

    status, search = calls("status"), calls("repin", "--dry-run")
    total = calls("repin", "--yes")
    assert search <= status + older
    assert total - search <= 40
