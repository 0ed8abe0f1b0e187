"""CloudFormation, for what one stack reads of another."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.aws.clock import milliseconds
from pinned_secrets._internal.aws.cloudformation import Resource
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws


@dataclass(frozen=True)
class Output:
    """One output of a stack."""

    value: str
    export: str
    settled: int | None
    """When its stack's last operation began, in milliseconds. `None` while that is in progress."""


def exports(aws: Aws) -> dict[str, str]:
    return {each["Name"]: each["Value"] for each in aws.pages("cloudformation:ListExports", "Exports")}


def outputs(aws: Aws, stack: str, region: str) -> dict[str, str]:
    return {name: each.value for name, each in published(aws, stack, region).items()}


def published(aws: Aws, stack: str, region: str | None = None) -> dict[str, Output]:
    """A stack that doesn't exist has none."""
    for found in _unless_missing(aws, "cloudformation:DescribeStacks", "Stacks", region, StackName=stack):
        began = milliseconds(found.get("LastUpdatedTime") or found.get("CreationTime"))
        settled = None if found["StackStatus"].endswith("_IN_PROGRESS") else began
        return {
            each["OutputKey"]: Output(each["OutputValue"], each.get("ExportName", ""), settled)
            for each in found.get("Outputs", ())
        }
    return {}


def importers(aws: Aws, export: str) -> list[str]:
    return _unless_missing(aws, "cloudformation:ListImports", "Imports", None, ExportName=export)


def given_properties(aws: Aws, stack_id: str, wanted: Mapping[str, Resource]) -> dict[str, Any]:
    """By logical id, the resolved properties in each one's last event. Any that were cut short are left out."""
    left, found = dict(wanted), {}
    for event in aws.pages("cloudformation:DescribeStackEvents", "StackEvents", StackName=stack_id):
        name, made = event["LogicalResourceId"], event.get("ResourceStatus") in ("CREATE_COMPLETE", "UPDATE_COMPLETE")
        if made and name in left and left[name].physical_id == event.get("PhysicalResourceId"):
            del left[name]
            with contextlib.suppress(ValueError):
                found[name] = json.loads(event.get("ResourceProperties", ""))
        if not left:
            break
    return found


def _unless_missing(aws: Aws, action: str, key: str, region: str | None, **request: Any) -> list[Any]:
    """CloudFormation says "none" with an error."""
    try:
        return list(aws.pages(action, key, region, **request))
    except AwsError as error:
        if error.code == "ValidationError":
            return []
        raise
