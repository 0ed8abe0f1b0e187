"""Delete: deregistering revisions, and deleting the snapshots that nothing can still need."""

from pinned_secrets.aws import cloudformation, ecs, ssm
from pinned_secrets.aws.errors import AwsError, OutOfTime
from pinned_secrets.aws.session import Aws
from pinned_secrets.resource import definition
from pinned_secrets.resource.invocation import Invocation
from pinned_secrets.resource.retention import CleanupPlan, DeleteFacts, decide
from pinned_secrets.revision import Revision, family_of, is_revision_arn
from pinned_secrets.stored.records import read_record

_SEARCH_SHARE = 0.75
"""Of the time left. The rest is for acting on what was found."""


def delete(job: Invocation) -> None:
    event, aws = job.event, job.aws
    search = aws.within((aws.deadline - aws.clock.now()) * _SEARCH_SHARE)
    physical_id = event.physical_id or ""
    revision = None
    try:
        revision = ecs.describe(search, physical_id) if is_revision_arn(physical_id) else None
        ending, active = _decide(job, search, revision)
    except (AwsError, OutOfTime) as error:
        job.log("Couldn't finish looking, so the snapshots and earlier revisions are kept", error=str(error))
        if job.stack_status == "DELETE_IN_PROGRESS" and read_record(revision, event.owner):
            ecs.deregister(aws, physical_id)
        return

    doomed: list[str] = []
    if ending.snapshots:
        try:
            doomed = _unused_snapshots(job, search, active, ending)
        except (AwsError, OutOfTime) as error:
            job.log(
                "Couldn't finish looking, so the snapshots are kept. `pinned-secrets prune` removes them.",
                error=str(error),
            )
    # Revisions first: an ACTIVE one must never lack its snapshots.
    for arn in ending.revisions:
        ecs.deregister(aws, arn)
        job.log("Deregistered a revision", revision=arn)
    ssm.delete(aws, doomed)
    if doomed:
        job.log("Deleted snapshots", snapshots=doomed)


def _decide(job: Invocation, aws: Aws, revision: Revision | None) -> tuple[CleanupPlan, dict[str, Revision]]:
    event, owner = job.event, job.event.owner
    physical_id, mark = event.physical_id or "", read_record(revision, owner)
    named = cloudformation.physical_id(aws, owner.stack_id, owner.logical_id)
    known = [arn for arn in (physical_id, named) if arn and is_revision_arn(arn)]
    pending = {*map(family_of, known), *(mark.families if mark else ())}
    if not is_revision_arn(physical_id):
        pending.add(definition.family_of(event, event.properties))

    active: dict[str, Revision] = {}
    searched: set[str] = set()
    while pending:
        searched |= pending
        arns = [arn for family in sorted(pending) for arn in ecs.list_revisions(aws, family)]
        active |= {each.arn: each for each in ecs.describe_all(aws, arns) if each.active}
        marks = [read_record(each, owner) for each in active.values()]
        pending = {family for each in marks if each for family in each.families} - searched

    ours = {arn: found for arn, each in active.items() if (found := read_record(each, owner))}
    foreign = bool(revision and revision.active and not mark)
    return decide(DeleteFacts(job.stack_status, physical_id, mark, foreign, named, event.hash, ours)), active


def _unused_snapshots(job: Invocation, aws: Aws, active: dict[str, Revision], ending: CleanupPlan) -> list[str]:
    owner = job.event.owner
    names = {each.name for each in ssm.search(aws, "Contains", [f"/{owner.path}/"]) if owner.owns(each.name)}
    if not names:
        return []
    in_service = {arn for service in ecs.all_services(aws) for arn in service.revisions}
    users = [each for arn, each in active.items() if arn in in_service or arn not in ending.revisions]
    users += ecs.describe_all(aws, sorted(in_service - active.keys()))
    needed = names & {name for revision in users for name in revision.snapshots}
    if needed:
        job.log("Kept snapshots that another revision or a service uses", snapshots=sorted(needed))
    return sorted(names - needed)
