"""The versions of a Lambda layer, by ARN."""

from typing import Any

from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws


def exists(aws: Aws, arn: str) -> bool:
    try:
        aws.call("lambda:GetLayerVersion", **_request(arn))
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return False
        raise
    return True


def delete(aws: Aws, arn: str) -> None:
    aws.call("lambda:DeleteLayerVersion", **_request(arn))


def _request(arn: str) -> dict[str, Any]:
    *_, name, number = arn.split(":")
    return {"LayerName": name, "VersionNumber": int(number)}
