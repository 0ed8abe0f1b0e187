"""The reads with which `install` and `doctor` see the provider and the account around it."""

from typing import Any

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws


def live_stack_ids(aws: Aws) -> list[str]:
    found = (each for page in pages(clients.cloudformation(aws).list_stacks) for each in page["StackSummaries"])
    return [each["StackId"] for each in found if each["StackStatus"] != "DELETE_COMPLETE"]


def function(aws: Aws, name: str) -> dict[str, Any] | None:
    """Its Configuration, Concurrency and Tags. `None` if it doesn't exist."""
    try:
        return dict(aws.call("lambda:GetFunction", FunctionName=name))
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return None
        raise


def parameters(aws: Aws) -> list[dict[str, Any]]:
    """The metadata of every parameter in the region."""
    found = pages(clients.ssm(aws).describe_parameters, MaxResults=50)
    return [dict(each) for page in found for each in page["Parameters"]]


def trust_policies(aws: Aws) -> dict[str, Any]:
    """Every role's, by its ARN."""
    found = pages(clients.iam(aws).list_roles, MaxItems=1000)
    return {each["Arn"]: each.get("AssumeRolePolicyDocument") or {} for page in found for each in page["Roles"]}
