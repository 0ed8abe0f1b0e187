"""Several teams in one account: what docs/security.md tells a platform team to set, and what that stops."""

import json

import pytest
from botocore.exceptions import ClientError

from pinned_secrets._internal.model.problems import Refusal
from tests.support import macro, provider
from tests.support.account import ECS_TRUST, HOME, policy
from tests.support.docs import page
from tests.support.evaluator import Evaluator
from tests.support.iam.evaluator import Identity, Request, decide, needs_evaluator
from tests.support.stack import Stack, task

EVERYTHING = {"Effect": "Allow", "Action": "*", "Resource": "*"}
BOUNDARY_ARN = f"arn:aws:iam::{HOME.account}:policy/shop-boundary"
DOCUMENTED = page("security").split("```")[1].removeprefix("json").replace("111122223333", HOME.account)


def expanded(prefix, **definitions):
    role = {"Type": "AWS::IAM::Role", "Properties": {"AssumeRolePolicyDocument": policy(ECS_TRUST)}}
    template = macro.template_with({"Secrets": [{"Name": "DB", "ValueFrom": "/shop/db:1"}]}, Resources={"Role": role})
    definition = template["Resources"]["Task"]
    definition["Properties"]["ExecutionRoleArn"] = {"Fn::GetAtt": ["Role", "Arn"]}
    for name, settings in definitions.items():
        template["Resources"][name] = {**definition, "Metadata": {"PinnedSecrets": settings}}
    return macro.run({**template, "Metadata": {"PinnedSecrets": {"NamespacePrefix": prefix} if prefix else {}}})


def bound(account, role, statements=DOCUMENTED):
    account.iam.create_policy(PolicyName="shop-boundary", PolicyDocument=json.dumps(policy(*json.loads(statements))))
    account.iam.put_role_permissions_boundary(RoleName=role, PermissionsBoundary=BOUNDARY_ARN)


@needs_evaluator
@pytest.mark.parametrize("prefix", ["shop-", ""])
def test_the_macros_namespace_is_within_the_boundary_only_with_the_prefix(account, prefix):
    template = expanded(prefix)
    role, grant = (
        Evaluator(template).value(template["Resources"][name]["Properties"]) for name in ("Role", "RolePinnedSecrets")
    )
    account.role(namespace=role["Tags"][0]["Value"], grant=False)
    own_source = {"Effect": "Allow", "Action": "ssm:GetParameters", "Resource": HOME.arn("ssm", "parameter/shop/db")}
    account.allow("exec", own_source, *grant["PolicyDocument"]["Statement"])
    bound(account, "exec")
    account.put("/shop/db", "one")

    if prefix:
        assert account.receives(Stack(account).deploy(task())) == {"DB": "one"}
    else:
        assert "boundary" in Stack(account).refused(task())


def test_a_new_prefix_updates_the_definition():
    before, after = (expanded(prefix)["Resources"]["TaskPinned"] for prefix in ("", "shop-"))

    assert before != after


@pytest.mark.parametrize(
    ("prefix", "others", "message"),
    [
        ("shop/", {}, "NamespacePrefix must be"),
        ("shop-*", {}, "NamespacePrefix must be"),
        ("shop-", {"Worker": {"NamespacePrefix": "jobs-"}}, "shares role Role"),
    ],
)
def test_a_prefix_that_cant_be_used_is_refused(prefix, others, message):
    with pytest.raises(Refusal, match=message):
        expanded(prefix, **others)


@needs_evaluator
@pytest.mark.parametrize(("allowed", "reads"), [("ecs-pin/shop-*", False), ("ecs-pin/*", True)])
def test_the_prefix_is_what_stops_a_role_that_takes_another_teams_namespace(account, allowed, reads):
    account.role(namespace="billing-web")
    account.put("/billing/db", "theirs")
    Stack(account, "billing").deploy(task({"DB": "/billing/db:1"}))
    role = account.role("shop-other", EVERYTHING, namespace="billing-web")
    bound(account, "shop-other", DOCUMENTED.replace("ecs-pin/shop-*", allowed))
    keys = account.client("sts").assume_role(RoleArn=role, RoleSessionName="test")["Credentials"]
    ssm = account.session.client(
        "ssm", aws_access_key_id=keys["AccessKeyId"], aws_secret_access_key=keys["SecretAccessKey"]
    )

    def read():
        return ssm.get_parameters(Names=account.snapshots(), WithDecryption=True)["Parameters"][0]["Value"]

    if reads:
        assert read() == "theirs"
    else:
        with pytest.raises(ClientError, match="AccessDenied"):
            read()
        with pytest.raises(ClientError, match="AccessDenied"):
            ssm.get_parameters_by_path(Path="/ecs-pin", Recursive=True, WithDecryption=True)


@needs_evaluator
@pytest.mark.parametrize(
    ("action", "resource", "boundary", "allowed"),
    [
        ("iam:CreateRole", HOME.role_arn("shop-web"), BOUNDARY_ARN, True),
        ("iam:CreateRole", HOME.role_arn("shop-web"), None, False),
        ("iam:DeleteRolePermissionsBoundary", HOME.role_arn("shop-web"), BOUNDARY_ARN, False),
        ("iam:CreatePolicyVersion", BOUNDARY_ARN, None, False),
        ("iam:PassRole", HOME.role_arn("billing-web"), None, False),
        ("iam:UpdateAssumeRolePolicy", HOME.role_arn("billing-web"), None, False),
        ("lambda:InvokeFunction", provider.SERVICE_TOKEN, None, True),
        ("lambda:UpdateFunctionCode", provider.SERVICE_TOKEN, None, False),
        ("ssm:PutParameter", HOME.arn("ssm", "parameter/ecs-pin/billing-web/a"), None, False),
    ],
)
def test_a_deployer_cant_leave_the_boundary(action, resource, boundary, allowed):
    deployer = Identity(HOME.role_arn("shop-deploy"), (policy(EVERYTHING),), policy(*json.loads(DOCUMENTED)))
    request = Request(action, resource, {"iam:PermissionsBoundary": boundary} if boundary else {})

    assert (decide(deployer, request) == "Allowed") is allowed


@needs_evaluator
def test_each_of_the_providers_roles_serves_only_its_own_functions():
    optional = dict.fromkeys(provider.template()["Parameters"].keys() & {"AutoRepinClusters"}, "x")
    installed = provider.Installed(HOME.arn("kms", "key/1"), WritableNames="/shop/*", **optional)
    role_of = {
        installed.arn(name): installed.properties(name)["Role"]
        for name, _ in installed._resources("AWS::Serverless::Function")
    }

    for role, _ in installed._resources("AWS::IAM::Role"):
        identity = Identity(installed.arn(role), (*installed.policies(role), policy(EVERYTHING)))
        served = [
            function
            for function in (*role_of, HOME.arn("lambda", "function:other"))
            if decide(identity, Request("ecs:ListClusters", "*", {"lambda:SourceFunctionArn": function})) == "Allowed"
        ]
        assert served == [function for function, arn in role_of.items() if arn == identity.arn] != []
        assert decide(identity, Request("ec2:DescribeSubnets")) == "Allowed"  # Lambda's own call names no function.


@needs_evaluator
@pytest.mark.parametrize(
    ("trust", "admitted"),
    [
        ({"Principal": {"AWS": provider.ROLE_ARN}}, True),
        ({"Principal": {"AWS": f"arn:aws:iam::{HOME.account}:root"}}, False),
        ({"Principal": "*", "Condition": {"StringEquals": {"aws:PrincipalAccount": HOME.account}}}, True),
    ],
    ids=["the provider", "the account", "anyone in the account"],
)
def test_which_trust_policies_admit_the_provider(trust, admitted):
    identity = Identity(provider.ROLE_ARN, provider.Installed(HOME.arn("kms", "key/1")).policies("ProviderRole"))
    request = Request("sts:AssumeRole", HOME.role_arn("billing-web"), policy=policy({**ECS_TRUST, **trust}))

    assert (decide(identity, request) == "Allowed") is admitted
