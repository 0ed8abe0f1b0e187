import json
import re

import pytest
import yaml

from tests.support.account import READ_ALL
from tests.support.stack import Stack, current, task

ROLLBACK = ("rollback", "--cluster", "main", "--service", "web")


@pytest.fixture
def revisions(account, stack):
    """Two revisions, with the password rotated between them. A service runs the second."""
    first = stack.deploy(task())
    account.put("/shop/db", "two")
    second = stack.deploy(
        task({"DB": "/shop/db:2", "URL": {"Parts": [{"Text": "u:"}, current("/shop/db:2")]}}, image="web:2")
    )
    account.service("web", second)
    return first, second


def data(account, *arguments):
    return json.loads(account.cli(*arguments, "--json").stdout)


def running(account):
    return account.ecs.describe_services(cluster="main", services=["web"])["services"][0]["taskDefinition"]


def test_history(account, revisions):
    newest, oldest = data(account, "history", "shop")["revisions"]

    assert (newest["revision"], newest["services"], oldest["services"]) == ("shop:2", ["main/web"], [])
    assert newest["changes"] == [
        "web image: web:1 -> web:2",
        "web/DB: /shop/db:1 -> /shop/db:2",
        "web/URL: (none) -> /shop/db:2 (composed)",
    ]
    assert data(account, "history", "shop", "--limit", "1")["revisions"] == [newest]
    assert "DB=/shop/db:1" in account.cli("history", "shop").stdout
    assert account.cli("history", "sho").exit_code == 2


def test_history_shows_a_recreated_source_and_other_changes(account, stack):
    stack.deploy(task({"DB": current("/shop/db")}))
    account.recreate("/shop/db", "two")
    stack.deploy(task({"DB": current("/shop/db")}, Cpu="512"))

    assert data(account, "history", "shop")["revisions"][0]["changes"] == [
        "web/DB: its source was recreated",
        "other settings",
    ]


def test_history_prints_references_to_paste(account, stack):
    arn = account.secret("login", '{"user": "ann"}')
    stack.deploy(
        task(
            {
                "DB": current("/shop/db"),
                "USER": {"ValueFrom": "login::user", "Type": "SecretsManager"},
                "LOOSE": "/shop/db",
            }
        )
    )

    database, user = yaml.safe_load(account.cli("history", "shop", "--references", "1").stdout)

    assert database == {"Name": "DB", "Value": "{{resolve:ssm-secure:/shop/db:1}}"}
    assert re.fullmatch(rf"\{{\{{resolve:secretsmanager:{arn}:SecretString:user::[\w-]{{36}}\}}\}}", user["Value"])


BREAKS = {
    "not ACTIVE": lambda account, name: account.ecs.deregister_task_definition(taskDefinition="shop:1"),
    "is gone": lambda account, name: account.ssm.delete_parameter(Name=name),
    "overwritten": lambda account, name: account.put(name, "planted"),
    "can't read": lambda account, name: account.allow("exec", {**READ_ALL, "Effect": "Deny"}),
    "can't decrypt": lambda account, name: account.iam.untag_role(RoleName="exec", TagKeys=["pinned-secrets"]),
}


@pytest.mark.parametrize("expected", BREAKS)
def test_a_revision_that_cant_launch_fails_verify_and_is_no_rollback_target(account, revisions, expected):
    assert account.cli("verify", "shop:1").exit_code == 0
    BREAKS[expected](account, account.snapshots()[0])

    for result in (account.cli("verify", "shop:1"), account.cli(*ROLLBACK, "--to", "1", "--yes")):
        assert result.exit_code == 1
        assert expected in result.stdout
    assert running(account) == revisions[1]


def test_verify_needs_the_secrets_manager_version(account, stack):
    stack.deploy(task({"LOGIN": {"ValueFrom": account.secret("login", "v"), "Type": "SecretsManager"}}))
    assert account.cli("verify", "shop:1", "--fail-on-stale").exit_code == 0

    for value in ("two", "three"):
        account.secrets.put_secret_value(SecretId="login", SecretString=value)
    account.after.append(lambda call, reply: reply.update(Versions=[]))
    assert data(account, "verify", "shop:1")["can_launch"] is False


STALE = {
    "is newer": lambda account: account.put("/shop/db", "two"),
    "has been recreated": lambda account: account.recreate("/shop/db", "two"),
    "has been deleted": lambda account: account.ssm.delete_parameter(Name="/shop/db"),
    "no longer allowed": lambda account: account.allow("exec", {**READ_ALL, "Action": "s3:*"}),
}


@pytest.mark.parametrize("expected", STALE)
def test_a_stale_source_is_a_note_unless_asked(account, stack, expected):
    stack.deploy(task())
    assert account.cli("verify", "shop:1", "--fail-on-stale").exit_code == 0
    STALE[expected](account)

    result = account.cli("verify", "shop:1")

    assert (result.exit_code, account.cli("verify", "shop:1", "--fail-on-stale").exit_code) == (0, 1)
    assert expected in result.stdout


def test_rollback_shows_its_plan_and_acts_only_when_confirmed(account, revisions):
    unconfirmed = account.cli(*ROLLBACK, input="y\n")
    assert (unconfirmed.exit_code, running(account)) == (4, revisions[1])
    assert "web/DB: /shop/db:2 -> /shop/db:1" in unconfirmed.stdout

    assert "history shop --references 1" in account.cli(*ROLLBACK, "--yes").stdout
    assert account.receives(running(account)) == {"DB": "one"}
    assert "no ACTIVE revision comes before shop:1" in account.cli(*ROLLBACK, "--yes").stderr


def test_rollback_crosses_a_change_of_family(account, stack):
    first = stack.deploy(task())
    account.service("web", stack.deploy(task(Family="renamed")))

    assert data(account, *ROLLBACK, "--yes")["to"] == running(account) == first


@pytest.mark.parametrize(
    ("states", "code"),
    [
        (["IN_PROGRESS", "COMPLETED"], 0),
        (["IN_PROGRESS", "FAILED"], 1),
        (["IN_PROGRESS", None], 1),
        (["IN_PROGRESS"], 1),
    ],
)
def test_rollback_waits(account, revisions, states, code):
    def progress(call, reply):
        if call.action == "ecs:DescribeServices" and account.count("ecs:UpdateService"):
            state = states.pop(0) if len(states) > 1 else states[0]
            deployment = {"status": "PRIMARY", "taskDefinition": revisions[0 if state else 1], "rolloutState": state}
            reply["services"][0]["deployments"] = [deployment]

    account.after.append(progress)

    assert account.cli(*ROLLBACK, "--yes", "--wait").exit_code == code
    assert len(states) == 1


def test_a_codedeploy_service_gets_a_command_instead(account, revisions):
    account.after.append(
        lambda call, reply: [
            each.update(deploymentController={"type": "CODE_DEPLOY"}) for each in reply.get("services", ())
        ]
    )

    result = data(account, *ROLLBACK, "--yes")

    assert result["command"].startswith("aws deploy create-deployment")
    assert revisions[0] in result["command"]
    assert account.count("ecs:UpdateService") == 0


def test_where_finds_composed_values_clones_and_services(account, revisions):
    account.clone(revisions[1], family="clone")
    account.put("/shop/db2", "other")
    Stack(account).deploy(task({"DB": "/shop/db2:1"}, Family="other"))

    found = data(account, "where", "shop/db:2")

    assert (len(found["snapshots"]), found["revisions"], found["services"]) == (2, ["clone:1", "shop:2"], ["main/web"])
    assert len(data(account, "where", "/shop/db")["snapshots"]) == 3
    assert account.cli("where", "/shop/db:live").exit_code == 2


def test_revoke_ends_every_copy_until_it_is_undone(account, stack, revisions):
    plan = account.cli("revoke", "/shop/db:2")
    assert (plan.exit_code, len(account.snapshots())) == (4, 4)
    assert "fail to start tasks:\n  main/web\n" in plan.stdout

    assert len(data(account, "revoke", "/shop/db:2", "--yes")["deleted"]) == 2
    assert account.receives(revisions[0]) == {"DB": "one"}
    assert "/shop/db (version 2) has been revoked" in stack.refused(task({"DB": current("/shop/db")}, image="web:3"))
    assert (stack.status, len(account.snapshots())) == ("UPDATE_ROLLBACK_COMPLETE", 2)

    assert account.cli("revoke", "/shop/db:2", "--undo").exit_code == 4
    assert data(account, "revoke", "/shop/db:2", "--undo", "--yes") == {"lifted": True}
    assert account.receives(stack.deploy(task({"DB": "/shop/db:2"}, image="web:3"))) == {"DB": "two"}


@pytest.mark.parametrize("aged_out", [False, True])
def test_a_revoke_that_was_cut_short_still_stops_deploys_and_rollbacks(account, stack, aged_out):
    stack.deploy(task())
    if aged_out:
        account.age_out("/shop/db")
    account.fail("ssm:DeleteParameters")

    assert account.cli("revoke", "/shop/db:1", "--yes").exit_code == 2
    assert "has been revoked" in stack.refused(task(image="web:2"))
    assert "has been revoked" in account.cli("verify", "shop:1").stdout


def test_a_recreated_parameter_is_not_revoked(account, stack):
    stack.deploy(task())
    account.cli("revoke", "/shop/db:1", "--yes")
    account.recreate("/shop/db", "new")

    assert account.receives(stack.deploy(task(image="web:2"))) == {"DB": "new"}


def test_a_secrets_manager_version_can_be_revoked_too(account, stack):
    arn = account.secret("login", '{"user": "ann"}')
    version = account.secrets.get_secret_value(SecretId=arn)["VersionId"]
    secrets = {"URL": {"Parts": [{"Text": "u:"}, {"ValueFrom": "login::user", "Type": "SecretsManager"}]}}
    stack.deploy(task(secrets))

    account.cli("revoke", f"{arn[:-7]}:::{version}", "--yes")

    assert [each.rpartition("/")[2].partition(".")[0] for each in account.snapshots()] == ["text"]
    assert "has been revoked" in stack.refused(task(secrets, image="web:2"))


@pytest.fixture
def unused(account, revisions):
    for revision in revisions:
        account.ecs.deregister_task_definition(taskDefinition=revision)
    account.put("/ecs-pin/someone/elses", "v")
    return [name for name in account.snapshots() if ".v1." in name]


def test_prune_deletes_only_what_is_old_and_unused(account, unused):
    assert data(account, "prune", "--yes")["deleted"] == []
    account.clock.sleep(7.1 * 86400)
    plan = data(account, "prune")
    assert (plan["unused"], plan["deleted"]) == (unused, [])

    assert data(account, "prune", "--yes")["deleted"] == unused
    assert account.receives(running(account)) == {"DB": "two", "URL": "u:two"}
    assert len(account.snapshots()) == 4


@pytest.mark.parametrize("user", ["task", "clone", "deploy during the search"])
def test_prune_keeps_what_anything_uses(account, revisions, unused, user):
    def hook(call):
        if user == "task":
            return {
                "ecs:ListTasks": {"taskArns": ["t"]},
                "ecs:DescribeTasks": {"tasks": [{"taskArn": "task/main/t", "taskDefinitionArn": revisions[0]}]},
            }.get(call.action)
        if call.action == ("ecs:ListTaskDefinitions" if user == "clone" else "ecs:ListTasks"):
            account.clone(revisions[0], family="elsewhere")
        return None

    account.before.append(hook)

    assert data(account, "prune", "--min-age", "0", "--yes")["deleted"] == []


@pytest.mark.parametrize(
    "operation",
    ["ListTaskDefinitions", "DescribeTaskDefinition", "ListClusters", "ListServices", "DescribeServices", "ListTasks"],
)
def test_prune_deletes_nothing_if_any_part_of_the_search_fails(account, unused, operation):
    account.fail(f"ecs:{operation}")

    result = account.cli("prune", "--min-age", "0", "--yes")

    assert (result.exit_code, result.stderr.count("\n"), account.count("ssm:DeleteParameters")) == (2, 1, 0)
