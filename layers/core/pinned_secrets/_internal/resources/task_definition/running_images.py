"""`ImagesFrom`: finding what a service of the stack runs. It is looked up, so the template gains no dependency."""

from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.preflight import TaskSpec
from pinned_secrets._internal.preflight.kept_images import with_kept_images, written_images
from pinned_secrets._internal.resources.task_definition.invocation import Invocation


def keep_running_images(job: Invocation, spec: TaskSpec) -> TaskSpec:
    """A look-up that fails stops the deploy, which would otherwise undo a release."""
    if not spec.settings.keeps_images:
        return spec
    aws, event, service = job.aws, job.event, spec.settings.images_from
    running = running_revision(aws, spec.owner.stack_id, service) if service else None
    if event.type == "Update":
        replaces, written = event.physical_id, written_images(event.old_properties)
    else:  # A native definition stays in the stack, under the user's logical id, until the update's clean-up.
        replaces, written = cloudformation.physical_id(aws, spec.owner.stack_id, spec.name), None
    return with_kept_images(aws, spec, replaces=replaces, written=written, running=running)


def running_revision(aws: Aws, stack_id: str, logical_id: str) -> Revision | None:
    """`None` if the stack has no such service yet."""
    service = cloudformation.physical_id(aws, stack_id, logical_id)
    if not service:
        return None
    named_cluster = service.split("/")[1:-1]  # An ARN of the old form has none.
    for cluster in named_cluster or ecs.clusters(aws):
        for found in ecs.services(aws, cluster, [service]):
            return ecs.describe(aws, found.revision) if found.revision else None
    return None
