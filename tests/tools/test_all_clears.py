"""A command must not say that all is well when it isn't, or when it can't tell."""

import json

import pytest
import yaml

from tests.support.account import HOME, READ_ALL
from tests.support.stack import current, task
from tests.tools.test_operate import ROLLBACK, data


def described(account, name):
    (found,) = account.ssm.describe_parameters(ParameterFilters=[{"Key": "Name", "Values": [name]}])["Parameters"]
    return found["Description"]


def register(account, **container):
    container = {"name": "web", "image": "web:1", "memory": 128, **container}
    account.ecs.register_task_definition(
        family="own", executionRoleArn=HOME.role_arn("exec"), containerDefinitions=[container]
    )


def test_where_gives_a_row_for_each_user(account, stack):
    account.put("/shop/user", "ann")
    first = stack.deploy(task({"URL": {"Parts": [current("/shop/user:1"), current("/shop/db:1")]}}))
    account.service("web", stack.deploy(task({"DB": f"/shop/db:{account.put('/shop/db', 'two')}"})))
    account.service("clone", account.clone(first, family="pipeline"))
    target = {"Arn": HOME.arn("ecs", "cluster/main"), "EcsParameters": {"TaskDefinitionArn": first}}
    account.client("events").put_rule(Name="nightly", ScheduleExpression="rate(1 day)")
    account.client("events").put_targets(Rule="nightly", Targets=[{"Id": "job", **target}])

    found = data(account, "where", "/shop/db")

    assert [[each[key] for key in ("kind", "name", "stack", "revision", "version")] for each in found["users"]] == [
        ["service", "main/clone", "shop", "pipeline:1", "1"],
        ["service", "main/web", "shop", "shop:2", "2"],
        ["rule", "default/nightly", "shop", "shop:1", "1"],
    ]
    assert found["incomplete"] == []
    assert "  service main/web      shop   shop:2      /shop/db  2 " in account.cli("where", "/shop/db").stdout
    assert len(data(account, "revoke", "/shop/db:1", "--yes")["deleted"]) == 1
    assert [each.split("/")[-1].rpartition(".")[0] for each in account.snapshots()] == ["shop.db.v2", "text"]


def test_where_works_under_an_older_policy(account, stack):
    account.service("web", stack.deploy(task()))
    missing = ["events:ListEventBuses", "scheduler:ListSchedules", "pipes:ListPipes", "cloudformation:ListStacks"]
    for action in missing:
        account.fail(action)

    result = account.cli("where", "/shop/db")

    assert (result.exit_code, "service main/web" in result.stdout) == (0, True)
    assert [action for action in missing if action not in result.stdout] == []


def test_a_secret_is_found_by_its_name(account, stack):
    made = account.secrets.create_secret(Name="shop/stripe", SecretString="key")
    part = {"ValueFrom": "shop/stripe", "Type": "SecretsManager"}
    account.service("web", stack.deploy(task({"KEY": part, "URL": {"Parts": [{"Text": "u:"}, part]}})))

    for name in ("shop/stripe", f"shop/stripe:{made['VersionId']}", made["ARN"]):
        assert data(account, "where", name)["services"] == ["main/web"]
    assert account.cli("revoke", f"shop/stripe:::{'0' * 32}", "--yes").exit_code == 2
    assert len(data(account, "revoke", f"shop/stripe:::{made['VersionId']}", "--yes")["deleted"]) == 1
    assert "has been revoked" in stack.refused(task({"KEY": part}))


def test_a_name_that_matches_nothing_is_an_error(account, stack):
    stack.deploy(task())
    account.calls.clear()

    for arguments in (
        ["where", "/shop/bd"],
        ["where", "shop/strip", "--json"],
        ["revoke", "/shop/bd:1"],
        ["revoke", "/shop/bd:1", "--yes"],
        ["revoke", "/shop/bd:1", "--undo", "--yes"],
        ["revoke", "/shop/db:11", "--yes"],
    ):
        result = account.cli(*arguments)
        assert (result.exit_code, result.stdout, "nothing" in result.stderr) == (2, "", True)
    assert account.count("ssm:PutParameter") == 0


def test_a_deleted_source_is_known_by_its_copy_and_then_by_its_revocation(account, stack):
    account.service("web", stack.deploy(task()))
    account.ssm.delete_parameter(Name="/shop/db")

    assert len(data(account, "revoke", "/shop/db:1", "--yes")["deleted"]) == 1
    assert [each["snapshot_gone"] for each in data(account, "where", "/shop/db:1")["users"]] == [True]
    account.ecs.delete_service(cluster="main", service="web", force=True)
    assert [account.cli("where", name).exit_code for name in ("/shop/db", "/shop/db:1")] == [0, 0]
    assert account.cli("revoke", "/shop/db:1", "--yes").exit_code == 0


@pytest.mark.parametrize("operation", ["ListTasks", "ListClusters", "DescribeTaskDefinition"])
def test_a_failed_search_only_shows_in_the_report_of_revoke(account, stack, operation):
    account.service("web", stack.deploy(task()))
    account.fail(f"ecs:{operation}")

    result = account.cli("revoke", "/shop/db:1", "--yes")

    assert (result.exit_code, account.snapshots(), f"ecs:{operation}" in result.stdout) == (0, [], True)


def test_revoke_finds_a_copy_that_the_listing_shows_late(account, stack):
    stack.deploy(task())
    shown_at = account.clock.now() + 4

    def lag(call, reply):
        if call.action == "ssm:DescribeParameters" and account.clock.now() < shown_at:
            reply["Parameters"] = [each for each in reply["Parameters"] if not each["Name"].startswith("/ecs-pin/")]

    account.after.append(lag)

    assert len(data(account, "revoke", "/shop/db:1", "--yes")["deleted"]) == 1
    assert account.snapshots() == []


def test_prune_says_what_it_kept(account, stack):
    first = stack.deploy(task())
    second = stack.deploy(task({"DB": f"/shop/db:{account.put('/shop/db', 'two')}"}))
    stack.deploy(task({"DB": f"/shop/db:{account.put('/shop/db', 'three')}"}))
    account.service("web", second)
    for revision in (first, second):
        account.ecs.deregister_task_definition(taskDefinition=revision)

    assert [(each["reason"], each["held_by"]) for each in data(account, "prune")["kept"]] == [
        ("younger than --min-age", []),
        ("in use", ["shop:2 (service main/web)"]),
        ("in use", ["shop:3 (ACTIVE)"]),
    ]
    assert "Kept 2, in use" in account.cli("prune").stdout


def test_a_snapshot_that_is_too_new_is_named_and_never_deleted(account, stack):
    first = stack.deploy(task())
    (name,) = account.snapshots()
    later = json.dumps({**json.loads(described(account, name)), "format": 99})
    account.ssm.delete_parameter(Name=name)
    account.put(name, "one", Description=later)

    for arguments, code in (
        (["history", "shop"], 0),
        (["history", "shop", "--references", "1"], 0),
        (["verify", "shop:1"], 3),
        (["where", "/shop/db"], 3),
        (["revoke", "/shop/db:1", "--yes"], 3),
    ):
        result = account.cli(*arguments)
        assert (result.exit_code, "too old to read it" in result.stdout) == (code, True)
    account.ecs.deregister_task_definition(taskDefinition=first)
    assert "too old to read it" in account.cli("prune", "--min-age", "0", "--yes").stdout
    assert account.snapshots() == [name]


def test_a_revision_that_is_too_new_is_named_and_keeps_its_resources_snapshots(account, stack):
    first = stack.deploy(task())
    account.service("web", second := stack.deploy(task({"DB": f"/shop/db:{account.put('/shop/db', 'two')}"})))
    account.ecs.tag_resource(resourceArn=second, tags=[{"key": "pinned-secrets:state", "value": "format=99"}])
    account.ecs.deregister_task_definition(taskDefinition=first)

    for arguments in (
        ["history", "shop"],
        ["history", "shop", "--references", "2"],
        ["verify", "shop:2"],
        ["where", "/shop/db"],
        ROLLBACK,
        ["prune", "--min-age", "0", "--yes"],
    ):
        assert "too old to read it" in account.cli(*arguments).output
    assert len(account.snapshots()) == 2


@pytest.mark.parametrize("kind", ["String", "SecureString"])
def test_verify_fails_a_snapshot_that_was_replaced(account, stack, kind):
    stack.deploy(task())
    (name,) = account.snapshots()
    description = described(account, name) if kind == "String" else "mine"
    account.ssm.delete_parameter(Name=name)
    account.put(name, "planted", Type=kind, Description=description)

    result = account.cli("verify", "shop:1")

    assert (result.exit_code, "has been replaced" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"environment": [{"name": "A", "value": "hunter2{{resolve:ssm-secure:/shop/db}}"}]}, "web/A  It holds"),
        ({"command": ["hunter2", "{{resolve:secretsmanager:a}}"]}, "web/command  It holds"),
        ({"secrets": [{"name": "A", "valueFrom": "shop/db"}]}, "starts with a slash"),
        ({"secrets": [{"name": "A", "valueFrom": "/shop/db:1"}]}, "can't use its valueFrom"),
        ({"secrets": [{"name": "A", "valueFrom": "/shop/none"}]}, "doesn't exist"),
    ],
)
def test_verify_fails_what_ecs_wouldnt_resolve(account, stack, container, expected):
    register(account, **container)

    result = account.cli("verify", "own:1")

    assert (result.exit_code, expected in result.stdout, "hunter2" in result.stdout) == (1, True, False)


def test_verify_says_why_each_secret_floats(account, stack):
    secrets = {name: account.secret(name, "v") for name in ("ROTATES", "STAGED", "HIDDEN")}
    only_by_stage = {"Null": {"secretsmanager:VersionId": "false"}}
    denial = {"Effect": "Deny", "Action": "*", "Resource": secrets["STAGED"], "Condition": only_by_stage}
    account.allow("exec", READ_ALL, denial)
    account.after.append(lambda call, reply: reply.update(RotationEnabled=reply.get("Name") == "ROTATES"))
    account.fail("secretsmanager:DescribeSecret", when=lambda call: "HIDDEN" in call.parameters["SecretId"])
    secrets |= {"PLAIN": "/shop/db", "AWS": "/aws/service/x"}
    register(account, secrets=[{"name": name, "valueFrom": each} for name, each in secrets.items()])

    said = {each["where"]: each["message"] for each in data(account, "verify", "own:1")["results"]}

    reasons = ["rotates automatically", "by its version id", "whether it rotates", "PinAll is off", "AWS's own"]
    for name, reason in zip(secrets, reasons, strict=True):
        assert said[f"web/{name}"].startswith("It floats")
        assert reason in said[f"web/{name}"]


def recreate_and_pass(account, stack):
    account.recreate("/shop/db", "other")
    stack.deploy(task({"DB": current("/shop/db")}))
    account.put("/shop/db", "later")


@pytest.mark.parametrize(
    ("expected", "change"),
    [
        (None, lambda account, stack: account.put("/shop/db", "two")),
        ("recreated", lambda account, stack: account.recreate("/shop/db", "two")),
        ("recreated", recreate_and_pass),
        ("aged out", lambda account, stack: account.age_out("/shop/db")),
        ("deleted", lambda account, stack: account.ssm.delete_parameter(Name="/shop/db")),
        ("has been revoked", lambda account, stack: account.cli("revoke", "/shop/db:1", "--yes")),
    ],
)
def test_references_warn_where_they_would_deploy_another_value(account, stack, expected, change):
    stack.deploy(task())
    change(account, stack)

    result = account.cli("history", "shop", "--references", "1")

    assert ("Warning" in result.stdout, "warning" in result.stderr) == (bool(expected),) * 2
    assert (expected or "/shop/db:1") in result.stdout


def test_names_stay_text(account, stack):
    names = ["NO", "y", "1", "1e3", "a: b", "null", "x, #y}", "\x1b[2J\x9b\r", "two\nlines", "\u202e😀"]
    account.service("web", stack.deploy(task(dict.fromkeys(names, "/shop/db:1"))))

    pasted = account.cli("history", "shop", "--references", "1").stdout

    assert [each["Name"] for each in yaml.safe_load(pasted)] == names
    for arguments in (["history", "shop"], ["verify", "shop:1"], ["where", "/shop/db"]):
        printed = account.cli(*arguments).stdout
        assert r"\x1b[2J\x9b\r" in printed
        assert r"two\nlines" in printed
        assert printed.replace("\n", "").isprintable()


def test_revoke_searches_only_once_when_it_has_asked(account, stack, monkeypatch):
    account.service("web", stack.deploy(task()))
    monkeypatch.setattr("pinned_secrets_tools._internal.cli.leaks.confirmed", lambda *_, **__: True)
    account.calls.clear()

    found = data(account, "revoke", "/shop/db:1")

    assert (len(found["deleted"]), found["services"], account.snapshots()) == (1, ["main/web"], [])
    assert account.count("ecs:DescribeTaskDefinition") == 1
