"""The stack that a template would be deployed to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.stacks import DeployedStack, find_stack
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.model.revisions import Revision, is_revision_arn, short_name
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.unknown import STACK_NAME

SERVICE = "AWS::ECS::Service"
_NEW_STACK_UUID = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class TargetStack:
    """Its resources are by logical id."""

    id: str
    tags: Mapping[str, str] = field(default_factory=dict)
    deployed: DeployedStack | None = None
    """`None` if the deploy would create it."""
    physical_ids: Mapping[str, str] = field(default_factory=dict)
    revisions: Mapping[str, Revision] = field(default_factory=dict)
    """Each task definition's own, pinned or not."""
    running: Mapping[str, Revision] = field(default_factory=dict)
    """What each service runs."""

    @classmethod
    def new(cls, home: Location, name: str = STACK_NAME) -> "TargetStack":
        return cls(home.arn("cloudformation", f"stack/{name}/{_NEW_STACK_UUID}"))

    @property
    def name(self) -> str:
        return self.id.split("/")[1]

    @property
    def parameters(self) -> dict[str, str]:
        """As they were given, without the NoEcho ones."""
        if self.deployed is None:
            return {}
        details = self.deployed.details
        return {name: value for name, value in details.parameters.items() if details.values[name] is not None}

    def of_type(self, kind: str) -> list[str]:
        return [name for name, each in self.deployed.resources().items() if each.type == kind] if self.deployed else []

    def retains(self, logical_id: str) -> bool:
        """Whether the resource is certain to outlive its removal from the template."""
        if self.deployed is None:
            return False
        processed = self.deployed.processed()
        policy = section(processed.template, "Resources", logical_id).get("DeletionPolicy", "")
        return processed.text(policy).startswith("Retain")


def read_target(account: Inventory, name_or_id: str) -> TargetStack:
    stack = find_stack(account.aws, name_or_id)
    if stack is None:
        return TargetStack.new(account.home, name_or_id.split("/")[1] if "/" in name_or_id else name_or_id)
    ids = {name: each.physical_id for name, each in stack.resources().items()}
    own = {name: arn for name, arn in ids.items() if is_revision_arn(arn)}
    running = _running(account, {name: ids[name] for name, each in stack.resources().items() if each.type == SERVICE})
    found = {each.name: each for each in account.revisions([*own.values(), *running.values()])}

    def described(arns: Mapping[str, str]) -> dict[str, Revision]:
        return {name: found[short_name(arn)] for name, arn in arns.items() if short_name(arn) in found}

    return TargetStack(stack.id, stack.details.tags, stack, ids, described(own), described(running))


def _running(account: Inventory, services: Mapping[str, str]) -> dict[str, str]:
    """The revision of each service, ten to a call. An ARN of the old form names no cluster."""
    by_cluster: dict[tuple[str, ...], dict[str, str]] = {}
    for name, arn in services.items():
        by_cluster.setdefault(tuple(arn.split("/")[1:-1]), {})[arn.rpartition("/")[2]] = name
    return {
        names[found.name]: found.revision
        for named, names in by_cluster.items()
        for cluster in named or ecs.clusters(account.aws)
        for found in ecs.services(account.aws, cluster, [services[name] for name in names.values()])
        if found.revision
    }
