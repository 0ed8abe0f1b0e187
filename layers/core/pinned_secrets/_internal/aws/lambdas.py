"""Lambda."""

from typing import Any

from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws


def function(aws: Aws, name: str) -> dict[str, Any] | None:
    """Its Configuration, Concurrency and Tags. `None` if it doesn't exist."""
    try:
        return dict(aws.call("lambda:GetFunction", FunctionName=name))
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return None
        raise
