"""A region's stacks. A template or a list of resources costs a call, so each is fetched when it is first needed."""

import json
from collections.abc import Collection
from typing import Any

from pinned_secrets._internal.account.ownership import stack_uuid
from pinned_secrets._internal.account.processed import Processed
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.cloudformation import Resource, StackDetails
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.template.branches import section

_USER_TYPES = {
    UserKind.SERVICE: "AWS::ECS::Service",
    UserKind.RULE: "AWS::Events::Rule",
    UserKind.SCHEDULE: "AWS::Scheduler::Schedule",
    UserKind.PIPE: "AWS::Pipes::Pipe",
}
_UPDATABLE = ("CREATE", "UPDATE", "UPDATE_ROLLBACK", "IMPORT", "IMPORT_ROLLBACK")
"""The operations after which a stack takes an update, once they are complete."""


class DeployedStack:
    """One look at a stack."""

    def __init__(self, aws: Aws, details: StackDetails) -> None:
        self.details, self.id, self.name = details, details.id, details.name
        self._aws = aws
        self._processed: Processed | None = None
        self._resources: dict[str, Resource] | None = None

    @property
    def home(self) -> Location:
        return Location.of(self.id)

    @property
    def uuid(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def exists(self) -> bool:
        """A first change set makes an empty stack, and a deleted one can still be described by its id."""
        return self.details.status not in ("REVIEW_IN_PROGRESS", "DELETE_COMPLETE")

    @property
    def busy(self) -> bool:
        """Whether an operation of any kind is under way."""
        return self.exists and self.details.status.endswith("_IN_PROGRESS")

    @property
    def stuck(self) -> bool:
        """Whether its last operation failed, and has left it in need of repair."""
        return self.exists and not self.busy and self.details.status.removesuffix("_COMPLETE") not in _UPDATABLE

    @property
    def values(self) -> dict[str, str | None]:
        """What `Ref` gives for its parameters."""
        return {**self.details.values, "AWS::StackName": self.name, "AWS::StackId": self.id}

    def processed(self) -> Processed:
        if self._processed is None:
            self._processed = Processed(processed_template(self._aws, self.id), self.home, self.values)
        return self._processed

    def resources(self) -> dict[str, Resource]:
        if self._resources is None:
            self._resources = cloudformation.resources(self._aws, self.id)
        return self._resources

    def logical_id_of(self, user: User) -> str | None:
        """`None` if the user is no resource of this stack."""
        for name, resource in self.resources().items():
            if resource.type == _USER_TYPES.get(user.kind) and _names(resource.physical_id, user):
                return name
        return None


def all_stacks(aws: Aws) -> list[DeployedStack]:
    return [DeployedStack(aws, details) for details in cloudformation.stacks(aws)]


def find_stack(aws: Aws, name_or_id: str) -> DeployedStack | None:
    details = cloudformation.stack(aws, name_or_id)
    return stack if details and (stack := DeployedStack(aws, details)).exists else None


def stack_of(aws: Aws, owner: str) -> DeployedStack | None:
    """By an `Owner.path`. `None` if it has been deleted."""
    uuid = stack_uuid(owner)
    name = cloudformation.stack_names(aws, [uuid] if uuid else []).get(uuid)
    stack = find_stack(aws, name) if name else None
    return stack if stack and stack.uuid == uuid else None


def named(stacks: Collection[DeployedStack], names: Collection[str]) -> list[DeployedStack]:
    """By name, id or alias, with the stacks that are nested in them at any depth."""
    ids = {stack.id for stack in stacks if {stack.name, stack.id, stack.details.alias or stack.id}.intersection(names)}
    while nested := {each.id for each in stacks if ids & {each.details.parent_id, each.details.root_id}} - ids:
        ids |= nested
    return [stack for stack in stacks if stack.id in ids]


def processed_template(aws: Aws, stack: str, change_set_id: str = "") -> dict[str, Any]:
    """A stack's or a change set's, after its transforms. It is JSON, unless the template has no transform."""
    text = cloudformation.template_text(aws, "Processed", stack, change_set_id)
    try:
        return section(json.loads(text))
    except ValueError:
        from pinned_secrets._internal.template.yaml_text import parse_yaml

        return section(parse_yaml(text))


def _names(physical_id: str, user: User) -> bool:
    """A user's name starts with its cluster, bus or group. A physical id may leave that out."""
    place, _, name = user.name.rpartition("/")
    *places, last = physical_id.replace("|", "/").split("/")
    return last == name and (not places or places[-1] == place or places[-1].startswith("arn:"))
