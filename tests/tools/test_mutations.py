"""No template, and no properties, give a traceback."""

import copy
import json
import os
import random

import pytest

from pinned_secrets_tools._compat.check import check
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates import template_file
from tests.support.account import HOME, READ_ALL, policy
from tests.support.stack import current, task
from tests.support.templates import OWN_ROLE, allow, ref, resource, role, secure, sub, template

ROUNDS = int(os.environ.get("MUTATION_ROUNDS", 30))
"""Each has its number for a seed. Set more to search further."""
ODD = [
    *(None, True, 0, -1, 1e99, "", " ", "x" * 300, "arn:x", "arn:aws:iam::1:role/", "a:b:c", "/", "\ud83d", "\x1b[2J"),
    *("{{resolve:", "{{resolve:ssm:/a}}", secure("/shop/db:1"), "{{resolve:secretsmanager:login::a}}", "${", "²"),
    *([], {}, [[]], [None], [{}], {"a": "b"}, ["a", "b"], {"Name": {}}, {"Ref": {"Fn::Sub": "M"}}, {"Ref": []}),
    *(ref(name) for name in ("AWS::NoValue", "P", "Role", "Secret", "Task", "Key", "Nothing")),
    *(
        {"Fn::If": value}
        for value in (["On", "a", ref("AWS::NoValue")], ["On", [], {}], ["Off", 1, 2], "On", [{}, 1, 2])
    ),
    *({"Fn::GetAtt": value} for value in ("Role", "Key.Arn", [], [{}, {}], ["Secret", {}])),
    *({f"Fn::{name}": ["", [1]]} for name in ("Sub", "Join", "Select", "Split", "FindInMap", "ToJsonString")),
    {"Fn::Transform": {"Name": "AWS::Include"}},
]
TEMPLATE = template(
    {"A": secure("/shop/db"), "B": sub("a:" + secure("${Declared}") + "{{resolve:secretsmanager:login::a}}")},
    {"C": ref("Secret"), "D": {"Fn::If": ["On", ref("Url"), "/shop/db:1"]}},
    role=OWN_ROLE,
    settings={"PinAll": True, "Exclude": ["X"]},
    container={"LogConfiguration": {"LogDriver": "splunk", "Options": {"token": secure("/shop/db:1")}}},
    Role=role(READ_ALL, RoleName="r", Path="/", Tags=[{"Key": "k", "Value": "v"}], ManagedPolicyArns=[ref("Managed")]),
    Managed=resource("IAM::ManagedPolicy", PolicyDocument=policy(allow("kms:*", Condition={"Bool": {"k": ref("P")}}))),
    Policy=resource("IAM::Policy", PolicyName="p", Roles=[ref("Role")], PolicyDocument=policy(READ_ALL)),
    Secret=resource("SecretsManager::Secret", Name="made", SecretString="v", KmsKeyId=ref("Alias")),
    Shared=resource("SecretsManager::ResourcePolicy", SecretId=ref("Secret"), ResourcePolicy=policy(READ_ALL)),
    Key=resource("KMS::Key", KeyPolicy=policy(allow("kms:*", Principal={"AWS": OWN_ROLE}))),
    Alias=resource("KMS::Alias", AliasName="alias/a", TargetKeyId=ref("Key")),
    Url=resource("SSM::Parameter", Name="/shop/url", Type="String", Value="v"),
    Declared={
        "Type": "PinnedSecrets::SecureString",
        "Properties": {"Name": "/shop/new", "Generate": {}, "KeyId": ref("Key")},
    },
    ByHand={"Type": "Custom::PinnedTaskDefinition", "Properties": task(settings={"PinAll": True})},
) | {
    "Transform": ["AWS::LanguageExtensions", "PinnedSecrets"],
    "Parameters": {"P": {"Type": "String"}},
    "Conditions": {"On": {"Fn::Equals": [ref("P"), "on"]}},
}
PROPERTIES = task(
    {
        "A": current("/shop/db"),
        "B": {"Parts": [{"Text": "a"}, {"ValueFrom": "login::a", "Type": "SecretsManager"}]},
        "C": {
            "ValueFrom": "/shop/db:1",
            "LookedUp": {"Parameter": HOME.arn("ssm", "parameter/shop/db"), "Modified": 1},
        },
    },
    settings={"PinAll": True, "Exclude": ["X"], "LogicalId": "Task", "Unordered": ["P"]},
    container={
        "Environment": [{"Name": "E", "Value": "e"}],
        "RepositoryCredentials": {"CredentialsParameter": "login"},
    },
    Tags=[{"Key": "k", "Value": "v"}],
)


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def mutated(original, seed):
    chance, changed = random.Random(seed), json.loads(json.dumps(original))
    for _ in range(chance.randint(1, 3)):
        holder, key = chance.choice(list(places(changed)))
        if chance.random() < 0.1:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(ODD))
    return changed


@pytest.fixture(autouse=True)
def _sources(account, stack):
    account.install_provider(WritableNames="/shop/*")
    account.secret("login", '{"a": "b"}')


def test_check(account, tmp_path):
    verdicts = set()
    for seed in range(ROUNDS):
        (tmp_path / "t.json").write_text(json.dumps(mutated(TEMPLATE, seed)))
        try:
            verdicts.add(check(account.aws, HOME, template_file.read(tmp_path / "t.json"), {}).verdict)
        except UsageError:
            continue
    assert verdicts == {"allow", "deny", "unknown"}


def test_the_resource(stack):
    stack.status = "CREATE_IN_PROGRESS"
    replies = {seed: stack.send("Create", mutated(PROPERTIES, seed)) for seed in range(ROUNDS)}

    assert {seed: reply.reason for seed, reply in replies.items() if "bug" in reply.reason} == {}
    assert {reply.ok for reply in replies.values()} == {True, False}
