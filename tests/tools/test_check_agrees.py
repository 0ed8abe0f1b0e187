"""`check` and the deploy, on the same templates."""

import json
import re
from typing import Any, NamedTuple

import pytest

from tests.support.account import ECS_TRUST, HOME, READ_ALL, policy
from tests.support.images import PULL, push, uri
from tests.support.provider import SERVICE_TOKEN
from tests.support.stack import task
from tests.support.templates import OWN_ROLE, TemplateStack, allow, ref, resource, role, run_cli, secure, sub, template

DB = {"DB": secure("/shop/db")}
GET, PIN_ALL = "secretsmanager:GetSecretValue", {"PinAll": True}
SECRET = resource("SecretsManager::Secret", SecretString="v")
NAMED_SECRET = resource("SecretsManager::Secret", Name="made", SecretString="v")
URL = resource("SSM::Parameter", Name=sub("/${AWS::StackName}/url"), Type="String", Value="v")
ROOT = {"AWS": sub("arn:aws:iam::${AWS::AccountId}:root")}
KEY = resource("KMS::Key", KeyPolicy=policy(allow("kms:*", Principal=ROOT)))
KEYED = resource("SecretsManager::Secret", SecretString="v", KmsKeyId=ref("Key"))
LOGIN = HOME.arn("secretsmanager", "secret:login")


class Case(NamedTuple):
    template: dict
    refusal: str | None = None
    prepare: Any = None


def own(*statements, secrets=None, **resources):
    """With a role in the template, as CDK writes it."""
    secrets = secrets or {"S": ref("Secret")}
    return template(secrets=secrets, role=OWN_ROLE, settings=PIN_ALL, Role=role(*statements), **resources)


def by_hand(**more):
    properties = {"ServiceToken": SERVICE_TOKEN, **task(image="web:1.0.0", **more)}
    return {"Resources": {"Task": {"Type": "Custom::PinnedTaskDefinition", "Properties": properties}}}


def revoke_login(account):
    version = account.secrets.get_secret_value(SecretId="login")["VersionId"]
    arn = account.secrets.describe_secret(SecretId="login")["ARN"]
    assert account.cli("revoke", f"{arn}:::{version}", "--yes").exit_code == 0


def with_policy(*statements):
    attached = resource("IAM::Policy", PolicyName="p", Roles=[ref("Role")], PolicyDocument=policy(*statements))
    return template(DB, role=OWN_ROLE, Role=role(), Policy=attached)


CASES = {
    "an outside role": Case(template(DB)),
    "no trust": Case(template(DB, role="r"), "provider can't assume", lambda a: a.role("r", trust=[ECS_TRUST])),
    "no tag": Case(template(DB, role="r"), "needs a pinned-secrets tag", lambda a: a.role("r", namespace=None)),
    "no grant": Case(
        template(DB, role="r"),
        "its snapshots",
        lambda a: a.role("r", allow("ssm:*", HOME.arn("ssm", "parameter/shop/*")), grant=False),
    ),
    "no role": Case(template(DB, role="nobody"), "role nobody doesn't exist"),
    "no role's ARN": Case(template(DB, role="arn:x"), "not a role of this account"),
    "a source out of bounds": Case(
        template(DB), "AllowedSources", lambda a: a.install_provider(AllowedSources="/a/*,/b/*")
    ),
    "a role out of bounds": Case(
        template(DB), "AllowedRoles", lambda a: a.install_provider(AllowedRoles=HOME.role_arn("a*"))
    ),
    "a disabled key": Case(template(DB), "is Disabled", lambda a: a.kms.disable_key(KeyId=a.key_arn)),
    "no parameter": Case(template({"A": secure("/shop/none")}), "doesn't exist"),
    "no version": Case(template({"A": secure("/shop/db:7")}), "has no version 7"),
    "no version id": Case(template(secrets={"A": f"{LOGIN}:::{'0' * 32}"}, settings=PIN_ALL), "has no version"),
    "no stage": Case(template(secrets={"A": f"{LOGIN}::OLD:"}, settings=PIN_ALL), "has no version OLD"),
    "revoked": Case(template(secrets={"A": LOGIN}, settings=PIN_ALL), "has been revoked", revoke_login),
    "a property": Case(template(DB, container={"Esential": True}), "Did you mean Essential?"),
    "a map for a list": Case(template(secrets={"A": "/shop/db:1"}, container={"Environment": {}}), "must be a list"),
    "400 secrets": Case(template({f"{'V' * 40}{n}": secure("/shop/db") for n in range(400)}), "64 KiB"),
    "a long text": Case(template({"A": "x" * 9000 + secure("/shop/db")}), "over 8 KB"),
    "half a character": Case(template({"A": "\ud83d" + secure("/shop/db")}), "surrogate"),
    "an unknown Type": Case(
        template(DB, container={"Secrets": [{"Name": "A", "ValueFrom": "/a", "Type": "x"}]}), "Type may be"
    ),
    "a reference in ValueFrom": Case(template(secrets={"A": secure("/shop/db")}), "ValueFrom takes a name"),
    "ValueFrom in Environment": Case(
        template(secrets={"A": "/shop/db:1"}, container={"Environment": [{"Name": "B", "ValueFrom": "/b"}]}),
        "to Secrets",
    ),
    "through Parameter Store": Case(template({"A": secure("/aws/reference/secretsmanager/login")}), "secretsmanager:"),
    "a moved reference": Case(
        template({**DB, "A": "{{resolve:secretsmanager:login}}"}, role="r"), GET, lambda a: a.role("r", allow("ssm:*"))
    ),
    "unchecked": Case(template(DB, {"LATER": "/shop/later"}, settings={"Unchecked": ["LATER"]})),
    "by hand": Case(by_hand()),
    "by hand, wrong": Case(by_hand(secrets={"A": "/shop/db:3"}, Cpus="1"), "has no version 3"),
    "its own secret": Case(own(allow(GET, ref("Secret")), Secret=SECRET)),
    "no policy": Case(own(Secret=SECRET), "No policy of the role allows"),
    "another secret's policy": Case(own(allow(GET, ref("Other")), Secret=SECRET, Other=SECRET), "No policy"),
    "a key of its own secret": Case(
        own(
            allow(GET, ref("Secret")),
            secrets={"S": sub("${Secret}:a::")},
            Secret=resource("SecretsManager::Secret", SecretString='{"a": "b"}'),
        )
    ),
    "by name": Case(
        template(
            {**DB, "S": "{{resolve:secretsmanager:made}}"},
            role=OWN_ROLE,
            Role=role(allow("ssm:*"), allow(GET, HOME.arn("secretsmanager", "secret:made-??????"))),
            Secret=NAMED_SECRET,
        )
    ),
    "an empty secret": Case(own(READ_ALL, Secret=resource("SecretsManager::Secret")), "Unchecked"),
    "a resource policy": Case(
        own(
            Secret=SECRET,
            Policy=resource(
                "SecretsManager::ResourcePolicy",
                SecretId=ref("Secret"),
                ResourcePolicy=policy(allow(GET, Principal={"AWS": OWN_ROLE})),
            ),
        )
    ),
    "its own key": Case(own(allow(GET), allow("kms:Decrypt", {"Fn::GetAtt": "Key.Arn"}), Secret=KEYED, Key=KEY)),
    "no right to its key": Case(own(allow(GET), Secret=KEYED, Key=KEY), "kms:Decrypt"),
    "its own parameter": Case(
        own(
            allow("ssm:GetParameters", sub(HOME.arn("ssm", "parameter/${AWS::StackName}/*"))),
            secrets={"U": sub("/${AWS::StackName}/url")},
            Url=URL,
        )
    ),
    "no right to its parameter": Case(own(secrets={"U": ref("Url")}, Url=URL), "ssm:GetParameters"),
    "a policy resource": Case(with_policy(READ_ALL)),
    "a policy that names the definition": Case(
        with_policy(READ_ALL, allow("ecs:RunTask", ref("Task"))), "split the policy"
    ),
    "an image": Case(
        template(role="r", settings={"PinImages": True}, container={"Image": uri("web:prod")}),
        None,
        lambda a: (a.role("r", PULL), push(a, "web", "prod")),
    ),
    "no image": Case(
        template(role="r", settings={"PinImages": True}, container={"Image": uri("web:next")}),
        "doesn't exist in ECR",
        lambda a: (a.role("r", PULL), push(a, "web", "prod")),
    ),
}


def in_template_names(text, stack):
    """`check` can't know what AWS will call the template's resources."""
    names = {value: name for name, value in stack.attributes.items() if name != "Url" and "Policy" not in name}
    for value in sorted(names, key=len, reverse=True):
        name = names[value]
        text = text.replace(value, name if name == "Role" else f"${{{name}}}")
        if name == "Secret":
            text = text.replace(value.rpartition(":")[2], "Secret")
        if name == "Key":
            text = text.replace("${Key}", "${Key.Arn}")
    return text.replace("/shop/url", "/${AWS::StackName}/url")


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_check_says_what_the_deploy_says(account, tmp_path, case):
    account.install_provider()
    account.role()
    account.put("/shop/db", "one")
    account.secret("login", "two")
    if case.prepare:
        case.prepare(account)

    result = run_cli(account, tmp_path, "check", case.template, "--json")
    stack = TemplateStack(account)
    refused = stack.deploy(case.template)

    report = json.loads(result.stdout)
    assert (result.exit_code, refused is None) == ((1, False) if case.refusal else (0, True)), (report, refused)
    if case.refusal:
        said = [f"{each['where']}: {each['message']}" for each in report["errors"]] + [
            f"{each['definition']}/{each['container']}/{each['name']}: {each['reason']} {each['fix'] or ''}"
            for each in report["variables"]
            if each["verdict"] == "deny"
        ]
        assert case.refusal in refused
        for line in in_template_names(refused, stack).splitlines():
            where, message = re.fullmatch(r"(?:(Task\S*): )?(.*)", line).groups("")
            assert any(each.startswith(where) and message in each for each in said), (line, said)
