import json
import shlex

import pytest
import yaml

from tests.support.account import ECS_TRUST, HOME, READ_ALL
from tests.support.stack import task


@pytest.fixture
def bare(account, stack):
    account.install_provider()
    stale = {**account.provider.trust_statement(), "Principal": {"AWS": "AROADELETED"}}
    account.role(
        "bare", {**READ_ALL, "Resource": HOME.arn("ssm", "parameter/shop/*")}, trust=[ECS_TRUST, stale], namespace=None
    )


@pytest.mark.usefixtures("bare")
def test_the_printed_commands_are_all_that_a_role_needs(account, stack):
    stack.refused(task(ExecutionRoleArn="bare"))
    account.calls.clear()

    printed = account.cli("onboard", "bare").stdout

    assert all(call.action.partition(":")[2].startswith(("Get", "List", "Describe")) for call in account.calls)
    assert "AROADELETED" not in printed
    for words in filter(None, (shlex.split(line, comments=True) for line in printed.splitlines())):
        options = {name.title().replace("-", ""): value for name, value in zip(words[3::2], words[4::2], strict=True)}
        if "Tags" in options:
            options["Tags"] = [dict(pair.split("=") for pair in options["Tags"].split(","))]
        getattr(account.iam, words[2].replace("-", "_"))(**options)
    assert account.receives(stack.deploy(task(ExecutionRoleArn="bare"))) == {"DB": "one"}
    assert "lacks nothing" in account.cli("onboard", "bare").stdout


@pytest.mark.usefixtures("bare")
def test_the_other_formats_say_the_same(account):
    lacks = json.loads(account.cli("onboard", "bare", "--json").stdout)

    properties = yaml.safe_load(account.cli("onboard", "bare", "--format", "cloudformation").stdout)
    terraform = account.cli("onboard", "bare", "--format", "terraform").stdout

    assert (properties["AssumeRolePolicyDocument"]["Statement"], properties["Tags"]) == (
        [lacks["trust"]],
        [lacks["tag"]],
    )
    assert properties["Policies"][0]["PolicyDocument"]["Statement"] == [lacks["grant"]]
    assert all(text in terraform for text in (lacks["trust"]["Sid"], lacks["tag"]["Value"], lacks["grant"]["Resource"]))


def test_onboard_says_that_the_provider_may_not_use_the_role(account, stack):
    account.install_provider()
    assert account.cli("onboard", "exec").stderr == ""

    account.install_provider(AllowedRoles=HOME.role_arn("other-*"))

    assert "add it to the provider's AllowedRoles" in account.cli("onboard", "exec").stderr


@pytest.mark.parametrize(
    ("role", "secret", "expected"),
    [
        ("nobody", "/shop/db", "role nobody doesn't exist"),
        ("arn:aws:iam::999999999999:role/exec", "/shop/db", "is not a role of account"),
        ("exec", "login", "For Secrets Manager, give the secret's ARN"),
        ("exec", "/shop/db:0", "--secret: versions are whole numbers"),
    ],
)
def test_explain_usage_errors(account, stack, role, secret, expected):
    result = account.cli("explain", "--role", role, "--secret", secret)

    assert result.exit_code == 2
    assert expected in result.stderr


@pytest.mark.parametrize(
    "action",
    [
        "iam:GetRole",
        "iam:ListRolePolicies",
        "iam:GetRolePolicy",
        "iam:ListAttachedRolePolicies",
        "secretsmanager:DescribeSecret",
        "secretsmanager:GetResourcePolicy",
    ],
)
def test_what_the_caller_cant_read_is_unknown(account, stack, action):
    account.fail(action)

    result = account.cli("explain", "--role", "exec", "--secret", account.secret("login", "v"))

    assert (result.exit_code, result.stdout[:8]) == (3, "unknown:")
    assert "can't be read" in result.stdout


def test_grants_and_key_states_are_fetched(account, stack):
    key = account.kms.create_key()["KeyMetadata"]["Arn"]
    account.put("/shop/db", "v", KeyId=key)

    def exit_code():
        return account.cli("explain", "--role", "exec", "--secret", "/shop/db").exit_code

    assert exit_code() == 1
    account.kms.create_grant(KeyId=key, GranteePrincipal=HOME.role_arn("exec"), Operations=["Decrypt"])
    assert exit_code() == 0
    account.kms.disable_key(KeyId=key)
    assert exit_code() == 1
