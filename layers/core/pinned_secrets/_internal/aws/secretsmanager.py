"""Secrets Manager."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.clock import milliseconds
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Secret
from pinned_secrets._internal.model.value import Value

T = TypeVar("T")


@dataclass(frozen=True)
class Metadata:
    """All that can be told of a secret without reading it."""

    arn: str
    key: str
    rotates: bool
    deleted: bool
    tags: dict[str, str]
    stages: dict[str, str]
    """The version id of each stage."""


def describe(aws: Aws, secret: Secret) -> Metadata | None:
    reply = _if_found(lambda: clients.secretsmanager(aws, secret.home.region).describe_secret(SecretId=secret.id))
    if reply is None:
        return None
    versions = reply.get("VersionIdsToStages") or {}
    return Metadata(
        arn=reply["ARN"],
        key=reply.get("KmsKeyId") or "alias/aws/secretsmanager",
        rotates=bool(reply.get("RotationEnabled")),
        deleted=reply.get("DeletedDate") is not None,
        tags={tag["Key"]: tag.get("Value", "") for tag in reply.get("Tags") or ()},
        stages={stage: version for version, stages in versions.items() for stage in stages},
    )


def last_changed(aws: Aws, secret: Secret) -> int | None:
    """In milliseconds. `None` if that can't be told."""
    try:
        reply = clients.secretsmanager(aws, secret.home.region).describe_secret(SecretId=secret.id)
    except AwsError as error:
        if error.transient:
            raise
        return None
    return milliseconds(reply.get("LastChangedDate")) or None


def policy(aws: Aws, secret: Secret) -> Any:
    """The default resource policy, or `None` if it has none."""
    reply = _if_found(lambda: clients.secretsmanager(aws, secret.home.region).get_resource_policy(SecretId=secret.id))
    return json.loads(reply["ResourcePolicy"]) if reply and reply.get("ResourcePolicy") else None


def other_policies(aws: Aws, secret: Secret) -> list[Any]:
    """The resource policies beside the default one. These calls are newer than the type stubs."""
    region = secret.home.region
    try:
        listed = list(aws.pages("secretsmanager:ListResourcePolicies", "ResourcePolicies", region, SecretId=secret.id))
    except AwsError as error:
        if error.denied or error.transient:
            raise
        return []  # Where the call doesn't exist, a secret has one policy.
    replies = (
        aws.call("secretsmanager:GetResourcePolicy", region, SecretId=secret.id, PolicyName=each["PolicyName"])
        for each in listed
        if each["PolicyName"] != "default"
    )
    return [json.loads(reply["ResourcePolicy"]) for reply in replies]


def version_ids(aws: Aws, secret: Secret) -> set[str]:
    return set(version_times(aws, secret))


def version_times(aws: Aws, secret: Secret) -> dict[str, int]:
    """When each version was written, in milliseconds, by its id."""
    client = clients.secretsmanager(aws, secret.home.region)
    found = pages(client.list_secret_version_ids, SecretId=secret.id, IncludeDeprecated=True, MaxResults=100)
    return {
        each["VersionId"]: milliseconds(each.get("CreatedDate")) for page in found for each in page.get("Versions", ())
    }


def names(aws: Aws) -> Iterator[str]:
    listed = pages(clients.secretsmanager(aws, aws.region).list_secrets, MaxResults=100)
    return (each["Name"] for page in listed for each in page["SecretList"])


def read(aws: Aws, secret: Secret) -> Value | None:
    """The container agent's call."""
    client = clients.secretsmanager(aws, secret.home.region)
    selector = {key: value for key, value in (("VersionId", secret.version), ("VersionStage", secret.stage)) if value}
    reply = _if_found(lambda: client.get_secret_value(SecretId=secret.id, **selector))
    return Value(reply.get("SecretString"), reply["ARN"], reply["VersionId"]) if reply else None


def _if_found(call: Callable[[], T]) -> T | None:
    try:
        return call()
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return None
        raise
