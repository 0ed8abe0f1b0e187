"""CloudFormation's change sets: making one, and executing or discarding it."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.cloudformation import parameter_values
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.phases import Phase

UNDER_REVIEW = "REVIEW_IN_PROGRESS"
"""The status of the empty stack that a first change set makes."""
_NO_CHANGES = ("didn't contain changes", "No updates are to be performed")


@dataclass(frozen=True)
class Change:
    """What a change set does to one resource."""

    action: str
    logical_id: str
    type: str
    replacement: str
    """True, False or Conditional. It is empty unless the action is Modify."""

    def __str__(self) -> str:
        note = {"True": ", replacing it", "Conditional": ", perhaps replacing it"}.get(self.replacement, "")
        return f"{self.action} {self.logical_id} ({self.type}){note}"


@dataclass(frozen=True)
class ChangeSet:
    """One that CloudFormation has finished working out."""

    id: str
    stack_id: str
    changes: tuple[Change, ...]
    """A change set that alters only outputs has none, and can still be executed."""
    failure: str
    """Why it can't be executed. It is empty if it can."""

    @property
    def changes_nothing(self) -> bool:
        return any(text in self.failure for text in _NO_CHANGES)


@dataclass(frozen=True)
class OperationEnd:
    """How a stack's operation ended."""

    status: str
    failure: str
    """The first reason that its events give, which is the cause of the others."""

    @property
    def succeeded(self) -> bool:
        return Phase.of(self.status) is Phase.SETTLED


@dataclass(frozen=True)
class Proposal:
    """All that a change set says."""

    parameters: Mapping[str, str | None]
    changes: tuple[Mapping[str, Any], ...]
    """Each `ResourceChange`, as the API gives it."""
    failure: str
    """Why it can't be executed. It is empty if it can."""


def parameters(*, given: Mapping[str, str], kept: Iterable[str]) -> list[dict[str, Any]]:
    """A request's Parameters. A name that is in both takes the given value."""
    return [
        *({"ParameterKey": name, "ParameterValue": value} for name, value in given.items()),
        *({"ParameterKey": name, "UsePreviousValue": True} for name in kept if name not in given),
    ]


def create(aws: Aws, stack: str, **request: Any) -> ChangeSet:
    """Waits until it is worked out. `request` has the other fields of CreateChangeSet."""
    name = f"pinned-secrets-{uuid.uuid4()}"
    made = clients.cloudformation(aws).create_change_set(
        StackName=stack, ChangeSetName=name, ClientToken=name, **request
    )
    for _ in aws.clock.attempts(aws.deadline):
        found = clients.cloudformation(aws).describe_change_set(ChangeSetName=made["Id"])
        if found["Status"] == "CREATE_COMPLETE":
            return ChangeSet(made["Id"], made["StackId"], changes(aws, made["Id"]), failure="")
        if found["Status"] not in ("CREATE_PENDING", "CREATE_IN_PROGRESS"):
            reason = found.get("StatusReason") or found["Status"]
            return ChangeSet(made["Id"], made["StackId"], (), _explained(aws, made["Id"], reason))
    raise OutOfTime("waiting for the change set")


def changes(aws: Aws, change_set_id: str) -> tuple[Change, ...]:
    listed = pages(clients.cloudformation(aws).describe_change_set, ChangeSetName=change_set_id)
    return tuple(
        Change(each["Action"], each["LogicalResourceId"], each["ResourceType"], each.get("Replacement", ""))
        for each in (change["ResourceChange"] for page in listed for change in page.get("Changes", ()))
    )


def proposal(aws: Aws, change_set_id: str) -> Proposal:
    first, *others = pages(clients.cloudformation(aws).describe_change_set, ChangeSetName=change_set_id)
    changes = tuple(each["ResourceChange"] for page in (first, *others) for each in page.get("Changes", ()))
    failure = "" if first["Status"] == "CREATE_COMPLETE" else first.get("StatusReason") or first["Status"]
    return Proposal(parameter_values(first.get("Parameters", ())), changes, failure)


def waiting(aws: Aws, stack: str) -> list[str]:
    """The names of those that could be executed. Executing any one deletes the others."""
    listed = aws.pages("cloudformation:ListChangeSets", "Summaries", StackName=stack)
    return [each["ChangeSetName"] for each in listed if each.get("ExecutionStatus") == "AVAILABLE"]


def execute(aws: Aws, change_set: ChangeSet) -> OperationEnd:
    """Waits until the stack has finished, with any rollback."""
    return _follow(aws, change_set.stack_id, partial(_start, aws, change_set.id))


def discard(aws: Aws, change_set: ChangeSet) -> None:
    clients.cloudformation(aws).delete_change_set(ChangeSetName=change_set.id)


def delete_stack(aws: Aws, stack_id: str) -> OperationEnd:
    return _follow(aws, stack_id, partial(clients.cloudformation(aws).delete_stack, StackName=stack_id))


def _start(aws: Aws, change_set_id: str) -> None:
    """After a lost reply the call is repeated, and is then refused because the first one took effect."""
    try:
        clients.cloudformation(aws).execute_change_set(ChangeSetName=change_set_id)
    except AwsError as error:
        if error.code != "InvalidChangeSetStatus":
            raise
        found = clients.cloudformation(aws).describe_change_set(ChangeSetName=change_set_id)
        if not found["ExecutionStatus"].startswith("EXECUTE_"):
            raise


def _explained(aws: Aws, change_set_id: str, reason: str) -> str:
    """For a failed validation, CloudFormation names only the check. What it found is in the change set's events."""
    if "EarlyValidation" not in reason:
        return reason
    try:
        listed = pages(clients.cloudformation(aws).describe_events, ChangeSetName=change_set_id)
        events = [event for page in listed for event in page["OperationEvents"]]
    except AwsError as error:
        return f"{reason} ({error})"
    return " ".join([reason, *filter(None, (event.get("ValidationStatusReason") for event in events))])


def _follow(aws: Aws, stack_id: str, start: Callable[[], object]) -> OperationEnd:
    """Goes by the stack's new events, since for a moment its status may still be that of the last operation."""
    earlier = {event["EventId"] for event in itertools.islice(_events(aws, stack_id), 1)}
    start()
    for _ in aws.clock.attempts(aws.deadline):
        new = list(itertools.takewhile(lambda event: event["EventId"] not in earlier, _events(aws, stack_id)))
        failure = ""
        for event in reversed(new):
            status, reason = event.get("ResourceStatus", ""), event.get("ResourceStatusReason")
            if reason and not failure and status.endswith(("_FAILED", "ROLLBACK_IN_PROGRESS")):
                failure = f"{event['LogicalResourceId']}: {reason}"
            of_the_stack = event.get("PhysicalResourceId") == stack_id
            if of_the_stack and status not in ("", UNDER_REVIEW) and not Phase.of(status).in_progress:
                return OperationEnd(status, failure)
    raise OutOfTime("waiting for the stack")


def _events(aws: Aws, stack_id: str) -> Iterator[Mapping[str, Any]]:
    """The newest first."""
    listed = pages(clients.cloudformation(aws).describe_stack_events, StackName=stack_id)
    return (event for page in listed for event in page["StackEvents"])
