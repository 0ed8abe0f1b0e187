"""EventBridge's rules, schedules and pipes, and the task definitions that they start."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws, in_parallel

_FEW_RULES = 10
_CALLS_ON_A_DEFINITION = ("runtask", "starttask", "createservice", "updateservice", "createtaskset")
_NO_SUCH_HOST = ("EndpointConnectionError", "ProxyConnectionError")
_ABOUT_A_KEY = re.compile(r"kms:|KMS|^Kms")


@dataclass(frozen=True)
class Starter:
    """A rule, a schedule or a pipe."""

    name: str
    changed: datetime | None = None
    definitions: tuple[str, ...] = ()
    needs_key: bool = False
    """Whether it is under a customer key that the caller can't use. Its definitions are then unknown."""


def rules(aws: Aws, clusters: Callable[[], list[str]]) -> Iterator[Starter]:
    """On every bus."""
    client = clients.events(aws)

    def on(bus: str) -> list[Starter]:
        first = client.list_rules(EventBusName=bus, Limit=100)
        names = {rule["Name"] for rule in first["Rules"]}
        if len(names) > _FEW_RULES or first.get("NextToken"):  # It takes fewer calls to ask for each cluster's.
            by_target = client.list_rule_names_by_target
            names = {
                name
                for cluster in clusters()
                for page in pages(by_target, TargetArn=cluster, EventBusName=bus)
                for name in page["RuleNames"]
            }
        return [Starter(f"{bus}/{name}") for name in sorted(names)]

    def started_by(name: str) -> Iterator[str]:
        bus, _, rule = name.rpartition("/")
        for page in pages(client.list_targets_by_rule, Rule=rule, EventBusName=bus):
            for target in page["Targets"]:
                if "EcsParameters" in target:
                    yield target["EcsParameters"]["TaskDefinitionArn"]

    for page in pages(client.list_event_buses):
        for bus in page["EventBuses"]:
            yield from _read_all(aws, on(bus["Name"]), started_by)


def rule(aws: Aws, name: str) -> dict[str, Any] | None:
    """On the default bus. `None` if it doesn't exist."""
    try:
        return dict(clients.events(aws).describe_rule(Name=name))
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return None
        raise


def target_arns(aws: Aws, rule_name: str) -> list[str]:
    listed = pages(clients.events(aws).list_targets_by_rule, Rule=rule_name)
    return [target["Arn"] for page in listed for target in page["Targets"]]


def rules_that_may_invoke(aws: Aws, function: str) -> set[str]:
    """The ARNs that the function's policy names, as AddPermission writes them."""
    try:
        statements = json.loads(aws.call("lambda:GetPolicy", FunctionName=function)["Policy"])["Statement"]
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return set()
        raise
    return {each.get("Condition", {}).get("ArnLike", {}).get("AWS:SourceArn") for each in statements} - {None}


def schedules(aws: Aws) -> list[Starter]:
    """In every group, whether their target is a cluster or the universal one for a call such as RunTask."""
    if _region_lacks(aws, "scheduler:ListSchedules"):
        return []
    client = clients.scheduler(aws)

    def started_by(path: str) -> Iterator[str]:
        group, _, name = path.partition("/")
        target = client.get_schedule(GroupName=group, Name=name)["Target"]
        if target.get("EcsParameters"):
            yield target["EcsParameters"]["TaskDefinitionArn"]
        elif revision := named_in_input(target.get("Input", "")):
            yield revision

    listed = [
        Starter(f"{each['GroupName']}/{each['Name']}", each.get("LastModificationDate"))
        for page in pages(client.list_schedules, MaxResults=100)
        for each in page["Schedules"]
        if _takes_a_definition(each["Target"]["Arn"], aws.region)
    ]
    return _read_all(aws, listed, started_by)


def pipes(aws: Aws) -> list[Starter]:
    if _region_lacks(aws, "pipes:ListPipes"):
        return []
    client = clients.pipes(aws)

    def started_by(name: str) -> Iterator[str]:
        parameters = client.describe_pipe(Name=name).get("TargetParameters") or {}
        if "EcsTaskParameters" in parameters:
            yield parameters["EcsTaskParameters"]["TaskDefinitionArn"]

    listed = [
        Starter(each["Name"], each.get("LastModifiedTime"))
        for page in pages(client.list_pipes, Limit=100)
        for each in page["Pipes"]
        if _takes_a_definition(each["Target"], aws.region)
    ]
    return _read_all(aws, listed, started_by)


def rule_request(aws: Aws, name: str) -> dict[str, Any]:
    """The PutTargets that would leave the rule as it is."""
    bus, _, rule = name.rpartition("/")
    listed = pages(clients.events(aws).list_targets_by_rule, Rule=rule, EventBusName=bus)
    return {"Rule": rule, "EventBusName": bus, "Targets": [each for page in listed for each in page["Targets"]]}


def schedule_request(aws: Aws, path: str) -> dict[str, Any]:
    """The same for UpdateSchedule, which resets whatever it isn't given."""
    group, _, name = path.partition("/")
    found = clients.scheduler(aws).get_schedule(GroupName=group, Name=name)
    taken = aws.client("scheduler").meta.service_model.operation_model("UpdateSchedule").input_shape.members
    return {key: value for key, value in found.items() if key in taken and value is not None}


def pipe_request(aws: Aws, name: str) -> dict[str, Any]:
    """The same for UpdatePipe, which replaces only the fields that it is given."""
    found = clients.pipes(aws).describe_pipe(Name=name)
    return {
        key: value for key, value in found.items() if key in ("Name", "RoleArn", "KmsKeyIdentifier", "TargetParameters")
    }


def _region_lacks(aws: Aws, listing: str) -> bool:
    """botocore's list of regions may be out of date, so a service is absent only if its host is too."""
    if aws.is_known_to_offer(listing.partition(":")[0]):
        return False
    for _ in aws.patiently(1):
        try:
            aws.call(listing, repeatable=False)
        except AwsError as error:
            if error.code in _NO_SUCH_HOST:
                continue
        return False
    return True


def _takes_a_definition(target: str, region: str) -> bool:
    return f":ecs:{region}:" in target or target.lower().partition(":aws-sdk:ecs:")[2] in _CALLS_ON_A_DEFINITION


def named_in_input(text: str) -> str:
    try:
        return str(json.loads(text)["TaskDefinition"])
    except (ValueError, TypeError, KeyError):
        return ""


def _read_all(aws: Aws, listed: Sequence[Starter], started_by: Callable[[str], Iterable[str]]) -> list[Starter]:
    def read(starter: Starter) -> Starter:
        try:
            return replace(starter, definitions=tuple(started_by(starter.name)))
        except AwsError as error:
            if _ABOUT_A_KEY.search(f"{error.code} {error.detail}"):
                return replace(starter, needs_key=True)
            if error.code.endswith("NotFoundException"):  # What was listed a moment ago may be gone.
                return starter
            raise

    aws.budget.expect(len(listed))
    return in_parallel(read, listed)
