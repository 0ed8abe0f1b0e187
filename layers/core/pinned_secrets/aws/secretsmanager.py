"""Secrets Manager."""

import json
from dataclasses import dataclass
from typing import Any

from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws
from pinned_secrets.reference import Secret
from pinned_secrets.value import Value

_NOT_FOUND = "ResourceNotFoundException"


@dataclass(frozen=True)
class Metadata:
    arn: str
    key: str
    rotates: bool
    deleted: bool
    tags: dict[str, str]
    stages: dict[str, str]
    """The version id of each stage."""


def describe(aws: Aws, secret: Secret) -> Metadata | None:
    reply = _call(aws, "DescribeSecret", secret)
    if reply is None:
        return None
    return Metadata(
        reply["ARN"],
        reply.get("KmsKeyId") or "alias/aws/secretsmanager",
        bool(reply.get("RotationEnabled")),
        reply.get("DeletedDate") is not None,
        {tag["Key"]: tag.get("Value", "") for tag in reply.get("Tags") or ()},
        {stage: version for version, stages in (reply.get("VersionIdsToStages") or {}).items() for stage in stages},
    )


def policy(aws: Aws, secret: Secret) -> Any:
    """`None` if it has none."""
    text = (_call(aws, "GetResourcePolicy", secret) or {}).get("ResourcePolicy")
    return json.loads(text) if text else None


def version_ids(aws: Aws, secret: Secret) -> set[str]:
    action, region = "secretsmanager:ListSecretVersionIds", secret.home.region
    versions = aws.pages(action, "Versions", region, SecretId=secret.id, IncludeDeprecated=True, MaxResults=100)
    return {version["VersionId"] for version in versions}


def read(aws: Aws, secret: Secret) -> Value | None:
    """The container agent's call."""
    selector = {key: value for key, value in (("VersionId", secret.version), ("VersionStage", secret.stage)) if value}
    reply = _call(aws, "GetSecretValue", secret, **selector)
    return reply and Value(reply.get("SecretString"), reply["ARN"], reply["VersionId"])


def _call(aws: Aws, operation: str, secret: Secret, **parameters: Any) -> Any:
    try:
        return aws.call(f"secretsmanager:{operation}", secret.home.region, SecretId=secret.id, **parameters)
    except AwsError as error:
        if error.code == _NOT_FOUND:
            return None
        raise
