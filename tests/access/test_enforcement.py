"""The test account refuses what AWS would, so a right that goes missing fails a test."""

import copy
import json

import pytest
from botocore.exceptions import ClientError

from pinned_secrets._internal.aws import sts
from pinned_secrets._internal.model.documents import listed
from pinned_secrets_tools._internal.demo.agent import LaunchFailed
from tests.support import docs, provider
from tests.support.account import ECS_TRUST, HOME, READ_ALL, policy
from tests.support.iam.evaluator import needs_evaluator
from tests.support.stack import task

pytestmark = needs_evaluator

ROOT = {"AWS": "arn:aws:iam::123456789012:root"}


def allow(action, resource="*", **more):
    return {"Effect": "Allow", "Action": action, "Resource": resource, **more}


def without(action, node):
    """A copy of a policy or a template, in which no statement allows that action."""
    if isinstance(node, list):
        return [without(action, each) for each in node]
    if not isinstance(node, dict):
        return node
    if node.get("Effect") == "Allow":
        return {**node, "Action": [each for each in listed(node["Action"]) if each != action] or ["none:None"]}
    return {key: without(action, each) for key, each in node.items()}


def denied(account):
    return {(each.caller, each.action) for each in account.denied}


def client_of(account, role, service):
    keys = account.client("sts").assume_role(RoleArn=role, RoleSessionName="test")["Credentials"]
    return account.session.client(
        service, aws_access_key_id=keys["AccessKeyId"], aws_secret_access_key=keys["SecretAccessKey"]
    )


def test_a_stacks_life_needs_no_right_that_it_lacks(account, stack):
    secrets = {"DB": "/shop/db:1", "LOGIN": account.secret("login", "x")}
    first = stack.deploy(task(secrets, Tags=[{"Key": "a", "Value": "1"}]))
    account.service("web", stack.deploy(task(secrets, image="web:2")))

    assert account.cli("rollback", "--cluster", "main", "--service", "web", "--to", "1", "--yes").exit_code == 0
    assert account.receives(first) == {"DB": "one", "LOGIN": "x"}
    assert stack.delete().ok
    assert account.denied == []


@pytest.mark.parametrize("action", ["ssm:GetParameters", "secretsmanager:GetSecretValue", "kms:Decrypt"])
def test_a_deploy_fails_without_a_right_in_the_session_policy(account, stack, monkeypatch, action):
    monkeypatch.setattr(sts, "READS", [each for each in sts.READS if each != action])

    stack.refused(task({"DB": "/shop/db:1", "LOGIN": account.secret("login", "x")}))

    assert denied(account) == {("exec", action)}


@pytest.mark.parametrize(
    "action", ["ssm:PutParameter", "kms:Encrypt", "iam:PassRole", "ecs:RegisterTaskDefinition", "ecs:TagResource"]
)
def test_a_deploy_fails_without_a_right_in_the_providers_role(account, stack, monkeypatch, action):
    template = copy.deepcopy(provider.template())
    template["Resources"]["ProviderRole"] = without(action, template["Resources"]["ProviderRole"])
    monkeypatch.setattr(provider, "template", lambda: template)

    assert not stack.attempt(task()).ok
    assert denied(account) == {("ProviderRole", action)}


@pytest.mark.parametrize(("caller", "action"), [("ProviderRole", "kms:Encrypt"), ("exec", "kms:Decrypt")])
def test_a_deploy_fails_without_a_right_in_the_key_policy(account, stack, caller, action):
    document = json.dumps(without(action, provider.key_policy()))
    account.kms.put_key_policy(KeyId=account.key_arn, PolicyName="default", Policy=document)

    stack.refused(task(settings={"AnalyzePolicies": "false"}))

    assert denied(account) == {(caller, action)}


def test_a_boundary_on_the_provider_must_let_it_assume_roles(account, stack):
    account.bound_provider({"Effect": "Allow", "NotAction": "sts:AssumeRole", "Resource": "*"})
    assert "can't assume role exec" in stack.refused(task())
    assert denied(account) == {("ProviderRole", "sts:AssumeRole")}

    account.bound_provider(allow("*"))
    assert account.receives(stack.deploy(task())) == {"DB": "one"}


def test_a_command_has_only_the_statements_of_its_row(account, stack, monkeypatch):
    stack.deploy(task())
    manual = docs.page("operations").replace("parameter/ecs-pin-revoked/*", "parameter/elsewhere/*")
    monkeypatch.setattr(docs, "page", lambda name: manual)

    assert account.cli("revoke", "/shop/db:1", "--yes").exit_code == 2
    assert denied(account) == {("revoke", "ssm:PutParameter")}

    account.give("revoke", allow("ssm:PutParameter"))
    assert account.cli("revoke", "/shop/db:1", "--yes").exit_code == 0


def test_a_right_is_withheld_from_one_caller_only(account, stack):
    account.withhold("history", "ecs:List*")
    stack.deploy(task())

    assert [account.cli(*words).exit_code for words in (["history", "shop"], ["where", "/shop/db"])] == [2, 0]


@pytest.mark.parametrize(
    ("change", "action"),
    [
        (lambda iam: iam.untag_role(RoleName="exec", TagKeys=["pinned-secrets"]), "kms:Decrypt"),
        (lambda iam: iam.tag_role(RoleName="exec", Tags=[{"Key": "pinned-secrets", "Value": "other"}]), "kms:Decrypt"),
        (
            lambda iam: [iam.delete_role_policy(RoleName="exec", PolicyName=each) for each in ("secrets", "snapshots")],
            "ssm:GetParameters",
        ),
        (
            lambda iam: iam.update_assume_role_policy(
                RoleName="exec", PolicyDocument=json.dumps(policy({**ECS_TRUST, "Principal": ROOT}))
            ),
            "sts:AssumeRole",
        ),
    ],
    ids=["no tag", "another namespace", "no policy", "no trust"],
)
def test_the_agent_reads_as_the_execution_role(account, stack, change, action):
    revision = stack.deploy(task())
    change(account.iam)

    with pytest.raises(LaunchFailed, match=f"not authorized to perform: {action}"):
        account.receives(revision)


def test_a_version_stays_under_the_key_that_encrypted_it(account):
    old, new = (account.kms.create_key()["KeyMetadata"] for _ in range(2))
    account.kms.create_alias(AliasName="alias/shop", TargetKeyId=old["KeyId"])
    account.put("/a", "one", KeyId="alias/shop")
    account.kms.update_alias(AliasName="alias/shop", TargetKeyId=new["KeyId"])
    account.put("/a", "two", KeyId="alias/shop")
    ssm = client_of(account, account.role("exec", READ_ALL, allow("kms:Decrypt", old["Arn"])), "ssm")

    assert ssm.get_parameters(Names=["/a:1"], WithDecryption=True)["Parameters"][0]["Value"] == "one"
    with pytest.raises(ClientError, match=new["Arn"]):
        ssm.get_parameters(Names=["/a:2"], WithDecryption=True)


def test_each_of_a_secrets_policies_is_listed_and_enforced(account):
    arn, role = account.secret("login", "x"), account.role("exec", allow("s3:*"))
    grant = allow("secretsmanager:*", Principal={"AWS": role})
    account.secrets.put_resource_policy(SecretId=arn, ResourcePolicy=json.dumps(policy(grant)))
    secrets = client_of(account, role, "secretsmanager")
    assert secrets.get_secret_value(SecretId=arn)["SecretString"] == "x"

    guard = policy({**grant, "Effect": "Deny", "Action": "secretsmanager:GetSecretValue"})
    account.named_policies[arn] = {"guard": guard}

    names = [each["PolicyName"] for each in secrets.list_resource_policies(SecretId=arn)["ResourcePolicies"]]
    assert names == ["default", "guard"]
    assert json.loads(secrets.get_resource_policy(SecretId=arn, PolicyName="guard")["ResourcePolicy"]) == guard
    with pytest.raises(ClientError, match="explicit deny"):
        secrets.get_secret_value(SecretId=arn)


def test_a_repositorys_policy_counts(account):
    role, plain = account.role("exec", allow("s3:*")), account.client("ecr")
    plain.create_repository(repositoryName="web")
    ecr = client_of(account, role, "ecr")
    with pytest.raises(ClientError, match="AccessDeniedException"):
        ecr.describe_images(repositoryName="web")

    statement = {"Effect": "Allow", "Principal": {"AWS": role}, "Action": "ecr:DescribeImages"}
    plain.set_repository_policy(repositoryName="web", policyText=json.dumps(policy(statement)))
    assert ecr.describe_images(repositoryName="web")["imageDetails"] == []


def test_a_direct_call_to_kms_carries_its_key_and_context(account):
    key = account.kms.create_key()["KeyMetadata"]["Arn"]
    condition = {"StringEquals": {"kms:EncryptionContext:for": "shop"}}
    kms = client_of(account, account.role("exec", allow("kms:*", key, Condition=condition)), "kms")

    sealed = kms.encrypt(KeyId=key, Plaintext=b"x", EncryptionContext={"for": "shop"})["CiphertextBlob"]
    assert kms.decrypt(CiphertextBlob=sealed, EncryptionContext={"for": "shop"})["Plaintext"] == b"x"
    with pytest.raises(ClientError, match="AccessDeniedException"):
        kms.encrypt(KeyId=key, Plaintext=b"x", EncryptionContext={"for": "billing"})


REVISION = HOME.arn("ecs", "service-revision/main/web/1")
LAYER = {"repositoryName": "web", "layerDigest": "sha256:0"}
CALLS = [
    ("cloudformation", "describe_stacks", {"StackName": "shop"}, "stack/shop/*"),
    ("ecr", "get_authorization_token", {}, None),
    ("ecr", "get_download_url_for_layer", LAYER, "repository/web"),
    ("ecs", "describe_service_revisions", {"serviceRevisionArns": [REVISION]}, "service-revision/main/*"),
    ("ecs", "describe_tasks", {"cluster": HOME.arn("ecs", "cluster/main"), "tasks": ["1"]}, "task/main/*"),
    ("ecs", "list_service_deployments", {"cluster": "main", "service": "web"}, "service/main/web"),
    ("ecs", "list_tasks", {"cluster": "main"}, None),
    ("events", "list_rule_names_by_target", {"TargetArn": HOME.arn("events", "event-bus/b")}, None),
    ("events", "list_targets_by_rule", {"Rule": "nightly", "EventBusName": "b"}, "rule/b/nightly"),
    ("pipes", "describe_pipe", {"Name": "p"}, "pipe/p"),
    ("scheduler", "get_schedule", {"Name": "s"}, "schedule/default/s"),
    ("scheduler", "list_schedules", {}, None),
    ("secretsmanager", "list_secret_version_ids", {"SecretId": "login"}, "secret:login-??????"),
    ("ssm", "get_parameters", {"Names": ["/ecs-pin-revoked/a"]}, "parameter/ecs-pin-revoked/*"),
]


def test_each_call_is_decided_on_its_own_resource(account):
    role = account.role("exec", grant=False)
    account.before.append(lambda call: {})

    for service, operation, parameters, resource in CALLS:
        call = getattr(client_of(account, role, service), operation)
        account.allow("exec", allow(f"{service}:*", HOME.arn(service, resource) if resource else "*"))
        call(**parameters)
        account.allow("exec", allow(f"{service}:*", HOME.arn(service, "other/*" if resource else "*")))
        with pytest.raises(ClientError, match="AccessDenied"):
            call(**parameters)


def test_the_installed_provider_has_the_parameters_that_a_test_gives_it(account, stack):
    account.install_provider(AllowedSources="/billing/*,/x")

    (found,) = account.session.client("cloudformation").describe_stacks(StackName="pinned-secrets")["Stacks"]
    assert {"ParameterKey": "AllowedSources", "ParameterValue": "/billing/*,/x"} in found["Parameters"]
    assert {"OutputKey": "SnapshotKeyArn", "OutputValue": account.key_arn} in found["Outputs"]
    assert "AllowedSources" in stack.refused(task())


def test_the_macros_role_has_none_of_the_resources_rights(account):
    with pytest.raises(ClientError, match="MacroRole is not authorized"):
        account.session_as("MacroRole").client("ecs").list_clusters()
