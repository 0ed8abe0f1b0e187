"""The only stage that writes. A revocation or a cancelled deploy can come at any moment, so it looks again."""

from contextlib import suppress

from pinned_secrets._internal.aws import cloudformation, ecs, ssm
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.markers import read_revocations
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.problems import Invalid, Problem, Refusal
from pinned_secrets._internal.model.revisions import Revision, family_of, is_revision_arn, short_name
from pinned_secrets._internal.preflight import Plan
from pinned_secrets._internal.resources.dispatch import refuse_if_abandoned
from pinned_secrets._internal.resources.task_definition import cleanup, registration, snapshots
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.resources.task_definition.job import Job
from pinned_secrets._internal.resources.task_definition.role_session import RoleSession
from pinned_secrets._internal.stored.records import read_record
from pinned_secrets._internal.stored.revocations import is_revoked


def apply(job: Invocation, plan: Plan, session: RoleSession, current: Revision | None) -> str:
    """Returns the revision's ARN.

    `revoke` writes its marker and then looks for copies. This writes its copies and then looks for markers. So in
    whichever order they run, one of the two sees the other.
    """
    for binding in plan.bindings.values():
        if binding.floats_because:
            job.log("Left a secret floating", variable=binding.where, because=binding.floats_because)
    started = round(job.aws.clock.now() * 1000)
    try:
        store_snapshots(job, plan, session)
        refuse_if_abandoned(job.event, job.aws)
        arn = registration.ensure(job, plan.request, current, plan.tag_notes)
    except (Refusal, Invalid, AwsError) as error:
        with suppress(AwsError, OutOfTime):  # A copy may have been written all the same.
            refuse_if_revoked(job, plan)
        _undo(job, error, None, started)
        raise
    try:
        refuse_if_revoked(job, plan)
        restore_pruned(job, plan, session, held=bool(current and current.active))
        refuse_if_abandoned(job.event, job.aws)
    except (Refusal, Invalid, AwsError) as error:
        _undo(job, error, arn, started)
        raise
    return arn


def restore_pruned(job: Job, plan: Plan, session: RoleSession, *, held: bool = False) -> None:
    """Until a revision holds it, `prune` may delete a snapshot. `held`: an ACTIVE one holds those that it had."""
    stored = (each for snapshot in plan.snapshots.values() for each in snapshot.with_text)
    if None in session.read(each.parameter for each in stored if not (held and each.held)).values():
        store_snapshots(job, plan, session)
        refuse_if_revoked(job, plan)


def store_snapshots(job: Job, plan: Plan, session: RoleSession) -> None:
    wanted = [(path, each) for path, snapshot in plan.snapshots.items() for each in snapshot.with_text]
    try:
        faults = snapshots.store(job, session, (each for _, each in wanted))
    except Invalid as error:
        faults = dict.fromkeys(plan.snapshots.values(), str(error))
    if faults:
        raise Refusal(
            Problem(plan.bindings[path].where, faults[each], code="snapshot") for path, each in wanted if each in faults
        )


def refuse_if_revoked(job: Job, plan: Plan) -> None:
    revocations = read_revocations(job.aws, (origin.source for path in plan.pins for origin in plan.origins(path)))
    revoked = {path: origin for path in plan.pins for origin in plan.origins(path) if is_revoked(origin, revocations)}
    if revoked:
        ssm.delete(job.aws, sorted({each.parameter.name for path, each in plan.snapshots.items() if path in revoked}))
        raise Refusal(
            Problem(plan.bindings[path].where, messages.revoked(origin.source, job.owner.home), code="revoked")
            for path, origin in revoked.items()
        )


def _undo(job: Invocation, cause: Exception, arn: str | None, started: int) -> None:
    """Only its own work, and not what CloudFormation knows of: a duplicate of this event may have answered."""
    event = job.event
    abandoned_create = event.type == "Create" and isinstance(cause, Invalid) and cause.code == "stack-state"
    if arn in (None, event.physical_id) and not abandoned_create:
        return
    named = cloudformation.physical_id(job.aws, event.owner.stack_id, event.owner.logical_id)
    record = read_record(ecs.describe(job.aws, arn), event.owner) if arn and arn != named else None
    if arn and record and record.at >= started and not registration.successors(job, family_of(arn), short_name(arn)):
        cleanup.undo(job, {arn: record})
    if abandoned_create and not is_revision_arn(named):  # Its Delete may have come and gone.
        cleanup.delete_unused_snapshots(job)
