"""Update in a rollback. It checks nothing, reads no secret and registers nothing, so nothing can stop it."""

from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.revisions import is_revision_arn
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.task_definition import cleanup, registration
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.stored.records import read_record


def made_for(event: Event, aws: Aws) -> str | None:
    """The revision that was made for the event's properties: its physical id, or one that came before it."""
    arn, seen = event.physical_id or "", set()
    while is_revision_arn(arn) and arn not in seen:
        seen.add(arn)
        record = read_record(ecs.describe(aws, arn), event.owner)
        if record is None or event.hash in record.properties:
            return arn if record else None
        arn = event.owner.home.arn("ecs", f"task-definition/{record.previous}")
        if event.hash == record.replaced:
            return arn
    return None


def undo_attempt(job: Invocation) -> None:
    """The update kept the revision. It may have changed its tags, or registered another without being heard."""
    event = job.event
    revision = ecs.describe(job.aws, event.physical_id or "")
    record = read_record(revision, event.owner)
    named = cloudformation.physical_id(job.aws, event.owner.stack_id, event.owner.logical_id)
    if not (revision and record) or named not in (None, revision.arn):  # Or it is a late duplicate of an old event.
        return
    if revision.active:
        registration.update_in_place(job, revision, record)
    strays = registration.successors(job, event.family(event.old_properties), revision.name).items()
    cleanup.undo(job, {arn: stray for arn, stray in strays if event.old_hash in stray.properties})
