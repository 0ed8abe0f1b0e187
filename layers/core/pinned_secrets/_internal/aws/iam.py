"""IAM. Policy documents come back parsed."""

from typing import Any

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws


def role(aws: Aws, name: str) -> dict[str, Any] | None:
    try:
        return dict(clients.iam(aws).get_role(RoleName=name)["Role"])
    except AwsError as error:
        if error.code == "NoSuchEntity":
            return None
        raise


def inline_policy_names(aws: Aws, role_name: str) -> list[str]:
    found = pages(clients.iam(aws).list_role_policies, RoleName=role_name)
    return [name for page in found for name in page["PolicyNames"]]


def attached_policy_arns(aws: Aws, role_name: str) -> list[str]:
    found = pages(clients.iam(aws).list_attached_role_policies, RoleName=role_name)
    return [each["PolicyArn"] for page in found for each in page["AttachedPolicies"]]


def inline_policy(aws: Aws, role_name: str, name: str) -> Any:
    return clients.iam(aws).get_role_policy(RoleName=role_name, PolicyName=name)["PolicyDocument"]


def managed_policy(aws: Aws, arn: str) -> Any:
    client = clients.iam(aws)
    version = client.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
    return client.get_policy_version(PolicyArn=arn, VersionId=version)["PolicyVersion"]["Document"]


def trust_policies(aws: Aws) -> dict[str, Any]:
    """Every role's, by its ARN."""
    found = pages(clients.iam(aws).list_roles, MaxItems=1000)
    return {each["Arn"]: each.get("AssumeRolePolicyDocument") or {} for page in found for each in page["Roles"]}
