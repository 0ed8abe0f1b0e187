"""A deploy that succeeds gives the value that the template means. Otherwise it is refused."""

import json

import pytest

from pinned_secrets_tools._internal.demo.agent import LaunchFailed
from tests.support.account import HOME, READ_ALL, policy, refusal
from tests.support.stack import current, task

RECREATED = "was deleted and created again"
ONLY_BY_STAGE = {**READ_ALL, "Condition": {"StringEquals": {"secretsmanager:VersionStage": "AWSCURRENT"}}}


def composed(*parts):
    return {"Parts": [{"ValueFrom": part} if part.startswith("/") else {"Text": part} for part in parts]}


@pytest.mark.parametrize("analyze", ["true", "false"])
def test_a_pin_is_proved_by_its_version_id(account, stack, analyze):
    arn = account.secret("login", "a")
    account.allow("exec", ONLY_BY_STAGE)
    explicit = {"ValueFrom": "login:::AWSCURRENT", "Type": "SecretsManager"}

    reason = stack.refused(task({"LOGIN": explicit}, settings={"AnalyzePolicies": analyze}))
    revision = stack.deploy(
        task({"LOGIN": f"{arn}::AWSCURRENT:"}, settings={"PinAll": True, "AnalyzePolicies": analyze})
    )
    account.secrets.put_secret_value(SecretId=arn, SecretString="b")

    assert "ECS fetches a pinned secret by its version id" in reason
    assert account.receives(revision) == {"LOGIN": "b"}


@pytest.mark.parametrize(
    ("value_from", "expected"),
    [
        ("shop/db", "a parameter's path starts with a slash. Write /shop/db"),
        ("arn:aws-cn:ssm:us-east-1:123456789012:parameter/shop/db", "its ARN is in partition aws-cn"),
        ("arn:aws-cn:ssm:us-east-1:123456789012:parameter/shop/db:1", "its ARN is in partition aws-cn"),
        ("arn:aws-us-gov:secretsmanager:us-east-1:123456789012:secret:login", "its ARN is in partition aws-us-gov"),
        ("/flat", "parameter /flat doesn't exist"),
        ("login", "For a secret in Secrets Manager, write its ARN"),
    ],
)
def test_a_floating_name_is_proved_as_the_agent_will_spell_it(account, stack, value_from, expected):
    account.put("flat", "f")
    account.secret("login", "a")

    assert expected in stack.refused(task({"X": value_from}))


def test_a_secret_that_the_template_rotates_floats(account, stack, logs):
    arn = account.secret("login", "first")

    revision = stack.deploy(task({"LOGIN": {"ValueFrom": arn, "Rotates": "true"}}, settings={"PinAll": True}))
    account.secrets.put_secret_value(SecretId=arn, SecretString="rotated")

    assert account.receives(revision) == {"LOGIN": "rotated"}
    assert [line["because"] for line in logs() if "because" in line] == ["the template makes it rotate automatically"]


def test_an_unchecked_secret_may_be_filled_in_later(account, stack):
    arn = account.secrets.create_secret(Name="later")["ARN"]
    secrets = {"LATER": arn, "DB": "/shop/db"}
    assert "the setting Unchecked" in stack.refused(task(secrets, settings={"PinAll": True}))

    revision = stack.deploy(task(secrets, settings={"PinAll": True, "Unchecked": ["LATER"]}))
    account.secrets.put_secret_value(SecretId=arn, SecretString="filled")
    account.put("/shop/db", "two")

    assert account.receives(revision) == {"LATER": "filled", "DB": "one"}


@pytest.mark.parametrize("entry", ["/shop/db:1", current("/shop/db"), composed("a", "/shop/db")])
def test_an_unchecked_entry_must_be_one_that_ecs_takes(stack, entry):
    assert "Remove it from Unchecked" in stack.refused(task({"DB": entry}, settings={"Unchecked": ["DB"]}))


@pytest.mark.parametrize("analyze", ["true", "false"])
def test_a_refusal_says_to_split_a_policy_that_comes_too_late(account, stack, analyze):
    account.allow("exec", {**READ_ALL, "Action": "s3:GetObject"})

    reason = stack.refused(task(settings={"Unordered": ["Shared"], "AnalyzePolicies": analyze}))

    assert "CloudFormation applies Shared only after this definition" in reason


@pytest.mark.parametrize("order", [1, -1])
def test_a_fixed_version_keeps_its_value_beside_a_variable_that_follows(account, stack, order):
    secrets = dict([("FIXED", "/shop/db:1"), ("FOLLOWS", current("/shop/db"))][::order])
    stack.deploy(task(secrets))
    account.recreate("/shop/db", "two")

    for image in ("web:2", "web:3", "web:4"):
        assert account.receives(stack.deploy(task(secrets, image=image))) == {"FIXED": "one", "FOLLOWS": "two"}
    assert RECREATED in stack.refused(task({"RENAMED": "/shop/db:1"}))


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (composed("a=", "/shop/db:1"), composed("b=", "/shop/db:1"), {}),
        ("/shop/db:1", composed("b=", "/shop/db:1"), {}),
        (composed("/shop/user:1", ":", "/shop/db:1"), "/shop/db:1", {}),
        (composed("/shop/user:1", ":", "/shop/db:1"), composed("/shop/user:2", ":", "/shop/db:1"), {}),
        ("/shop/db:1", "/shop/db:1", {"ExecutionRoleArn": "other"}),
    ],
)
def test_a_fixed_version_never_comes_to_mean_a_recreated_one(account, stack, before, after, change):
    account.role("other")
    for user in ("ann", "bob"):
        account.put("/shop/user", user)
    stack.deploy(task({"DB": before}))
    account.recreate("/shop/db", "two")

    assert RECREATED in stack.refused(task({"DB": after}, **change))
    assert account.receives(stack.deploy(task({"DB": current("/shop/db")}, **change))) == {"DB": "two"}
    assert account.receives(stack.deploy(task({"DB": "/shop/db:1"}, image="web:2", **change))) == {"DB": "two"}


def test_going_back_to_a_version_that_has_since_been_recreated_is_refused(account, stack):
    stack.deploy(task())
    account.put("/shop/db", "two")
    stack.deploy(task({"DB": "/shop/db:2"}))
    assert account.receives(stack.deploy(task())) == {"DB": "one"}
    stack.deploy(task({"DB": "/shop/db:2"}))
    account.recreate("/shop/db", "other")

    assert RECREATED in stack.refused(task())


def test_a_lost_snapshot_isnt_replaced_by_a_recreated_version(account, stack):
    stack.deploy(task())
    account.ssm.delete_parameters(Names=account.snapshots())
    account.recreate("/shop/db", "two")

    assert RECREATED in stack.refused(task(image="web:2"))


def test_moving_to_the_next_version_searches_for_no_snapshot(account, stack):
    stack.deploy(task())
    account.put("/shop/db", "two")
    account.calls.clear()

    assert account.receives(stack.deploy(task({"DB": "/shop/db:2"}))) == {"DB": "two"}
    assert account.count("ssm:DescribeParameters") == 1


def test_a_snapshot_that_was_put_again_as_a_string_is_refused(account, stack):
    stack.deploy(task())
    (name,) = account.snapshots()
    account.ssm.delete_parameter(Name=name)
    account.put(name, "one", Type="String")

    assert "Find out who wrote it" in stack.refused(task(image="web:2"))


def test_metadata_that_lags_or_never_comes_refuses_nothing(account, stack):
    account.before.append(lambda call: {"Parameters": []} if call.action == "ssm:DescribeParameters" else None)
    assert account.receives(stack.deploy(task())) == {"DB": "one"}

    account.before.clear()
    account.fail("ssm:DescribeParameters", refusal("ThrottlingException"))
    account.clock.slept = 0
    assert account.receives(stack.deploy(task(image="web:2"))) == {"DB": "one"}
    assert account.clock.slept <= 8


def customer_key(account, *, for_role):
    statement = {"Effect": "Allow", "Principal": {"AWS": HOME.role_arn("").replace("role/", "root")}}
    document = policy({**statement, "Action": "kms:*", "Resource": "*"})
    arn = account.kms.create_key(Policy=json.dumps(document))["KeyMetadata"]["Arn"]
    if for_role:
        account.allow("exec", {"Effect": "Allow", "Action": "kms:Decrypt", "Resource": arn}, policy_name="key")
    return arn


def verdict(account, secret):
    return json.loads(account.cli("explain", "--role", "exec", "--secret", secret, "--json").stdout)["verdict"]


def test_an_older_secret_version_may_be_under_an_earlier_key(account, stack):
    made = account.secrets.create_secret(Name="login", SecretString="a", KmsKeyId=customer_key(account, for_role=True))
    account.secrets.update_secret(SecretId="login", SecretString="b", KmsKeyId=customer_key(account, for_role=False))

    assert [verdict(account, each) for each in (f"{made['ARN']}:::{made['VersionId']}", made["ARN"])] == [
        "unknown",
        "deny",
    ]


def test_an_alias_may_have_meant_another_key(account, stack):
    account.kms.create_alias(AliasName="alias/shop", TargetKeyId=customer_key(account, for_role=True))
    account.put("/shop/old", "a", KeyId="alias/shop")
    account.put("/shop/db", "so that time passes")
    account.kms.update_alias(AliasName="alias/shop", TargetKeyId=customer_key(account, for_role=False))
    account.put("/shop/new", "b", KeyId="alias/shop")

    assert [verdict(account, name) for name in ("/shop/old", "/shop/new")] == ["unknown", "deny"]


def test_a_call_without_a_version_id_has_no_such_key(account, stack):
    arn = account.secret("login", "a")
    account.allow(
        "exec", READ_ALL, {**READ_ALL, "Effect": "Deny", "Condition": {"Null": {"secretsmanager:VersionId": "false"}}}
    )

    assert account.receives(stack.deploy(task({"LOGIN": arn}))) == {"LOGIN": "a"}


def test_any_of_a_secrets_resource_policies_may_allow_the_role(account, stack):
    arn = account.secret("login", "a")
    account.allow("exec", {**READ_ALL, "Action": "s3:GetObject"})
    assert verdict(account, arn) == "deny"
    account.named_policies[arn] = {"shared": policy({**READ_ALL, "Principal": {"AWS": HOME.role_arn("exec")}})}

    assert account.receives(stack.deploy(task({"LOGIN": arn}))) == {"LOGIN": "a"}
    account.withhold("ProviderRole", "secretsmanager:ListResourcePolicies")
    assert account.receives(stack.deploy(task({"LOGIN": arn}, image="web:2"))) == {"LOGIN": "a"}


def test_a_wrong_policy_on_the_snapshot_key_is_named(account, stack):
    account.configure_provider(ExistingKeyArn=customer_key(account, for_role=False))

    reason = stack.refused(task())

    assert "give it the policy of SnapshotKey" in reason
    assert "Add to the role" not in reason


def test_awss_reason_for_denying_a_write_is_kept(account, stack):
    account.fail("ssm:PutParameter", refusal("AccessDeniedException", "with an explicit deny in an SCP"))

    assert "with an explicit deny in an SCP" in stack.refused(task())


@pytest.mark.parametrize("position", [0, 1])
def test_every_source_of_a_composed_value_is_bounded_and_checked_for_revocation(account, stack, position):
    account.put("/billing/key", "k")
    names = ["/shop/db:1"]
    names.insert(position, "/billing/key:1")
    properties = task({"URL": composed(*names)})
    account.configure_provider(AllowedSources="/shop/*")
    assert "the provider may not pin /billing/key" in stack.refused(properties)

    account.configure_provider(AllowedSources="*")
    revision = stack.deploy(properties)
    account.cli("revoke", "/billing/key:1", "--yes")

    assert "/billing/key (version 1) has been revoked" in stack.refused(properties | {"Cpu": "256"})
    with pytest.raises(LaunchFailed):
        account.receives(revision)


def test_the_task_role_is_bounded_too(account, stack):
    account.role("admin")
    account.configure_provider(AllowedRoles=HOME.role_arn("exec"))

    assert "the provider may not use role " + HOME.role_arn("admin") in stack.refused(task(TaskRoleArn="admin"))
    assert account.count("ecs:RegisterTaskDefinition") == 0


def test_a_provider_that_may_not_read_markers_searches_for_them(account, stack, logs):
    account.withhold("ProviderRole", "ssm:GetParameters")
    stack.deploy(task())
    account.cli("revoke", "/shop/db:1", "--yes")

    assert "has been revoked" in stack.refused(task(image="web:2"))
    assert any("Allow the provider ssm:GetParameters" in line["message"] for line in logs())
