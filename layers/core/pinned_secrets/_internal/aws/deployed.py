"""What CloudFormation holds of a deployed stack, and of a change set on it. Each non-ASCII character comes as `?`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.phases import Phase

HIDDEN = "****"
"""What stands for a NoEcho parameter's value."""


@dataclass(frozen=True)
class StackDetails:
    """A stack as it stands."""

    id: str
    name: str
    status: str
    root_id: str
    """Its own id, unless it is nested."""
    updated: int
    """When its last operation began, in milliseconds."""
    parameters: Mapping[str, str | None]
    """What `Ref` gives for each. `None` if it is NoEcho."""
    tags: Mapping[str, str]
    options: Mapping[str, Any]
    """Its topics and rollback triggers, as a request takes them."""


@dataclass(frozen=True)
class Resource:
    """One resource of a stack."""

    type: str
    physical_id: str
    updated: int


@dataclass(frozen=True)
class Proposal:
    """All that a change set says."""

    parameters: Mapping[str, str | None]
    changes: tuple[Mapping[str, Any], ...]
    """Each `ResourceChange`, as the API gives it."""
    failure: str
    """Why it can't be executed. It is empty if it can."""


def stacks(aws: Aws) -> list[StackDetails]:
    return [_details(each) for page in pages(clients.cloudformation(aws).describe_stacks) for each in page["Stacks"]]


def resources(aws: Aws, stack_id: str) -> dict[str, Resource]:
    """Those that exist, by logical id."""
    return {
        each["LogicalResourceId"]: Resource(
            each["ResourceType"], each["PhysicalResourceId"], _milliseconds(each.get("LastUpdatedTimestamp"))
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


def last_deployed(aws: Aws, stack_id: str) -> int:
    """When the stack's last successful create or update began."""
    succeeded = False
    for event in aws.pages("cloudformation:DescribeStackEvents", "StackEvents", StackName=stack_id):
        if event.get("PhysicalResourceId") == stack_id:
            phase = Phase.of(event["ResourceStatus"])
            if succeeded and phase.deploying:
                return _milliseconds(event["Timestamp"])
            succeeded |= phase is Phase.SETTLED and not event["ResourceStatus"].startswith("IMPORT")
    return 0


def waiting_change_sets(aws: Aws, stack: str) -> list[str]:
    """The names of those that could be executed. Executing any one deletes the others."""
    listed = aws.pages("cloudformation:ListChangeSets", "Summaries", StackName=stack)
    return [each["ChangeSetName"] for each in listed if each.get("ExecutionStatus") == "AVAILABLE"]


def proposal(aws: Aws, change_set_id: str) -> Proposal:
    first, *others = pages(clients.cloudformation(aws).describe_change_set, ChangeSetName=change_set_id)
    changes = tuple(each["ResourceChange"] for page in (first, *others) for each in page.get("Changes", ()))
    failure = "" if first["Status"] == "CREATE_COMPLETE" else first.get("StatusReason") or first["Status"]
    return Proposal(_parameters(first.get("Parameters", ())), changes, failure)


def desired_count(aws: Aws, cluster: str, service: str) -> int | None:
    found = clients.ecs(aws).describe_services(cluster=cluster, services=[service])["services"]
    return found[0].get("desiredCount") if found else None


def secret_changed(aws: Aws, secret_id: str, region: str) -> int | None:
    """When a secret that a template refers to was last changed. `None` if that can't be told."""
    try:
        reply = clients.secretsmanager(aws, region).describe_secret(SecretId=secret_id)
    except AwsError as error:
        if error.transient:
            raise
        return None
    return _milliseconds(reply.get("LastChangedDate")) or None


def _details(found: Mapping[str, Any]) -> StackDetails:
    return StackDetails(
        id=found["StackId"],
        name=found["StackName"],
        status=found["StackStatus"],
        root_id=found.get("RootId") or found["StackId"],
        updated=_milliseconds(found.get("LastUpdatedTime") or found.get("CreationTime")),
        parameters=_parameters(found.get("Parameters", ())),
        tags={tag["Key"]: tag["Value"] for tag in found.get("Tags", ())},
        options={key: found[key] for key in ("NotificationARNs", "RollbackConfiguration") if found.get(key)},
    )


def _parameters(listed: Iterable[Mapping[str, Any]]) -> dict[str, str | None]:
    values = {each["ParameterKey"]: each.get("ResolvedValue", each.get("ParameterValue", "")) for each in listed}
    return {name: None if value == HIDDEN else value for name, value in values.items()}


def _keep_text(parsed: dict[str, Any], **_: Any) -> None:
    if "TemplateBody" in parsed:
        parsed["TemplateText"] = parsed["TemplateBody"]


def _milliseconds(moment: datetime | None) -> int:
    return round(moment.timestamp() * 1000) if moment else 0
