"""`doctor`, on providers that were damaged in the ways that it knows."""

import json
import re
import shlex

import pytest

from pinned_secrets._internal.aws import change_sets, cloudformation, ecs, kms
from pinned_secrets._internal.model.onboarding import grant_statement, namespace_arn
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.demo.stacks import Stack
from pinned_secrets_tools._internal.templates import preview
from tests.support.account import ECS_TRUST, policy, refusal
from tests.support.docs import documented_rights
from tests.support.emulated import put, snapshots
from tests.support.installing import EXAMPLE, SUBNETS, Operator, raising

FUNCTION = "pinned-secrets-task-definition"
DEAD = {"Effect": "Allow", "Principal": {"AWS": "AROADELETED"}, "Action": "sts:AssumeRole"}


@pytest.fixture(scope="module")
def installed(aws):
    operator = Operator(aws.region)
    operator.install("AllowedSources=/shop/*")
    put(aws, "/shop/prod/api-key", "key")
    put(aws, "/shop/prod/db-password", "one")
    return operator


@pytest.fixture
def operator(installed):
    yield installed
    installed.hooks.clear()
    installed.edits.clear()


def trouble(operator):
    """The exit code, and each diagnosis that isn't ok."""
    result = operator.run("doctor", "--json")
    (region,) = json.loads(result.stdout)["regions"]
    found = [each for each in region["checks"] if each["status"] != "ok"]
    assert all(each["fix"] for each in found)
    assert {action for action, _ in operator.calls} <= documented_rights(["doctor"])
    assert operator.writes == []
    return result.exit_code, found


def only(operator, check):
    code, found = trouble(operator)
    assert [each["check"] for each in found] == [check]
    return code, f"{found[0]['message']} {found[0]['fix']}"


def follow(operator, told):
    """Runs the command that a fix names."""
    result = operator.run(*shlex.split(re.search("`pinned-secrets ([^`]+)`", told)[1]), "--yes")
    assert result.exit_code == 0, result.output


def uninstall(aws):
    change_sets.delete_stack(aws, cloudformation.stack(aws, "pinned-secrets").id)


def test_a_sound_provider_passes_and_a_region_without_one_fails(operator):
    result = operator.run("doctor", "--regions", "eu-west-1,us-east-1")

    assert trouble(operator) == (0, [])
    assert result.exit_code == 1
    assert "`pinned-secrets install --region eu-west-1`" in result.stdout
    passed = set(re.findall(r"ok +(\w+)", result.stdout))
    assert passed == {"stack", "version", "functions", "key", "quota", "snapshots", "trust"}


def test_a_region_that_cant_be_reached_doesnt_hide_the_next(operator):
    def refuse_the_first(_):
        operator.hooks.clear()
        raise refusal("InvalidClientTokenId")

    operator.hooks["sts:GetCallerIdentity"] = refuse_the_first

    result = operator.run("doctor", "--regions", "af-south-1,us-east-1")

    assert result.exit_code == 2
    assert "af-south-1: sts:GetCallerIdentity failed" in result.stderr
    assert "ok      trust" in result.stdout


@pytest.mark.parametrize(("action", "check"), [("iam:ListRoles", "trust"), ("kms:GetKeyPolicy", "key")])
def test_a_missing_right_makes_one_check_unknown(operator, action, check):
    operator.hooks[action] = raising(refusal())

    assert only(operator, check)[0] == 3


@pytest.mark.parametrize(("version", "code", "fix"), [("0.1.9", 1, "install"), ("10.0.0", 0, "Upgrade this command")])
def test_another_version_is_reported(operator, version, code, fix):
    def edit(reply):
        next(each for each in reply["Stacks"][0]["Outputs"] if each["OutputKey"] == "Version")["OutputValue"] = version

    operator.edits["cloudformation:DescribeStacks"] = edit

    found, told = only(operator, "version")
    assert found == code
    assert fix in told


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda found: found.update(Concurrency={"ReservedConcurrentExecutions": 0}), "delete-function-concurrency"),
        (lambda found: found["Configuration"].update(Layers=[]), "its layer is missing"),
        (lambda found: found["Configuration"].update(Timeout=3), "its Timeout should be 900"),
        (lambda found: found["Configuration"].update(State="Failed", StateReason="No subnet."), "No subnet."),
        (lambda found: found["Configuration"].update(Role="arn:aws:iam::000000000000:role/gone"), "doesn't exist"),
        (lambda found: found["Configuration"]["Environment"]["Variables"].pop("ALLOWED_ROLES"), "ROLES is missing"),
        (
            lambda found: found["Configuration"]["Environment"]["Variables"].update(SNAPSHOT_KEY_ARN="x"),
            "KEY_ARN should",
        ),
    ],
)
def test_a_damaged_function_fails(operator, damage, expected):
    operator.edits["lambda:GetFunction"] = lambda reply: (
        reply["Configuration"]["FunctionName"] == FUNCTION and damage(reply)
    )

    code, told = only(operator, "functions")

    assert code == 1
    assert expected in told


def test_a_disabled_key_fails_whether_it_is_the_current_one_or_a_snapshots(aws, operator):
    earlier = aws.call("kms:CreateKey")["KeyMetadata"]["Arn"]
    name = f"/ecs-pin/shop/{cloudformation.stack(aws, 'pinned-secrets').id.rpartition('/')[2]}/Task/db.v1.abc"
    current = operator.stack.outputs["SnapshotKeyArn"]
    aws.call("kms:PutKeyPolicy", KeyId=earlier, PolicyName="default", Policy=json.dumps(kms.policy(aws, current)))
    aws.call("ssm:PutParameter", Name=name, Value="one", Type="SecureString", KeyId=earlier)
    for key in (current, earlier):
        aws.call("kms:DisableKey", KeyId=key)
        code, told = only(operator, "key")
        aws.call("kms:EnableKey", KeyId=key)

        assert code == 1
        assert f"aws kms enable-key --key-id {key}" in told
    aws.call("ssm:DeleteParameter", Name=name)


@pytest.mark.parametrize(
    ("sid", "change", "expected"),
    [
        ("RoleDecryptsItsOwnNamespace", {"Action": "kms:DescribeKey"}, "Tasks can't read snapshots"),
        ("RoleDecryptsItsOwnNamespace", {"Condition": {}}, "decrypt other roles' snapshots"),
        ("AccountManagesButCannotUseOrGrant", {"Action": "kms:*"}, "decrypt other roles' snapshots"),
        ("ProviderEncrypts", {"Action": "kms:Encrypt"}, "can't write snapshots"),
    ],
)
def test_a_changed_key_policy_fails(operator, sid, change, expected):
    def edit(reply):
        statements = json.loads(reply["Policy"])["Statement"]
        reply["Policy"] = json.dumps(policy(*(each | change if each["Sid"] == sid else each for each in statements)))

    operator.edits["kms:GetKeyPolicy"] = edit

    code, told = only(operator, "key")

    assert code == 1
    assert expected in told


@pytest.mark.parametrize(("count", "code"), [(8_999, 0), (9_000, 1)])
def test_a_nearly_full_quota_is_reported_and_counts_only_the_standard_tier(operator, count, code):
    listed = [{"Name": "/a", "Tier": "Standard"}] * count + [{"Name": "/b", "Tier": "Advanced"}] * 5
    operator.edits["ssm:DescribeParameters"] = lambda reply: reply.update(Parameters=listed)

    found, told = only(operator, "quota")

    assert found == code
    assert told.startswith(f"{count:,} of the 10,000")


def test_snapshots_that_outlive_their_stack_fail_once_nothing_uses_them(aws, operator):
    stack = Stack(aws, "shop")
    revision = stack.deploy(EXAMPLE, SUBNETS).outputs["TaskDefinition"]
    containers = aws.call("ecs:DescribeTaskDefinition", taskDefinition=revision)["taskDefinition"][
        "containerDefinitions"
    ]
    clone = aws.call("ecs:RegisterTaskDefinition", family="shop", containerDefinitions=containers)["taskDefinition"]
    assert trouble(operator) == (0, [])

    stack.delete()
    assert only(operator, "snapshots")[0] == 0

    aws.call("ecs:DeregisterTaskDefinition", taskDefinition=clone["taskDefinitionArn"])
    code, told = only(operator, "snapshots")
    follow(operator, told)

    assert code == 1
    assert (trouble(operator), snapshots(aws, stack.id)) == ((0, []), [])


def test_its_advice_frees_what_a_deleted_stacks_clones_hold_and_spares_a_new_stack(aws, operator):
    deleted, new = Stack(aws, "shop"), Stack(aws, "shop")
    own = ecs.describe(aws, deleted.deploy(EXAMPLE, SUBNETS).outputs["TaskDefinition"])
    aws.call("ecs:RegisterTaskDefinition", family="shop", containerDefinitions=own.definition["containerDefinitions"])
    deleted.delete()
    kept = [new.deploy(EXAMPLE, SUBNETS | {"Image": image}).outputs["TaskDefinition"] for image in ("a:1", "a:2")]

    follow(operator, only(operator, "snapshots")[1])

    assert (trouble(operator), snapshots(aws, deleted.id)) == ((0, []), [])
    assert ecs.list_revisions(aws, "shop") == kept[::-1]
    new.delete()


@pytest.mark.parametrize(
    ("statement", "namespace", "region", "expected"),
    [
        (DEAD | {"Sid": "PinnedSecretsAROADELETED"}, "old", "us-east-1", (1, ["broken"])),
        (DEAD, "old", "us-east-1", (1, ["broken"])),
        (DEAD, "old", "eu-west-1", (0, ["warning"])),
        (DEAD, None, "us-east-1", (0, [])),
        ("repaired", "old", "us-east-1", (0, [])),
    ],
)
def test_a_role_that_names_a_deleted_provider_role_is_found(aws, operator, statement, namespace, region, expected):
    trusts = [DEAD, preview.installed_provider(aws).role.trust_statement()] if statement == "repaired" else [statement]
    tags = [{"Key": "pinned-secrets", "Value": namespace}] if namespace else []
    grant = policy(grant_statement(namespace_arn(Location("aws", region, "0" * 12), "old")))
    aws.call(
        "iam:CreateRole", RoleName="old", AssumeRolePolicyDocument=json.dumps(policy(ECS_TRUST, *trusts)), Tags=tags
    )
    aws.call("iam:PutRolePolicy", RoleName="old", PolicyName="grant", PolicyDocument=json.dumps(grant))

    code, found = trouble(operator)
    aws.call("iam:DeleteRolePolicy", RoleName="old", PolicyName="grant")
    aws.call("iam:DeleteRole", RoleName="old")

    assert (code, [each["status"] for each in found]) == expected
    assert all("`pinned-secrets onboard old --region us-east-1`" in each["fix"] for each in found)


def test_the_fixes_lead_from_a_deleted_function_back_to_a_sound_provider(aws, operator):
    stack, before = Stack(aws, "shop"), operator.stack
    stack.deploy(EXAMPLE, SUBNETS)
    aws.call("lambda:DeleteFunction", FunctionName=FUNCTION)

    code, told = only(operator, "functions")
    uninstall(aws)
    follow(operator, told)
    stale, advice = only(operator, "trust")
    stack.deploy(EXAMPLE, SUBNETS)

    assert (code, stale) == (1, 1)
    assert "deploy its stack again" in advice
    assert operator.stack.parameters["AllowedSources"] == "/shop/*"
    assert operator.stack.outputs["SnapshotKeyArn"] == before.outputs["SnapshotKeyArn"]
    assert trouble(operator) == (0, [])
