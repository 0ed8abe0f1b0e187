"""Parameter Store, for declared secrets. Every call is by name: `DescribeParameters` lags, and scans the region."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from pinned_secrets._internal.aws import clients, ssm
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws

if TYPE_CHECKING:
    from types_boto3_ssm.type_defs import TagTypeDef

_MISSING = ("InvalidResourceId", "ParameterNotFound")


def create(aws: Aws, name: str, text: str, *, key_id: str, description: str, tags: Mapping[str, str]) -> bool:
    """Creates the parameter and its tags in one step. Returns false if the name is taken."""
    try:
        clients.ssm(aws).put_parameter(
            Name=name,
            Value=text,
            Type="SecureString",
            KeyId=key_id,
            Description=description,
            Tags=_listed(tags),
            Overwrite=False,
        )
    except AwsError as error:
        if error.code != "ParameterAlreadyExists":
            raise
        return False
    return True


def overwrite(aws: Aws, name: str, text: str, *, key_id: str, description: str) -> str:
    """Returns the new version. After a lost reply the text is written again, so two versions may hold it."""
    reply = clients.ssm(aws).put_parameter(
        Name=name, Value=text, Type="SecureString", KeyId=key_id, Description=description, Overwrite=True
    )
    return str(reply["Version"])


def tags(aws: Aws, name: str) -> dict[str, str] | None:
    """`None` if the parameter doesn't exist."""
    try:
        return ssm.tags(aws, name, aws.region)
    except AwsError as error:
        if error.code not in _MISSING:
            raise
        return None


def tag(aws: Aws, name: str, tags: Mapping[str, str]) -> None:
    if tags:
        clients.ssm(aws).add_tags_to_resource(ResourceType="Parameter", ResourceId=name, Tags=_listed(tags))


def untag(aws: Aws, name: str, keys: Collection[str]) -> None:
    if keys:
        clients.ssm(aws).remove_tags_from_resource(ResourceType="Parameter", ResourceId=name, TagKeys=sorted(keys))


def _listed(tags: Mapping[str, str]) -> list["TagTypeDef"]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]
