import json

import pytest

from tests.support.account import ECS_TRUST, HOME, READ_ALL, refusal
from tests.support.stack import current, task

SECRET = {"Type": "SecretsManager"}
CASES = {
    "missing parameter": (
        task({"DB": "/shop/nope:1"}),
        "Task/web/DB: parameter /shop/nope doesn't exist in us-east-1. Create",
    ),
    "missing floating": (task({"DB": "/shop/nope"}), "Task/web/DB: parameter /shop/nope doesn't exist"),
    "missing version": (task({"DB": "/shop/db:7"}), "Task/web/DB: /shop/db has no version 7. Its current version is 1"),
    "missing label": (task({"DB": "/shop/db:live"}), "Task/web/DB: /shop/db has no label live"),
    "plain string": (task({"DB": current("/shop/plain")}), "Task/web/DB: /shop/plain is not a SecureString. Store"),
    "version 0": (task({"DB": "/shop/db:0"}), "Task/web/DB: versions are whole numbers from 1"),
    "other account": (task({"DB": "arn:aws:ssm:us-east-1:999999999999:parameter/a:1"}), "another account's parameter"),
    "no role": (task(ExecutionRoleArn=None), "Task/web/DB: ECS needs ExecutionRoleArn to fetch a secret. Add it"),
    "only a task role": (task(ExecutionRoleArn=None, TaskRoleArn="exec"), "only TaskRoleArn is set"),
    "role in container": (
        task(ExecutionRoleArn=None, container={"ExecutionRoleArn": "exec"}),
        "inside a container. Move",
    ),
    "missing role": (task(ExecutionRoleArn="nobody"), "Task/web/DB: role nobody doesn't exist"),
    "foreign role": (task(ExecutionRoleArn="arn:aws:iam::999999999999:role/exec"), "is not a role of this account"),
    "not a role": (task(ExecutionRoleArn="arn:oops"), "arn:oops is not a role of this account"),
    "in both lists": (
        task(container={"Environment": [{"Name": "DB", "Value": "x"}]}),
        "Task/web/DB: this name is in both Environment and Secrets",
    ),
    "leftover reference": (
        task(container={"Environment": [{"Name": "X", "Value": "{{resolve:secretsmanager:a}}"}]}),
        "Task/web/X: it holds a {{resolve:...}} reference",
    ),
    "reference in ValueFrom": (task({"DB": "{{resolve:ssm-secure:/shop/db}}"}), "Write ValueFrom: name:version"),
    "unknown property": (
        task(container={"Imagee": "x"}),
        "Task/web: ECS has no property Imagee here. Did you mean Image?",
    ),
    "not a number": (task(container={"Cpu": "lots"}), "Task/web/Cpu: this must be a whole number"),
    "not a flag": (task(container={"Essential": "yes"}), "Task/web/Essential: this must be true or false"),
    "not a list": (task(ContainerDefinitions="web"), "Task: this must be a list"),
    "no containers": (task(ContainerDefinitions=None), "Task: ContainerDefinitions is required"),
    "odd entry": (task({"DB": {"Value": "x"}}), "Task/web/DB: an entry takes Name and either ValueFrom or Parts"),
    "unknown setting": (task(settings={"KeepRevision": "3"}), "Did you mean KeepRevisions?"),
    "too many tags": (task(Tags=[{"Key": f"k{n}", "Value": "v"} for n in range(46)]), "Keep 45"),
    "our tag": (task(Tags=[{"Key": "pinned-secrets:owner", "Value": "me"}]), "as only the provider's may"),
    "long family": (task(Family="f" * 250), "Family is too long"),
    "over 8 KB": (
        task({"DB": {"Parts": [{"Text": "x" * 8190}, current("/shop/db")]}}),
        "Task/web/DB: its value is over 8 KB",
    ),
    "braces": (task({"DB": {"Parts": [{"Text": "{{a}}"}, current("/shop/db")]}}), "holds {{ and }}"),
    "over 64 KiB": (task(container={"Command": ["x" * 65_400]}), "ECS takes 64 KiB"),
    "long names": (task({"DB": "/shop/" + "n" * 960 + ":1"}), "Task/web/DB: its sources' names are too long"),
    "missing secret": (task({"DB": {"ValueFrom": "nope", **SECRET}}), "Task/web/DB: secret nope doesn't exist"),
    "missing JSON key": (task({"DB": {"ValueFrom": "login::pass", **SECRET}}), "login has no JSON key pass"),
    "binary secret": (task({"DB": {"ValueFrom": "binary", **SECRET}}), "binary is binary"),
    "missing registry login": (
        task(container={"RepositoryCredentials": {"CredentialsParameter": "nope"}}),
        "Task/web/RepositoryCredentials: secret nope doesn't exist",
    ),
}


@pytest.mark.parametrize(("properties", "expected"), CASES.values(), ids=CASES)
def test_bad_input_says_where_what_and_how_and_writes_nothing(account, stack, properties, expected):
    account.put("/shop/plain", "p", Type="String")
    account.put("/shop/" + "n" * 960, "v")
    account.secret("login", '{"user": "ann"}')
    account.secrets.create_secret(Name="binary", SecretBinary=b"\1")

    assert expected in stack.refused(properties)
    assert account.count("ssm:PutParameter") == account.count("ecs:RegisterTaskDefinition") == 0


def test_all_failures_come_in_one_message(account, stack):
    account.put("/shop/denied", "x")
    account.put("/shop/blocked", "x")
    account.allow(
        "exec", READ_ALL, {"Effect": "Deny", "Action": "ssm:*", "Resource": HOME.arn("ssm", "parameter/shop/denied")}
    )
    account.fail("ssm:GetParameters", when=lambda call: "/shop/blocked:1" in call.parameters["Names"])
    secrets = {
        "A": "/shop/nope:1",
        "B": "/shop/db:9",
        "C": "/shop/denied:1",
        "D": "/shop/blocked:1",
        "E": "x:",
        "F": "/shop/db:1",
    }

    reason = stack.refused(task(secrets, container={"Cpu": "lots"}))

    assert [name for name in (*secrets, "Cpu") if f"Task/web/{name}:" not in reason] == ["F"]


def test_a_long_message_is_cut_to_fit_and_logged_whole(stack, logs):
    reason = stack.refused(task({f"É{n}": f"/shop/nope{n}:1" for n in range(80)}))

    assert reason.startswith("Task/web/É0: ")
    assert "The whole message is in the log" in reason
    assert any("/shop/nope79" in (line.get("problem") or "") for line in logs())


@pytest.mark.parametrize("analyze", ["true", "false"])
def test_a_role_that_cant_be_assumed_is_told_what_to_add(account, stack, analyze):
    account.role("closed", trust=[ECS_TRUST])
    account.fail("sts:AssumeRole", refusal("AccessDenied"))

    reason = stack.refused(task(ExecutionRoleArn="closed", settings={"AnalyzePolicies": analyze}))

    assert reason.startswith("Task/web/DB: the provider can't assume role closed")
    assert json.dumps(account.provider.trust_statement()) in reason


def test_a_role_that_ecs_cant_assume_is_refused(account, stack):
    account.role("closed", trust=[account.provider.trust_statement()])

    assert "ecs-tasks.amazonaws.com can't assume role closed" in stack.refused(task(ExecutionRoleArn="closed"))


@pytest.mark.parametrize("namespace", [None, "two/segments"])
def test_a_role_needs_a_namespace(account, stack, namespace):
    account.role("bare", namespace=namespace)

    assert "Tag it pinned-secrets=bare-" in stack.refused(task(ExecutionRoleArn="bare"))


def test_a_role_without_the_grant_is_told_to_allow_its_whole_namespace(account, stack):
    account.role("narrow", {**READ_ALL, "Resource": HOME.arn("ssm", "parameter/shop/*")}, grant=False)

    assert ':parameter/ecs-pin/narrow/*"}' in stack.refused(task(ExecutionRoleArn="narrow"))


@pytest.mark.parametrize(
    ("secrets", "container", "where"),
    [
        ({"DB": "/shop/db:1"}, {}, "DB"),
        ({"DB": "/shop/db"}, {}, "DB"),
        (
            {},
            {"LogConfiguration": {"LogDriver": "splunk", "SecretOptions": [{"Name": "t", "ValueFrom": "/shop/db"}]}},
            "t",
        ),
        ({}, {"RepositoryCredentials": {"CredentialsParameter": "registry"}}, "RepositoryCredentials"),
    ],
)
def test_a_certain_deny_stops_the_deploy_within_15_seconds(account, stack, secrets, container, where):
    account.secret("registry", "{}")
    account.allow("exec", {**READ_ALL, "Action": "ssm:GetParameter"})

    reason = stack.refused(task(secrets, container=container))

    assert reason.startswith(f"Task/web/{where}: role exec can't read")
    assert "Add to the role:" in reason
    assert 3 < account.clock.slept <= 15


def test_a_deny_that_goes_away_on_reading_again_is_no_failure(account, stack):
    account.allow("exec", {**READ_ALL, "Action": "s3:GetObject"})
    account.before.append(lambda call: account.allow("exec", READ_ALL) if account.clock.slept > 2 else None)

    assert account.receives(stack.deploy(task())) == {"DB": "one"}


def test_an_unchanged_definition_is_checked_again(account, stack):
    stack.deploy(task())
    account.allow("exec", {**READ_ALL, "Action": "s3:GetObject"})

    assert "can't read /shop/db" in stack.refused(task(settings={"Policies": ["edited"]}))


def test_without_analysis_the_live_proof_alone_decides(account, stack):
    stack.deploy(task(settings={"AnalyzePolicies": "false"}))

    assert account.count("iam:ListRolePolicies") == 0
    account.fail("ssm:GetParameters", when=lambda call: call.as_role)
    assert "AWS said" in stack.refused(task(image="web:2", settings={"AnalyzePolicies": "false"}))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({}, "an SCP, an RCP or a VPC endpoint policy is the likely cause"),
        ({"StringEquals": {"aws:SourceVpc": "vpc-1"}}, "depends on aws:SourceVpc"),
    ],
)
def test_a_live_refusal_is_explained(account, stack, condition, expected):
    account.allow("exec", {**READ_ALL, "Condition": condition} if condition else READ_ALL)
    account.fail("ssm:GetParameters")

    assert expected in stack.refused(task())


def test_a_kept_snapshot_still_needs_its_source_to_be_readable(account, stack):
    stack.deploy(task())
    account.age_out("/shop/db")
    hook = account.fail("ssm:GetParameters", when=lambda call: "/shop/db" in call.parameters["Names"])
    assert "role exec can't read /shop/db" in stack.refused(task(image="web:2"))

    account.before.remove(hook)
    account.ssm.delete_parameter(Name="/shop/db")
    assert "parameter /shop/db doesn't exist" in stack.refused(task(image="web:2"))


def test_a_snapshot_that_the_role_cant_read_back_stops_the_deploy(account, stack):
    account.fail("ssm:GetParameters", when=lambda call: call.parameters["Names"][0].startswith("/ecs-pin/"))

    assert "Task/web/DB: role exec can't read /ecs-pin/exec/" in stack.refused(task())
    assert account.snapshots() == []


@pytest.mark.parametrize("aged_out", [False, True])
def test_a_tampered_snapshot_is_refused(account, stack, aged_out):
    stack.deploy(task())
    (name,) = account.snapshots()
    description = account.ssm.describe_parameters(Filters=[{"Key": "Name", "Values": [name]}])["Parameters"][0][
        "Description"
    ]
    account.put(name, "planted", Description=description, KeyId=account.key_arn)
    if aged_out:
        account.age_out("/shop/db")

    assert "doesn't hold its source's value" in stack.refused(task(image="web:2"))


def test_a_full_quota_says_to_prune(account, stack):
    account.fail("ssm:PutParameter", refusal("ParameterLimitExceeded"))

    assert "quota is full" in stack.refused(task())


def test_ecs_own_refusal_is_passed_on(account, stack):
    account.fail("ecs:RegisterTaskDefinition", refusal("ClientException", "Invalid 'cpu' setting for task"))

    assert "Task: ecs:RegisterTaskDefinition failed with ClientException: Invalid 'cpu'" in stack.refused(task())
    assert account.snapshots() == []


@pytest.mark.parametrize(
    ("variable", "allowed", "refused", "expected"),
    [
        ("ALLOWED_ROLES", "arn:aws:iam::*:role/ex* x", "arn:aws:iam::*:role/other", "the provider's AllowedRoles"),
        ("ALLOWED_SOURCES", "/x/* /shop/*", "/billing/*", "the provider's AllowedSources"),
    ],
)
def test_the_provider_keeps_to_its_bounds(account, stack, monkeypatch, variable, allowed, refused, expected):
    monkeypatch.setenv(variable, refused)
    assert expected in stack.refused(task())
    assert account.count("sts:AssumeRole") == 0

    monkeypatch.setenv(variable, allowed)
    assert stack.attempt(task()).ok


@pytest.mark.parametrize("status", ["CREATE_COMPLETE", "REVIEW_IN_PROGRESS", "DELETE_COMPLETE", None])
def test_nothing_is_done_unless_an_operation_is_in_progress(account, stack, status):
    revision = stack.deploy(task())
    stack.status = status
    if status is None:
        account.stacks.clear()
    account.calls.clear()

    assert "in progress" in stack.send("Create", task(image="web:2")).reason
    assert not stack.send("Update", task(image="web:2"), revision, task()).ok
    assert stack.send("Delete", task(), revision).ok
    assert (account.active(), len(account.snapshots()), account.count("sts:AssumeRole")) == ([revision], 1, 0)
