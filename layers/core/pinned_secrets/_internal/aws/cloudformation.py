"""CloudFormation."""

from dataclasses import dataclass

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws


@dataclass(frozen=True)
class Stack:
    """A stack as it stands."""

    status: str
    tags: dict[str, str]
    outputs: dict[str, str]
    parameters: dict[str, str]
    id: str = ""


def stack(aws: Aws, name_or_id: str) -> Stack | None:
    try:
        (found,) = clients.cloudformation(aws).describe_stacks(StackName=name_or_id)["Stacks"]
    except AwsError as error:
        if error.code == "ValidationError":
            return None
        raise
    return Stack(
        status=found["StackStatus"],
        tags={tag["Key"]: tag["Value"] for tag in found.get("Tags", ())},
        outputs={output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", ())},
        parameters={each["ParameterKey"]: each.get("ParameterValue", "") for each in found.get("Parameters", ())},
        id=found.get("StackId", ""),
    )


def physical_id(aws: Aws, stack_id: str, logical_id: str) -> str | None:
    try:
        reply = clients.cloudformation(aws).describe_stack_resource(StackName=stack_id, LogicalResourceId=logical_id)
    except AwsError as error:
        if error.code == "ValidationError":
            return None
        raise
    return reply["StackResourceDetail"].get("PhysicalResourceId")
