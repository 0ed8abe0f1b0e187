"""IAM. Policy documents come back parsed."""

from typing import Any

from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws

_MARKER = ("Marker", "Marker")


def role(aws: Aws, name: str) -> dict[str, Any] | None:
    try:
        found: dict[str, Any] = aws.call("iam:GetRole", RoleName=name)["Role"]
    except AwsError as error:
        if error.code == "NoSuchEntity":
            return None
        raise
    return found


def inline_policy_names(aws: Aws, role_name: str) -> list[str]:
    return list(aws.pages("iam:ListRolePolicies", "PolicyNames", tokens=_MARKER, RoleName=role_name))


def attached_policy_arns(aws: Aws, role_name: str) -> list[str]:
    attached = aws.pages("iam:ListAttachedRolePolicies", "AttachedPolicies", tokens=_MARKER, RoleName=role_name)
    return [each["PolicyArn"] for each in attached]


def inline_policy(aws: Aws, role_name: str, name: str) -> Any:
    return aws.call("iam:GetRolePolicy", RoleName=role_name, PolicyName=name)["PolicyDocument"]


def managed_policy(aws: Aws, arn: str) -> Any:
    version = aws.call("iam:GetPolicy", PolicyArn=arn)["Policy"]["DefaultVersionId"]
    return aws.call("iam:GetPolicyVersion", PolicyArn=arn, VersionId=version)["PolicyVersion"]["Document"]
