"""What a deployed stack is made of."""

from typing import Any, NamedTuple

from pinned_secrets.aws import _clients
from pinned_secrets.aws._clients import pages
from pinned_secrets.aws.session import Aws


class StackResource(NamedTuple):
    """A resource that exists."""

    type: str
    physical_id: str


def stack_resources(aws: Aws, stack_id: str) -> dict[str, StackResource]:
    """By logical id."""
    return {
        each["LogicalResourceId"]: StackResource(each["ResourceType"], each["PhysicalResourceId"])
        for page in pages(_clients.cloudformation(aws).list_stack_resources, StackName=stack_id)
        for each in page["StackResourceSummaries"]
        if each.get("PhysicalResourceId") and each.get("ResourceStatus") != "DELETE_COMPLETE"
    }


def processed_template(aws: Aws, stack_id: str) -> Any:
    """After its transforms. It is text, unless it is JSON."""
    return _clients.cloudformation(aws).get_template(StackName=stack_id, TemplateStage="Processed")["TemplateBody"]
