"""CloudFormation's stacks. In what it gives back, each non-ASCII character comes as `?`."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.clock import milliseconds
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.phases import Phase, StackEvent

_HIDDEN = "****"
"""What stands for a NoEcho parameter's value."""


@dataclass(frozen=True)
class StackDetails:
    """What DescribeStacks says of a stack."""

    status: str
    tags: dict[str, str]
    outputs: dict[str, str]
    parameters: dict[str, str]
    """As they were given."""
    id: str = ""
    name: str = ""
    root_id: str = ""
    """Its own id, unless it is nested."""
    updated: int = 0
    """When its last operation began, in milliseconds."""
    values: Mapping[str, str | None] = field(default_factory=dict)
    """What `Ref` gives for each parameter. `None` if it is NoEcho."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Its topics and rollback triggers, as a request takes them."""
    alias: str = ""
    parent_id: str = ""
    role: str = ""
    """Its service role. Without one, CloudFormation acts as the caller."""
    last_update: int = 0
    """When its last update or its deletion began. 0 if it has had neither."""


@dataclass(frozen=True)
class Resource:
    """One resource of a stack."""

    type: str
    physical_id: str
    updated: int


def stack(aws: Aws, name_or_id: str) -> StackDetails | None:
    try:
        (found,) = clients.cloudformation(aws).describe_stacks(StackName=name_or_id)["Stacks"]
    except AwsError as error:
        if error.code == "ValidationError":
            return None
        raise
    return _details(found)


def stacks(aws: Aws) -> list[StackDetails]:
    return [_details(each) for page in pages(clients.cloudformation(aws).describe_stacks) for each in page["Stacks"]]


def live_stack_ids(aws: Aws) -> list[str]:
    found = (each for page in pages(clients.cloudformation(aws).list_stacks) for each in page["StackSummaries"])
    return [each["StackId"] for each in found if each["StackStatus"] != "DELETE_COMPLETE"]


def ids_of(aws: Aws, name: str) -> list[str]:
    """Of each stack that has that name, or had it in the last 90 days."""
    found = (each for page in pages(clients.cloudformation(aws).list_stacks) for each in page["StackSummaries"])
    return [each["StackId"] for each in found if each["StackName"] == name]


def ever_made(aws: Aws, stack_id: str) -> dict[str, str]:
    """By physical id, the logical id of each resource in the stack's events. Those that it retained are among them."""
    events = aws.pages("cloudformation:DescribeStackEvents", "StackEvents", StackName=stack_id)
    return {each["PhysicalResourceId"]: each["LogicalResourceId"] for each in events if each.get("PhysicalResourceId")}


def stack_names(aws: Aws, uuids: Collection[str]) -> dict[str, str]:
    """By the last part of a stack's id. CloudFormation lists a deleted stack for 90 days."""
    names: dict[str, str] = {}
    for page in pages(clients.cloudformation(aws).list_stacks) if uuids else ():
        listed = {each["StackId"].rpartition("/")[2]: each["StackName"] for each in page["StackSummaries"]}
        names |= {uuid: name for uuid, name in listed.items() if uuid in uuids}
        if len(names) == len(uuids):
            break
    return names


def physical_id(aws: Aws, stack_id: str, logical_id: str) -> str | None:
    try:
        reply = clients.cloudformation(aws).describe_stack_resource(StackName=stack_id, LogicalResourceId=logical_id)
    except AwsError as error:
        if error.code == "ValidationError":
            return None
        raise
    return reply["StackResourceDetail"].get("PhysicalResourceId")


def resources(aws: Aws, stack_id: str) -> dict[str, Resource]:
    """Those that exist, by logical id."""
    return {
        each["LogicalResourceId"]: Resource(
            each["ResourceType"], each["PhysicalResourceId"], milliseconds(each.get("LastUpdatedTimestamp"))
        )
        for page in pages(clients.cloudformation(aws).list_stack_resources, StackName=stack_id)
        for each in page["StackResourceSummaries"]
        if each.get("PhysicalResourceId") and each.get("ResourceStatus") != "DELETE_COMPLETE"
    }


def template_text(aws: Aws, stage: Literal["Original", "Processed"], stack_id: str, change_set_id: str = "") -> str:
    """As it was sent. botocore would parse JSON, and so turn a version such as 5.10 into 5.1."""
    events = aws.client("cloudformation").meta.events
    events.register_first("after-call.cloudformation.GetTemplate", _keep_text, unique_id="pinned-secrets-text")
    change_set: dict[str, Any] = {"ChangeSetName": change_set_id} if change_set_id else {}
    reply = aws.call("cloudformation:GetTemplate", StackName=stack_id, TemplateStage=stage, **change_set)
    body = reply.get("TemplateText", reply["TemplateBody"])
    return body if isinstance(body, str) else json.dumps(body)


def latest_events(aws: Aws, stack_id: str) -> list[StackEvent]:
    """One page, newest first."""
    return [
        StackEvent(
            "" if each.get("PhysicalResourceId") == stack_id else each.get("LogicalResourceId", ""),
            each.get("PhysicalResourceId", ""),
            each["ResourceStatus"],
            milliseconds(each.get("Timestamp")),
        )
        for each in clients.cloudformation(aws).describe_stack_events(StackName=stack_id).get("StackEvents", ())
        if each.get("ResourceStatus")
    ]


def last_deployed(aws: Aws, stack_id: str) -> int:
    """When the stack's last successful create or update began."""
    succeeded = False
    for event in aws.pages("cloudformation:DescribeStackEvents", "StackEvents", StackName=stack_id):
        if event.get("PhysicalResourceId") == stack_id:
            phase = Phase.of(event["ResourceStatus"])
            if succeeded and phase.deploying:
                return milliseconds(event["Timestamp"])
            succeeded |= phase is Phase.SETTLED and not event["ResourceStatus"].startswith("IMPORT")
    return 0


def parameter_values(listed: Iterable[Mapping[str, Any]]) -> dict[str, str | None]:
    """What `Ref` gives for each parameter of a stack or a change set. `None` if it is NoEcho."""
    values = {each["ParameterKey"]: each.get("ResolvedValue", each.get("ParameterValue", "")) for each in listed}
    return {name: None if value == _HIDDEN else value for name, value in values.items()}


def _details(found: Mapping[str, Any]) -> StackDetails:
    return StackDetails(
        status=found["StackStatus"],
        tags={tag["Key"]: tag["Value"] for tag in found.get("Tags", ())},
        outputs={output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", ())},
        parameters={each["ParameterKey"]: each.get("ParameterValue", "") for each in found.get("Parameters", ())},
        id=found.get("StackId", ""),
        name=found.get("StackName", ""),
        root_id=found.get("RootId") or found.get("StackId", ""),
        updated=milliseconds(found.get("LastUpdatedTime") or found.get("CreationTime")),
        values=parameter_values(found.get("Parameters", ())),
        options={key: found[key] for key in ("NotificationARNs", "RollbackConfiguration") if found.get(key)},
        alias=found.get("AliasName", ""),
        parent_id=found.get("ParentId", ""),
        role=found.get("RoleARN", ""),
        last_update=milliseconds(found.get("DeletionTime") or found.get("LastUpdatedTime")),
    )


def _keep_text(parsed: dict[str, Any], **_: Any) -> None:
    if "TemplateBody" in parsed:
        parsed["TemplateText"] = parsed["TemplateBody"]
