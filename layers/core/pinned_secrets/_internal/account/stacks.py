"""A region's stacks. A template or a list of resources costs a call, so each is fetched when it is first needed."""

from collections.abc import Collection

from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.cloudformation import Resource, StackDetails
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.fleet.processed import Processed
from pinned_secrets_tools._internal.fleet.stack_template import processed_template

_USER_TYPES = {
    UserKind.SERVICE: "AWS::ECS::Service",
    UserKind.RULE: "AWS::Events::Rule",
    UserKind.SCHEDULE: "AWS::Scheduler::Schedule",
    UserKind.PIPE: "AWS::Pipes::Pipe",
}


class Stack:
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


def all_stacks(aws: Aws) -> list[Stack]:
    return [Stack(aws, details) for details in cloudformation.stacks(aws)]


def named(stacks: Collection[Stack], names: Collection[str]) -> list[Stack]:
    """By name or id, with the stacks that are nested in a root among them."""
    ids = {stack.id for stack in stacks if stack.name in names or stack.id in names}
    return [stack for stack in stacks if stack.id in ids or stack.details.root_id in ids]


def _names(physical_id: str, user: User) -> bool:
    """A user's name starts with its cluster, bus or group. A physical id may leave that out."""
    place, _, name = user.name.rpartition("/")
    *places, last = physical_id.replace("|", "/").split("/")
    return last == name and (not places or places[-1] == place or places[-1].startswith("arn:"))
