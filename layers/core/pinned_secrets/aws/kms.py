"""KMS. Metadata only: nothing here encrypts or decrypts."""

import json
from typing import Any

from pinned_secrets.aws.session import Aws
from pinned_secrets.reference import Location

_MARKER = ("Marker", "NextMarker")


def describe(aws: Aws, key: str, region: str) -> dict[str, Any]:
    found: dict[str, Any] = aws.call("kms:DescribeKey", region, KeyId=key)["KeyMetadata"]
    return found


def policy(aws: Aws, arn: str) -> Any:
    return json.loads(aws.call("kms:GetKeyPolicy", Location.of(arn).region, KeyId=arn, PolicyName="default")["Policy"])


def grants(aws: Aws, arn: str) -> list[dict[str, Any]]:
    return _list(aws, "ListGrants", "Grants", arn)


def aliases(aws: Aws, arn: str) -> tuple[str, ...]:
    return tuple(alias["AliasName"] for alias in _list(aws, "ListAliases", "Aliases", arn))


def tags(aws: Aws, arn: str) -> dict[str, str]:
    return {tag["TagKey"]: tag["TagValue"] for tag in _list(aws, "ListResourceTags", "Tags", arn)}


def _list(aws: Aws, operation: str, key: str, arn: str) -> list[dict[str, Any]]:
    return list(aws.pages(f"kms:{operation}", key, Location.of(arn).region, _MARKER, KeyId=arn))
