"""The only stage that writes. A revocation or a cancelled deploy can come at any moment, so it looks again."""

from contextlib import suppress

from pinned_secrets._internal.aws import cloudformation, ecs, ssm
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.markers import read_revocations
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.phases import Phase
from pinned_secrets._internal.model.problems import Invalid, Problem, Refusal
from pinned_secrets._internal.model.revisions import Revision, is_revision_arn
from pinned_secrets._internal.preflight import Plan
from pinned_secrets._internal.resources.task_definition import registration, snapshots
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.resources.task_definition.job import Job
from pinned_secrets._internal.resources.task_definition.role_session import RoleSession
from pinned_secrets._internal.stored.revocations import is_revoked

_STATUS_SECONDS = 20


def apply(job: Invocation, plan: Plan, session: RoleSession, current: Revision | None) -> str:
    """Returns the revision's ARN.

    `revoke` writes its marker and then looks for copies. This writes its copies and then looks for markers. So in
    whichever order they run, one of the two sees the other.
    """
    for binding in plan.bindings.values():
        if binding.floats_because:
            job.log("Left a secret floating", variable=binding.where, because=binding.floats_because)
    try:
        store_snapshots(job, plan, session)
        _refuse_if_abandoned(job, plan)
        arn = registration.ensure(job, plan.request, current, plan.tag_notes)
    except (Refusal, AwsError):
        with suppress(AwsError, OutOfTime):  # A copy may have been written all the same.
            refuse_if_revoked(job, plan)
        raise
    try:
        refuse_if_revoked(job, plan)
        _refuse_if_abandoned(job, plan)
    except (Refusal, AwsError):
        if arn != job.event.physical_id and arn != _named_by_stack(job):
            ecs.deregister(job.aws, arn)
        raise
    return arn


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


def _refuse_if_abandoned(job: Invocation, plan: Plan) -> None:
    try:
        stack = cloudformation.stack(job.aws.within(_STATUS_SECONDS), job.event.owner.stack_id)
    except (AwsError, OutOfTime) as error:
        job.log("Couldn't look at the stack again, so the deploy goes on", error=str(error))
        return
    status = stack.status if stack else "not found"
    if not Phase.of(status).abandoned:
        return
    if job.event.type == "Create" and not is_revision_arn(_named_by_stack(job)):  # Its Delete may have come and gone.
        written = {each.parameter.name for snapshot in plan.snapshots.values() for each in snapshot.with_text}
        ssm.delete(job.aws, sorted(written))
    raise Refusal(
        [Problem(job.event.name, f"the stack is now {status}, so this deploy was given up.", code="stack-state")]
    )


def _named_by_stack(job: Invocation) -> str | None:
    """A revision that CloudFormation knows of is its to delete: a duplicate of this event may have answered."""
    return cloudformation.physical_id(job.aws, job.event.owner.stack_id, job.event.owner.logical_id)
