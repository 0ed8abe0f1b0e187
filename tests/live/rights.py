"""How IAM decides. Each refusal stands beside an allowed call, so that a broken role can't pass for a safe one."""

import json
from functools import partial

from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.model.documents import policy_of
from pinned_secrets._internal.model.names import REVOCATION_ROOT, SNAPSHOT_ROOT
from tests.live import templates
from tests.live.observe import Row, role_reads, role_tries
from tests.live.stacks import succeeded
from tests.live.templates import ACCOUNT, allow, arn, function, ref, resource, role, template

_LIST_PARAMETERS = """
import boto3, botocore.exceptions
def handler(event, context):
    try:
        boto3.client("ssm").describe_parameters(MaxResults=1)
    except botocore.exceptions.ClientError as error:
        return error.response["Error"]["Code"]
    return "allowed"
"""


def provider_role(box):
    """May the provider's role read a revocation's marker by name, and no other parameter?"""
    provider, source = box.provider["ProviderRoleArn"], box.parameter("private")
    marker, absent = box.marker(source), box.marker(f"{box.path('private')}:2")
    ssm.put_plain(box.aws, marker, "revoked", box.name)

    def asks_for(name):
        return role_tries(box, provider, lambda aws: ssm.times_by_name(aws, [name]), patience=0)

    yield Row(
        "The provider's role reads a revocation marker", "allowed", role_reads(box, provider, marker, decrypt=False)
    )
    yield Row("It asks for a marker that doesn't exist", "allowed", asks_for(absent))
    yield Row("It asks for a source, undecrypted", "refused by IAM", asks_for(box.path("private")))
    yield Row("It asks for a snapshot, undecrypted", "refused by IAM", asks_for(f"{SNAPSHOT_ROOT}{box.name}/none"))
    by_path = role_tries(
        box, provider, lambda aws: aws.call("ssm:GetParametersByPath", Path=REVOCATION_ROOT), patience=0
    )
    yield Row("It reads the markers by path", "refused by IAM", by_path)


def source_function(box):
    """Is another function denied the provider's role? If not, whoever may pass that role has its rights.

    The provider's own function makes the same call in each deploy.
    """
    other = function(_LIST_PARAMETERS, "Role", Timeout=30)
    other["Properties"]["Role"] = box.provider["ProviderRoleArn"]
    name = succeeded(box.stack("other").deploy(template({"Function": other}, Function=ref("Function"))))["Function"]

    observed = str(json.load(box.aws.call("lambda:Invoke", FunctionName=name)["Payload"]))

    yield Row("Another function with the provider's role", "AccessDeniedException", observed)


def writer_role(box):
    """Does IAM keep the writer of declared secrets to `WritableNames`?

    Its policy names WritableNames as `arn:*:ssm:*:*:parameter/...`.
    """

    def writes(suffix, **patience):
        write = partial(ssm.put_plain, name=box.path(suffix), text="plain", description=box.name)
        return role_tries(box, box.provider["SecureStringRoleArn"], write, **patience)

    yield Row("The role for declared secrets writes inside WritableNames", "allowed", writes("declared/inside"))
    yield Row("It writes outside them", "refused by IAM", writes("outside", patience=0))


def version_stage(box):
    """Does a read by version id have no `secretsmanager:VersionStage`, as the policy analysis assumes?"""
    secret = box.secret("staged")
    version = box.secret_version(secret, "staged:1")
    only_current = {"Condition": {"StringEquals": {"secretsmanager:VersionStage": "AWSCURRENT"}}}
    written = templates.roles(Role=role(ACCOUNT, allow("secretsmanager:GetSecretValue", secret) | only_current))
    reader = succeeded(box.stack("staged").deploy(written))["Role"]

    def reads(**selector):
        return role_tries(
            box, reader, lambda aws: aws.call("secretsmanager:GetSecretValue", SecretId=secret, **selector)
        )

    yield Row("A role that is limited to AWSCURRENT asks by stage", "allowed", reads(VersionStage="AWSCURRENT"))
    yield Row("It asks for the same version by id", "refused by IAM", reads(VersionId=version))


def boundary(box):
    """Does a boundary that is silent on KMS block an AWS managed key, or a grant?

    The policy analysis says allow for the first, and unknown for the second.
    """
    managed, granted = box.parameter("managed"), box.parameter("granted", KeyId=box.base["Key"])
    resources = {
        "Boundary": resource("IAM::ManagedPolicy", PolicyDocument=policy_of(box.read)),
        "Role": role(ACCOUNT, box.read, PermissionsBoundary=ref("Boundary")),
    }
    bounded = succeeded(box.stack("boundary").deploy(template(resources, Role=arn("Role"))))["Role"]

    yield Row("A boundary silent on KMS, and the key aws/ssm", "allowed", role_reads(box, bounded, managed))
    box.aws.call("kms:CreateGrant", KeyId=box.base["Key"], GranteePrincipal=bounded, Operations=["Decrypt"])
    yield Row("That boundary, and a grant on a customer managed key", None, role_reads(box, bounded, granted))


CHECKS = (provider_role, source_function, writer_role, version_stage, boundary)
