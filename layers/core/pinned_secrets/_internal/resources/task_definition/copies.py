"""Telling a late copy of a Create or an Update by the revisions' own records, where the stack's events can't."""

from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.revisions import is_revision_arn
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.stored.receipts import alike
from pinned_secrets._internal.stored.records import RevisionRecord, read_record


def is_outdated(job: Invocation) -> bool:
    """Whether it was served and rolled back, or the resource has moved on since it was sent."""
    event = job.event
    if job.awaited and event.sent:
        return False
    revision = ecs.describe(job.aws, event.physical_id or "") if is_revision_arn(event.physical_id) else None
    own = read_record(revision, event.owner)
    if own and (event.receipt in own.undone or (alike(event.receipt, own.undone) and not job.awaited)):
        return True
    if own and own.properties[0] == event.hash != event.old_hash and not job.awaited:  # A rollback's, or a copy.
        return True
    _, named = _named(job.aws, event)
    if named is None:
        return False
    return named.at > own.at if own else not job.awaited


def first_answer(event: Event, aws: Aws) -> str | None:
    """The stack's revision, if an earlier copy of the event registered it."""
    arn, record = _named(aws, event)
    return arn if record and alike(event.receipt, [record.receipt]) else None


def _named(aws: Aws, event: Event) -> tuple[str | None, RevisionRecord | None]:
    """The revision that the stack has for the resource, if that is a live one other than the event's."""
    try:
        arn = cloudformation.physical_id(aws, event.owner.stack_id, event.owner.logical_id)
    except AwsError:  # A deploy must work without that right.
        return None, None
    revision = ecs.describe(aws, arn) if arn and is_revision_arn(arn) and arn != event.physical_id else None
    record = read_record(revision, event.owner)
    return (arn, record) if revision and revision.active and record and not record.former else (None, None)
