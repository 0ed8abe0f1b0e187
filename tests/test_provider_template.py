"""The provider's own policies, judged by the product's analysis and against the calls that it really makes."""

import json
from datetime import UTC, datetime
from functools import partial

import pytest

from pinned_secrets._internal.access import Key, Policy, Role, Target, Verdict, judge_read
from pinned_secrets._internal.access.decision import Decision
from pinned_secrets._internal.access.request import IamRequest, decrypt
from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.model.onboarding import grant_statement, namespace_arn
from tests.support import provider
from tests.support.account import HOME, READ_ALL, policy
from tests.support.images import PULL, push, uri
from tests.support.stack import Stack, task
from tests.support.users import pipe, rule, running_task, schedule
from tests.test_macro_function import invoke

NOW = datetime.now(UTC)
KEY = Key("key", HOME.arn("kms", "key/1"), policy=Policy("the key policy", provider.key_policy()), grants=())
SNAPSHOT = Target(HOME.arn("ssm", "parameter/ecs-pin/shop/uuid/Task/db.v1.abc"), "a snapshot", KEY, tags={})
EVERYTHING = Policy("admin", policy({"Effect": "Allow", "Action": "*", "Resource": "*"}))
CHECKED_ON_ITS_BEHALF = {
    "iam:PassRole",
    "kms:Encrypt",
    "kms:GenerateDataKey",
    "logs:CreateLogStream",
    "logs:PutLogEvents",
}
OF_THE_REPIN_FUNCTION = {"cloudformation:GetTemplate"}


def allowed_actions(role):
    statements = (
        each for document in role.policies for each in document.document["Statement"] if each["Effect"] == "Allow"
    )
    return {action for statement in statements for action in listed(statement["Action"])}


def permitted(role, action, resource, key_policy=None, **context):
    context = {key.replace("_", ":").lower(): (value,) for key, value in context.items()}
    context |= {"aws:principalarn": (role.arn,), "lambda:sourcefunctionarn": (provider.SERVICE_TOKEN,)}
    return Decision(role, IamRequest(action, resource, context), key_policy).permitted


def test_the_resources_role_allows_the_calls_it_makes_and_no_others(account):
    tests_tags = {**READ_ALL, "Condition": {"Null": {"aws:ResourceTag/a": "true", "kms:ResourceAliases": "true"}}}
    account.role("exec", READ_ALL, tests_tags)
    managed = account.iam.create_policy(PolicyName="m", PolicyDocument=json.dumps(policy(READ_ALL)))["Policy"]["Arn"]
    account.iam.attach_role_policy(RoleName="exec", PolicyArn=managed)
    account.put("/shop/db", "one")
    account.allow("exec", PULL, policy_name="images")
    secrets = {"DB": "/shop/db:1", "LOGIN": account.secret("login", "x")}
    account.configure_provider(SharedFamilies="false")
    stack = Stack(account)
    account.service("unrelated", Stack(account, "other").deploy(task({}, Family="x")))
    stack.refused(task({}, Family="x"))
    stack.deploy(task(secrets, Tags=[{"Key": "a", "Value": "1"}]))
    stack.deploy(task(secrets))
    push(account, "web", "latest")
    for image in ("nope", "web"):
        stack.attempt(task(image=uri(image), settings={"PinImages": True}))
    account.allow("exec", READ_ALL, policy_name="images")
    stack.refused(task(image=uri("web"), settings={"PinImages": True}))
    for make in (running_task, schedule, pipe, partial(rule, others=11)):
        make(account, account.active()[0])
    stack.deploy(task(settings={"KeepRevisions": "1"}))
    stack.delete()

    role = provider.role("ProviderRole", account.key_arn, SharedFamilies="false")
    # The execution role's trust policy is what allows sts:AssumeRole.
    made = {call.action for call in account.calls if not call.as_role} - {"sts:AssumeRole"}
    assert [each for each in account.denied if each.caller == "ProviderRole"] == []
    assert allowed_actions(role) == made | CHECKED_ON_ITS_BEHALF | OF_THE_REPIN_FUNCTION


def test_the_macros_role_allows_the_calls_it_makes_and_no_others(account):
    for value in ("one", "two"):
        account.put("/a", value)
    invoke(account, "{{resolve:ssm-secure:/a}}", uri("web"))

    used = {call.action for call in account.calls}
    assert allowed_actions(provider.role("MacroRole")) == used | {"logs:CreateLogStream", "logs:PutLogEvents"}


@pytest.mark.parametrize("name", ["TaskDefinitionFunction", "SecureStringFunction"])
def test_lambda_holds_an_event_no_longer_than_the_function_may_run(name):
    function = provider.template()["Resources"][name]["Properties"]

    assert 60 <= function["EventInvokeConfig"]["MaximumEventAgeInSeconds"] <= function["Timeout"]


def test_network_rights_come_only_with_subnets():
    extra = allowed_actions(provider.role("MacroRole", SubnetIds="subnet-1")) - allowed_actions(
        provider.role("MacroRole")
    )

    assert {action.partition(":")[0] for action in extra} == {"ec2"}


@pytest.mark.parametrize("name", ["ProviderRole", "MacroRole"])
def test_our_roles_read_no_secret_even_if_given_every_right(name):
    role = provider.role(name, KEY.arn)
    role = Role(role.arn, role.trust, (*role.policies, EVERYTHING), tags={"pinned-secrets": "shop"})
    managed = Key("alias/aws/x", HOME.arn("kms", "key/2"), aws_managed=True)
    targets = [
        SNAPSHOT,
        *(
            Target(HOME.arn(*arn), "", managed)
            for arn in (("ssm", "parameter/a"), ("secretsmanager", "secret:a-AbCdEf"))
        ),
    ]

    for target in targets:
        assert judge_read(role, target, NOW).verdict is Verdict.DENY
        assert Decision(role, decrypt(role, target, target.key, NOW), EVERYTHING).permitted is False
    for action in ("GetParameter", "GetParametersByPath", "GetParameterHistory"):
        assert permitted(role, f"ssm:{action}", SNAPSHOT.arn) is False


def test_the_provider_encrypts_and_never_overwrites_or_lifts_a_revocation():
    role, via = provider.role("ProviderRole", KEY.arn), {"kms_ViaService": "ssm.us-east-1.amazonaws.com"}

    assert permitted(role, "kms:Encrypt", KEY.arn, KEY.policy, **via)
    assert permitted(role, "ssm:PutParameter", SNAPSHOT.arn, ssm_Overwrite="true") is False
    assert permitted(role, "ssm:DeleteParameters", HOME.arn("ssm", "parameter/ecs-pin-revoked/x")) is False


def test_only_the_allowed_roles_can_be_passed():
    role = provider.role("ProviderRole", KEY.arn, AllowedRoles="arn:aws:iam::*:role/ecs/*")

    def passes(name, service="ecs-tasks"):
        return permitted(role, "iam:PassRole", HOME.role_arn(name), iam_PassedToService=f"{service}.amazonaws.com")

    assert [passes("ecs/exec"), passes("admin"), passes("ecs/exec", "lambda")] == [True, False, False]


@pytest.mark.parametrize(
    ("rights", "namespace", "verdict"),
    [
        (Policy("grant", policy(grant_statement(namespace_arn(HOME, "shop")))), "shop", Verdict.ALLOW),
        (EVERYTHING, None, Verdict.DENY),
        (EVERYTHING, "billing", Verdict.DENY),
        (EVERYTHING, "sho", Verdict.DENY),
    ],
)
def test_a_snapshot_opens_only_for_its_own_namespace(rights, namespace, verdict):
    role = Role(
        HOME.role_arn("r"), Policy("", None), (rights,), tags={"pinned-secrets": namespace} if namespace else {}
    )

    assert judge_read(role, SNAPSHOT, NOW).verdict is verdict


@pytest.mark.parametrize("action", ["kms:CreateGrant", "kms:ReEncryptFrom", "kms:Encrypt"])
def test_an_administrator_cant_use_the_key_another_way(action):
    assert (
        permitted(Role(HOME.role_arn("admin"), Policy("", None), (EVERYTHING,)), action, KEY.arn, KEY.policy) is False
    )
