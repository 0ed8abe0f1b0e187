"""`status`, on revisions that the real function registered."""

import json

import pytest

from pinned_secrets._internal.aws import ecs
from tests.support import users
from tests.support.fleet import CloudFormation, Described, described
from tests.support.stack import Stack, current, task

FOLLOWING = task({"DB": current("/shop/db")})


def serve(account, *stacks):
    account.before.append(CloudFormation(*stacks))


def rows(account, *more):
    return json.loads(account.cli("status", "--json", *more).stdout)["rows"]


def pins(account):
    (row,) = rows(account)
    return [(pin["state"], pin["pinned"], pin["current"]) for pin in row["pins"]]


def joined(*parts):
    return {"Fn::Join": ["", list(parts)]}


@pytest.mark.parametrize("make", [users.service, users.rule, users.schedule, users.pipe])
def test_each_kind_of_user_has_a_row(account, stack, make):
    make(account, stack.deploy(FOLLOWING))
    serve(account, described(stack))
    assert account.cli("status", "--fail-on-stale").exit_code == 0
    account.put("/shop/db", "two")

    result = account.cli("status", "--fail-on-stale")

    assert (result.exit_code, account.cli("status").exit_code) == (1, 0)
    (line,) = result.stdout.splitlines()[1:]
    assert line.split()[:2] == ["shop", make.__name__]
    assert line.endswith("/shop/db 1 → 2 (behind)")


@pytest.mark.parametrize(
    ("written", "state"),
    [
        ("/shop/db:1", "fixed"),
        ({"ValueFrom": "/shop/db:1", "LookedUp": {"Parameter": "arn", "Modified": "1"}}, "behind"),
        ("/shop/db", "behind"),
        ("/shop/db:live", "unknown"),
        ({"ValueFrom": joined("/shop/db:", {"Ref": "Version"})}, "fixed"),
        ({"ValueFrom": joined("/shop/db:", {"Ref": "Hidden"})}, "fixed"),
        ({"ValueFrom": joined("/shop/db:", {"Ref": "Label"})}, "unknown"),
        ({"ValueFrom": {"Ref": "Typed"}}, "fixed"),
        ({"ValueFrom": joined({"Ref": "Key"}, ":", {"Fn::GetAtt": ["Key", "Version"]})}, "fixed"),
        ("/shop/db:{{resolve:ssm:/version}}", "fixed"),
        ({"ValueFrom": {"Fn::ImportValue": "name"}}, "behind"),
        ({"ValueFrom": {"Fn::If": ["IsOne", "/shop/db:1", "/shop/db"]}}, "fixed"),
        ({"ValueFrom": {"Fn::If": ["IsTwo", "/shop/db:1", "/shop/db"]}}, "behind"),
    ],
)
def test_the_template_tells_whether_a_pin_follows(account, stack, written, state):
    stack.deploy(FOLLOWING)
    account.put("/shop/db", "two")
    values = {"Version": "1", "Hidden": "****", "Label": "live", "Typed": "/names/db"}
    given = [{"ParameterKey": key, "ParameterValue": value} for key, value in values.items()]
    given[-1]["ResolvedValue"] = "/shop/db:1"
    found = described(stack, task({"DB": written}, container={"Name": {"Fn::ImportValue": "web"}}), Parameters=given)
    found.template["Conditions"] = {
        name: {"Fn::Equals": [{"Ref": "Version"}, number]} for name, number in (("IsOne", 1), ("IsTwo", 2))
    }
    account.install_provider()
    serve(account, found)

    assert pins(account) == [(state, "1", "2")]
    assert account.cli("status", "--fail-on-stale").exit_code == {"fixed": 0, "behind": 1, "unknown": 3}[state]
    assert account.cli("refresh").exit_code == (4 if state == "behind" else 0)


def test_a_user_that_lags_a_declared_secret_is_behind(account, stack):
    account.service("outside", stack.deploy(task({"DB": "/shop/db:1"})))
    account.put("/shop/db", "two")
    stack.deploy(task({"DB": "/shop/db:2"}))
    account.put("/shop/db", "rolled back")
    serve(account, described(stack, task({"DB": {"ValueFrom": joined("/shop/db:", {"Fn::GetAtt": "Key.Version"})}})))

    assert pins(account) == [("behind", "1", "2")]


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (lambda account: account.recreate("/shop/db", "new"), ("behind", "1", "1")),
        (lambda account: account.ssm.delete_parameter(Name="/shop/db"), ("gone", "1", None)),
        (lambda account: account.cli("revoke", "/shop/db:1", "--yes"), ("revoked", "1", "1")),
        (lambda account: account.ssm.delete_parameters(Names=account.snapshots()), ("lost", "1", "1")),
    ],
)
def test_what_can_become_of_a_source(account, stack, event, expected):
    stack.deploy(FOLLOWING)
    event(account)
    serve(account, described(stack))

    assert pins(account) == [expected]
    assert account.cli("status", "--secret", "/shop/db", "--fail-on-stale").exit_code == 1


def test_a_recreated_parameter_explains_its_equal_numbers(account, stack):
    stack.deploy(FOLLOWING)
    account.recreate("/shop/db", "new")
    serve(account, described(stack))

    assert "/shop/db 1 → 1 of the recreated parameter (behind)" in account.cli("status").stdout


def test_a_revoked_part_is_found_though_its_snapshot_is_gone(account, stack):
    account.put("/shop/user", "me")
    stack.deploy(task({"URL": {"Parts": [{"ValueFrom": "/shop/user:1"}, {"Text": ":"}, current("/shop/db")]}}))
    account.cli("revoke", "/shop/db:1", "--yes")
    account.put("/shop/db", "two")
    serve(account, described(stack))

    assert [row["stale"] for row in rows(account, "--secret", "/shop/db")] == [True]
    assert "/shop/db: its snapshot is gone" in account.cli("refresh", "--secret", "/shop/db").stdout


def test_a_stage_is_followed_and_a_version_id_is_fixed(account, stack):
    arn = account.secret("token", "one")
    account.secrets.put_secret_value(SecretId=arn, SecretString="two")
    first = account.secrets.get_secret_value(SecretId=arn, VersionStage="AWSPREVIOUS")["VersionId"]
    selectors = {"NOW": "", "BEFORE": ":SecretString::AWSPREVIOUS", "FIRST": f":SecretString:::{first}"}
    stack.deploy(
        task({name: {"ValueFrom": f"token{each}", "Type": "SecretsManager"} for name, each in selectors.items()})
    )
    account.service("clone", account.clone(stack.revision))
    serve(account, described(stack))

    assert [state for state, _, _ in pins(account)] == ["current", "current", "fixed"]
    account.secrets.put_secret_value(SecretId=arn, SecretString="three")
    assert [state for state, _, _ in pins(account)] == ["behind", "behind", "fixed"]
    assert [row["relation"] for name in ("token", arn, arn[:-7]) for row in rows(account, "--secret", name)] == [
        "clone"
    ] * 3

    account.withhold("status", "secretsmanager:DescribeSecret")
    assert account.cli("status", "--fail-on-stale").exit_code == 3


def test_filters_and_what_has_no_stack_or_no_user(account, stack):
    account.put("/shop/key", "k")
    idle, deleted = Stack(account, "idle"), Stack(account, "deleted")
    account.service("web", stack.deploy(FOLLOWING))
    idle.deploy(task({"KEY": "/shop/key:1"}, Family="idle"))
    account.service("left", deleted.deploy(task(Family="left")))
    native = ecs.register(
        account.aws, {"family": "n", "containerDefinitions": [{"name": "n", "image": "n", "memory": 8}]}, {}
    )
    account.service("native", native)
    serve(account, described(stack), described(idle), Described(idle.id.replace("idle/", "plain/x"), {}, {}))

    def found(*more):
        return [(row["stack"], row["name"]) for row in rows(account, *more)]

    assert found() == [(None, "main/left"), ("idle", None), ("shop", "main/web")]
    assert found("--stack", "idle", "--stack", "plain") == found("--secret", "/shop/key") == [("idle", None)]
    assert found("--secret", "/shop/db", "--stack", "idle") == []
    assert found("--regions", "eu-west-1,us-east-1") == found()
    assert {call.region for call in account.calls if call.action == "ecs:ListClusters"} == {"eu-west-1", "us-east-1"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["status", "--stack", "typo"], "no stack typo"),
        (["status", "--regions", ","], "--regions takes"),
        (["status", "--secret", "no good"], "--secret: "),
        (["status", "--secret", "/typo", "--fail-on-stale"], "matches /typo"),
        (["refresh", "--secret", "/typo"], "matches /typo"),
        (["refresh", "typo"], "no stack typo"),
        (["refresh", "--template", "t.yaml"], "for one stack"),
    ],
)
def test_bad_input(account, words, message):
    serve(account)

    result = account.cli(*words)

    assert (result.exit_code, message in result.stderr) == (2, True)
