"""CloudFormation's descriptions of stacks, served from memory to `status` and `refresh`."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pinned_secrets._internal.model.names import RESOURCE_TYPE


def page(call, key, items, size, token="NextToken"):
    start = int(call.parameters.get(token, 0))
    return {key: items[start : start + size], **({token: str(start + size)} if start + size < len(items) else {})}


@dataclass
class Described:
    """`resources` has the type and the physical id of each, by logical id."""

    id: str
    template: dict
    resources: dict
    more: dict = field(default_factory=dict)

    def description(self):
        name, created = self.id.split("/")[1], datetime(2020, 1, 1, tzinfo=UTC)
        return {
            "StackId": self.id,
            "StackName": name,
            "StackStatus": "UPDATE_COMPLETE",
            "CreationTime": created,
        } | self.more


def described(stack, written=None, **more):
    """A `tests.support.stack.Stack`. `written` are its properties with their intrinsic functions."""
    template = {"Resources": {stack.logical_id: {"Type": RESOURCE_TYPE, "Properties": written or stack.properties}}}
    return Described(stack.id, template, {stack.logical_id: (RESOURCE_TYPE, stack.revision)}, more)


class CloudFormation:
    """A hook for `account.before`. It answers only the command line."""

    def __init__(self, *stacks):
        self.stacks = {stack.id: stack for stack in stacks}

    def __call__(self, call):
        stack = self.stacks.get(call.parameters.get("StackName"))
        match call.action:
            case "cloudformation:DescribeStacks" if "StackName" not in call.parameters:
                local = [each.description() for each in self.stacks.values() if f":{call.region}:" in each.id]
                return page(call, "Stacks", local, 100)
            case "cloudformation:DescribeStacks" if not call.parameters["StackName"].startswith("arn:"):
                found = [each for each in self.stacks.values() if f"/{call.parameters['StackName']}/" in each.id]
                return {"Stacks": [found[0].description()]} if found else None
            case "cloudformation:DescribeStacks" if stack and call.caller == "refresh":
                return {"Stacks": [stack.description()]}
            case "cloudformation:GetTemplate":
                return {"TemplateBody": json.dumps(stack.template)}
            case "cloudformation:ListChangeSets":
                return {}
            case "cloudformation:ListStackResources":
                listed = [
                    {"LogicalResourceId": name, "ResourceType": kind, "PhysicalResourceId": physical_id}
                    for name, (kind, physical_id) in stack.resources.items()
                ]
                return page(call, "StackResourceSummaries", listed, 100)
        return None
