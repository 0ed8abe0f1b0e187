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


def may_invoke(aws: Aws, name: str) -> bool:
    """Lambda checks the caller's right, and runs nothing."""
    try:
        aws.call("lambda:Invoke", FunctionName=name, InvocationType="DryRun")
    except AwsError as error:
        if error.denied:
            return False
        raise
    return True
