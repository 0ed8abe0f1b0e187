"""What pipelines, rollbacks and scaling have done outside a stack, and an update of it would undo."""

from collections.abc import Iterator

from pinned_secrets._internal.account.drift import Relation
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import pins_in
from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.account.survey import Definition
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.images import shown
from pinned_secrets._internal.model.names import CUSTOM_TYPE, RESOURCE_TYPE
from pinned_secrets._internal.model.revisions import Revision, family_of
from pinned_secrets._internal.resources.task_definition.running_images import running_revision
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.rename import referenced
from pinned_secrets_tools._internal.refresh.reach import decided, is_native
from pinned_secrets_tools._internal.refresh.stack_plan import StackPlan, Updated, places
from pinned_secrets_tools._internal.refresh.tags import is_same_image

SERVICE = "AWS::ECS::Service"


def undone(plan: StackPlan, definition: Definition, user: User, *, lagging: bool) -> Iterator[str]:
    """What a new revision would take away from something that runs."""
    running, own, resource = definition.users[user], definition.own, plan.resource_of(user)
    is_service = user.kind is UserKind.SERVICE
    if own is None or resource in [each.key for each in _under_code_deploy(plan)]:
        return
    if running.name == own.name and not is_service:  # It is meant to take the images that the definition keeps.
        return
    runs = f"{user} runs {running.name}"
    if running.name != own.name and sum(str(each) == str(user) for each in definition.users) > 1:
        yield f"{user} is in the middle of a deployment. Run this again when it has finished."
    elif definition.drift_of(running).relation is Relation.ROLLBACK:
        yield (
            f"{runs}, which is older than the stack's {own.name}: it was rolled back, and an update would undo that. "
            "Deploy the stack as it should be, or switch back to the stack's revision."
        )
    elif image := _own_image(plan, definition, running):
        setting = f"ImagesFrom: {resource[1]}" if resource and is_service else "ImagesFromFamily: true"
        yield f"{runs}, {image}.{_how_to_keep(plan, definition, setting)}"
    elif settings := _own_settings(plan.inventory, definition, running):
        yield f"{runs}, {settings}. Put it in the template."
    elif lagging:
        yield f"{runs}, a clone that is behind, while the stack's {own.name} isn't."


def untied(definition: Definition, user: User) -> str:
    return f"{user} is behind on {user.revision}. It doesn't refer to {definition.name}, so no update would move it."


def under_code_deploy(plan: StackPlan) -> Iterator[str]:
    for service in _under_code_deploy(plan):
        yield f"{service} is under CodeDeploy, so CloudFormation would fail to change its task definition."


def reverted_families(plan: StackPlan) -> Iterator[str]:
    """Schedules and pipelines take a family's latest revision, whether or not anything runs it now."""
    for definition in plan.definitions:
        own = definition.own
        if own is None or (latest := plan.latest(own)).name == own.name or definition.key not in plan.reach:
            continue
        named = f"the latest revision of {family_of(own.arn)} is {latest.name}"
        if image := _own_image(plan, definition, latest):
            yield f"{named}, {image}.{_how_to_keep(plan, definition, 'ImagesFromFamily: true')}"
        elif settings := _own_settings(plan.inventory, definition, latest):
            yield f"{named}, {settings}. Put it in the template."


def old_code(plan: StackPlan) -> Iterator[str]:
    """A custom resource runs again when it is updated, as a migration does, with the template's images."""
    runners = [str(each) for each in plan.updated if runs_user_code(each)]
    if runners and (released := next(_released(plan), None)):
        yield (
            f"the update would run {places(runners)} again, perhaps on the template's old image, "
            f"since a pipeline has released {released.name}."
        )


def runs_user_code(resource: Updated) -> bool:
    return not is_native(resource.type) and resource.type not in (RESOURCE_TYPE, CUSTOM_TYPE)


def rescaled(plan: StackPlan) -> Iterator[str]:
    """CloudFormation sends a service's DesiredCount with every update of it, and no change set shows that."""
    for resource in (each for each in plan.updated if each.type == SERVICE):
        template = resource.stack.processed()
        written = template.text(template.properties(resource.logical_id).get("DesiredCount", ""))
        users = {user.name for _, user in plan.own_users() if plan.resource_of(user) == resource.key}
        for cluster, _, name in (each.partition("/") for each in users if written.isdigit()):
            for found in ecs.services(plan.inventory.aws, cluster, [name]):
                if found.desired_count not in (None, int(written)):
                    yield (
                        f"service {found} has been scaled to {found.desired_count}, and an update would set it back "
                        f"to {written}. Deploy the stack once without {resource}'s DesiredCount."
                    )


def _under_code_deploy(plan: StackPlan) -> Iterator[Updated]:
    for each in (each for each in plan.updated if each.type == SERVICE and "TaskDefinition" in each.properties):
        template = each.stack.processed()
        controller = decided(template.properties(each.logical_id).get("DeploymentController"), template.scope)
        if template.text(section(controller).get("Type", "")) == "CODE_DEPLOY":
            yield each


def _own_image(plan: StackPlan, definition: Definition, revision: Revision) -> str:
    """What to say, if it has an image that the stack's next revision wouldn't."""
    next_images = (definition.own.images if definition.own else {}) | (plan.kept_images(definition) or {})
    for container, image in revision.images.items():
        if next_images.get(container, image) != image:
            return (
                f"with the image {shown(image)}, and an update would put {shown(next_images[container])} in its place"
            )
    return ""


def _how_to_keep(plan: StackPlan, definition: Definition, setting: str) -> str:
    keeps_others = plan.kept_images(definition) is not None
    return "" if keeps_others else f" To keep a pipeline's image, deploy the stack with {setting} on {definition.name}."


def _own_settings(inventory: Inventory, definition: Definition, revision: Revision) -> str:
    """The same for all else. That includes a variable from another parameter or secret, at whatever version."""

    def sources(of: Revision) -> set[tuple[str, str, str]]:
        if (pins := definition.pins.get(of.name)) is None:
            stored = inventory.snapshots_of([of])
            pins = [pin for slot in of.slots for pin in pins_in(slot, stored, definition.selections(of, slot))]
        direct = (slot for slot in of.slots if not slot.snapshot)
        named = {(slot.container, slot.variable, slot.source.name) for slot in direct if slot.source}
        return named | {pin.place for pin in pins if pin.source}

    others = sources(revision) - sources(definition.own) if definition.own else ()
    settings = definition.drift_of(revision).settings or sorted({f"{each[0]}/{each[1]}" for each in others})
    return f"with its own {places(settings)}, which an update would undo" if settings else ""


def _released(plan: StackPlan) -> Iterator[Revision]:
    """The revisions whose images aren't the template's."""
    for definition in plan.definitions:
        if not (definition.stack and definition.own):
            continue
        revisions = (*definition.revisions, plan.latest(definition.own))
        yield from (each for each in revisions if definition.drift_of(each).images)
        if _has_kept_images(definition.stack, definition.logical_id, definition.own):
            yield definition.own
    for stack in plan.tree:
        yield from _released_natively(plan.inventory.aws, stack)


def _has_kept_images(stack: DeployedStack, logical_id: str, own: Revision) -> bool:
    """With `ImagesFrom`, an earlier update may have taken a release into the stack's own revision."""
    template = stack.processed()
    return template.settings(logical_id).keeps_images and any(
        not is_same_image(own, image, template.text(container.get("Image")))
        for name, image in own.images.items()
        for container in template.containers(logical_id, name)
    )


def _released_natively(aws: Aws, stack: DeployedStack) -> Iterator[Revision]:
    """Those of services whose definitions aren't pinned."""
    resources = stack.resources()
    for name in (name for name, each in resources.items() if each.type == SERVICE):
        named = referenced(stack.processed().properties(name).get("TaskDefinition")) & resources.keys()
        arns = [resources[each].physical_id for each in named if resources[each].type == "AWS::ECS::TaskDefinition"]
        if arns and (running := running_revision(aws, stack.id, name)) and running.arn not in arns:
            yield running
