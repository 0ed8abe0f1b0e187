"""Reading the stack that a template would update."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.account.stacks import processed_template
from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.session import Aws, in_parallel
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.preflight.pull_rules import written_images
from pinned_secrets._internal.resources.task_definition.running_images import running_revision
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.unknown import StandIns
from pinned_secrets_tools._internal.check.values import Deployed, Values

SERVICE = "AWS::ECS::Service"


@dataclass(frozen=True)
class Live:
    """A stack as its last deploy left it."""

    deployed: Deployed
    status: str | None = None
    """`None` if the deploy would create it."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """Without the NoEcho ones."""
    types: Mapping[str, str] = field(default_factory=dict)
    """Each resource's, by its logical id."""
    template: dict[str, Any] = field(default_factory=dict)
    """As the macro returned it."""

    def values(self, stand_ins: StandIns) -> Values:
        scope = Scope(self.template, Location.of(self.deployed.id), self.parameters)
        return Values(self.template, scope, stand_ins, self.deployed)


def read_stack(aws: Aws, home: Location, name: str) -> Live:
    stack = cloudformation.stack(aws, name)
    if stack is None or stack.status in ("REVIEW_IN_PROGRESS", "DELETE_COMPLETE"):
        return Live(Deployed.new(home, name.split("/")[1] if "/" in name else name))
    resources = cloudformation.resources(aws, stack.id)
    services = [logical_id for logical_id, each in resources.items() if each.type == SERVICE]
    revisions = in_parallel(lambda service: running_revision(aws, stack.id, service), services)
    images: dict[str, Mapping[str, Any]] = {}
    live = Live(
        deployed=Deployed(
            id=stack.id,
            tags=stack.tags,
            physical_ids={logical_id: each.physical_id for logical_id, each in resources.items()},
            running={service: each for service, each in zip(services, revisions, strict=True) if each},
            written_images=images,
        ),
        status=stack.status,
        parameters={key: value for key, value in stack.parameters.items() if stack.values[key] is not None},
        types={logical_id: each.type for logical_id, each in resources.items()},
        template=processed_template(aws, stack.id),
    )
    before = live.values(StandIns())
    images |= {each: written_images(before.properties(each)) for each in before.of_type(RESOURCE_TYPE)}
    return live
