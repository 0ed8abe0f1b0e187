"""EventBridge's rules, schedules and pipes. Each function gives names, with the task definitions that they start."""

import json
from collections.abc import Callable, Iterator

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws, in_parallel

Targets = Iterator[tuple[str, str]]

_FEW_RULES = 10


def rules(aws: Aws, clusters: Callable[[], list[str]]) -> Targets:
    """On every bus."""
    client = clients.events(aws)

    def on(bus: str) -> Targets:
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
        aws.budget.expect(len(names))
        for found in in_parallel(lambda name: _unless_deleted(started_by(bus, name)), sorted(names)):
            yield from found

    def started_by(bus: str, rule: str) -> Targets:
        for page in pages(client.list_targets_by_rule, Rule=rule, EventBusName=bus):
            for target in page["Targets"]:
                if "EcsParameters" in target:
                    yield f"{bus}/{rule}", target["EcsParameters"]["TaskDefinitionArn"]

    for page in pages(client.list_event_buses):
        for bus in page["EventBuses"]:
            yield from on(bus["Name"])


def schedules(aws: Aws) -> Targets:
    """In every group, whether their target is a cluster or the universal one for RunTask or StartTask."""
    client = clients.scheduler(aws)

    def started_by(group: str, name: str) -> Targets:
        target = client.get_schedule(GroupName=group, Name=name)["Target"]
        if target.get("EcsParameters"):
            yield f"{group}/{name}", target["EcsParameters"]["TaskDefinitionArn"]
        elif revision := _named_in_input(target.get("Input", "")):
            yield f"{group}/{name}", revision

    listed = [
        (each["GroupName"], each["Name"])
        for page in pages(client.list_schedules, MaxResults=100)
        for each in page["Schedules"]
        if ":ecs:" in each["Target"]["Arn"]
    ]
    aws.budget.expect(len(listed))
    for found in in_parallel(lambda each: _unless_deleted(started_by(*each)), listed):
        yield from found


def pipes(aws: Aws) -> Targets:
    client = clients.pipes(aws)

    def started_by(name: str) -> Targets:
        parameters = client.describe_pipe(Name=name).get("TargetParameters") or {}
        if "EcsTaskParameters" in parameters:
            yield name, parameters["EcsTaskParameters"]["TaskDefinitionArn"]

    listed = [
        each["Name"]
        for page in pages(client.list_pipes, Limit=100)
        for each in page["Pipes"]
        if ":ecs:" in each["Target"]
    ]
    aws.budget.expect(len(listed))
    for found in in_parallel(lambda name: _unless_deleted(started_by(name)), listed):
        yield from found


def _named_in_input(text: str) -> str:
    try:
        return str(json.loads(text)["TaskDefinition"])
    except (ValueError, TypeError, KeyError):
        return ""


def _unless_deleted(targets: Targets) -> list[tuple[str, str]]:
    """What was listed a moment ago may be gone."""
    try:
        return list(targets)
    except AwsError as error:
        if error.code.endswith("NotFoundException"):
            return []
        raise
