"""KMS: the metadata of keys, and the ciphertext of declared secrets."""

import json
from typing import TYPE_CHECKING, Any

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Location

if TYPE_CHECKING:
    from types_boto3_kms import KMSClient


def describe(aws: Aws, key: str, region: str) -> dict[str, Any]:
    return dict(clients.kms(aws, region).describe_key(KeyId=key)["KeyMetadata"])


def policy(aws: Aws, arn: str) -> Any:
    return json.loads(_client(aws, arn).get_key_policy(KeyId=arn, PolicyName="default")["Policy"])


def grants(aws: Aws, arn: str) -> list[dict[str, Any]]:
    return [dict(each) for page in pages(_client(aws, arn).list_grants, KeyId=arn) for each in page["Grants"]]


def aliases(aws: Aws, arn: str) -> tuple[str, ...]:
    return tuple(alias_times(aws, arn))


def alias_times(aws: Aws, arn: str) -> dict[str, float]:
    """When each of the key's aliases was last pointed at it, in seconds since the epoch."""
    found = (each for page in pages(_client(aws, arn).list_aliases, KeyId=arn) for each in page["Aliases"])
    return {
        each["AliasName"]: each["LastUpdatedDate"].timestamp() if "LastUpdatedDate" in each else 0 for each in found
    }


def tags(aws: Aws, arn: str) -> dict[str, str]:
    found = pages(_client(aws, arn).list_resource_tags, KeyId=arn)
    return {tag["TagKey"]: tag["TagValue"] for page in found for tag in page.get("Tags", ())}


def encrypt(aws: Aws, key_arn: str, value: bytes, context: dict[str, str]) -> bytes:
    return clients.kms(aws).encrypt(KeyId=key_arn, Plaintext=value, EncryptionContext=context)["CiphertextBlob"]


def decrypt(aws: Aws, blob: bytes, context: dict[str, str]) -> bytes:
    """Names no key, so that ciphertext still opens under the key that an earlier installation left behind."""
    return clients.kms(aws).decrypt(CiphertextBlob=blob, EncryptionContext=context)["Plaintext"]


def _client(aws: Aws, arn: str) -> "KMSClient":
    return clients.kms(aws, Location.of(arn).region)
