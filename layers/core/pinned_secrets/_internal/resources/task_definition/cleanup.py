"""Delete: deregistering the revisions, and deleting the snapshots, that nothing can still need.

Each search has a budget. If one can't finish, what it was for is kept, and the stack's operation still succeeds.
"""

from collections.abc import Mapping
from dataclasses import replace

from pinned_secrets._internal.account.usage import STARTERS, Usage, UserKind
from pinned_secrets._internal.aws import cloudformation, ecs, ssm
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.phases import Phase
from pinned_secrets._internal.model.revisions import family_of, is_revision_arn, number_of, short_name
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.resources.task_definition.lineage import Lineage
from pinned_secrets._internal.resources.task_definition.retention import CleanupPlan, DeleteFacts, decide
from pinned_secrets._internal.stored.formats import NewerFormat
from pinned_secrets._internal.stored.records import RevisionRecord, read_record
from pinned_secrets._internal.stored.snapshots import read_description

_SEARCH_SECONDS = 80
_USER_CALLS = 130
"""Enough for 500 services and 50 schedules. ECS gives the whole account 20 reads a second."""
_SNAPSHOT_CALLS = 300
_MOST_UNLINKED = 30

_UNFINISHED = (AwsError, OutOfTime, NewerFormat)


def delete(job: Invocation) -> None:
    try:
        facts = _facts(job)
    except _UNFINISHED as error:
        _log_unfinished(job, "its revisions and snapshots", error)
        if job.phase is Phase.DELETING and not isinstance(error, NewerFormat):
            _delete_own_revision(job)
        return
    plan = decide(facts)
    # What a failed deploy registered must not stay its family's latest, and nothing has had time to depend on it.
    undoing = job.phase in (Phase.UNDOING_CREATE, Phase.UNDOING_UPDATE)
    revisions = list(plan.revisions) if undoing else _unused_revisions(job, plan)
    snapshots = _unused_snapshots(job, revisions) if plan.snapshots else []

    if revisions and not plan.snapshots and not undoing:
        _note_spared(job, {arn: record for arn, record in facts.ours.items() if arn not in revisions})
    for arn in revisions:  # Revisions first: an ACTIVE one must never lack its snapshots.
        ecs.deregister(job.aws, arn)
        job.log("Deregistered a revision", revision=arn)
    if snapshots:
        ssm.delete(job.aws, snapshots)
        job.log("Deleted snapshots", snapshots=snapshots)


def _facts(job: Invocation) -> DeleteFacts:
    event, owner, aws = job.event, job.event.owner, _search(job)
    physical_id = event.physical_id or ""
    revision = ecs.describe(aws, physical_id) if is_revision_arn(physical_id) else None
    record = read_record(revision, owner)
    named = cloudformation.physical_id(aws, owner.stack_id, owner.logical_id)
    successors = [named] if named and is_revision_arn(named) and named != physical_id else []

    lineage = Lineage(aws, owner)
    lineage.families.add(family_of(physical_id) if is_revision_arn(physical_id) else event.family(event.properties))
    lineage.add([revision] if revision else [])
    lineage.add_named(successors)
    lineage.add_unlinked(_MOST_UNLINKED, or_newest=not successors)
    return DeleteFacts(
        status=job.stack_status,
        physical_id=physical_id,
        mark=record,
        foreign=bool(revision and revision.active and not record),
        named=named,
        properties=event.hash,
        ours=lineage.records,
    )


def _delete_own_revision(job: Invocation) -> None:
    """As natively, a deleted stack's last revision goes, even if the others couldn't be found."""
    physical_id = job.event.physical_id or ""
    try:
        revision = ecs.describe(_search(job), physical_id) if is_revision_arn(physical_id) else None
    except _UNFINISHED:
        return
    if read_record(revision, job.event.owner):
        for arn in _unused_revisions(job, CleanupPlan((physical_id,), snapshots=True)):
            ecs.deregister(job.aws, arn)


def _unused_revisions(job: Invocation, plan: CleanupPlan) -> list[str]:
    """Past `KeepRevisions`, any user keeps a revision. When the resource goes, only one that needs it ACTIVE does."""
    if not plan.revisions:
        return []
    usage = Usage(_search(job, _USER_CALLS), set(map(family_of, plan.revisions)))
    try:
        users = usage.readable_users(STARTERS if plan.snapshots else UserKind)
        doubts = {arn: list(map(str, usage.might_start(arn))) for arn in plan.revisions}
    except _UNFINISHED as error:
        _log_unfinished(job, "its revisions", error)
        return []
    unused = []
    for arn in plan.revisions:
        if own := [str(user) for user in users if user.revision == short_name(arn)] + doubts[arn]:
            job.log("Kept a revision that is in use", revision=arn, users=own[:10])
        else:
            unused.append(arn)
    return unused


def _unused_snapshots(job: Invocation, leaving: list[str]) -> list[str]:
    owner, aws = job.event.owner, _search(job, _SNAPSHOT_CALLS)
    usage = Usage(aws)
    try:
        revisions = usage.revisions(leaving)  # First, since it is the quickest to show that the account is too large.
        aws.budget.expect(len(revisions))
        ours = [each for each in ssm.search(aws, "Contains", [f"/{owner.path}/"]) if owner.owns(each.name)]
        for each in ours:
            read_description(each.description, owner.home)  # Raises if a later release wrote it.
        holders = usage.snapshot_holders(revisions) if ours else {}
    except _UNFINISHED as error:
        _log_unfinished(job, "its snapshots, which `pinned-secrets prune` can remove,", error)
        return []
    if kept := {each.name: holders[each.name][:10] for each in ours if each.name in holders}:
        job.log("Kept snapshots that are in use", snapshots=kept)
    return sorted(each.name for each in ours if each.name not in holders)


def _note_spared(job: Invocation, staying: Mapping[str, RevisionRecord]) -> None:
    """Deregistering cuts the links to older revisions, so the successor notes those that stay."""
    linked = {record.previous for record in staying.values()}
    for arn, successor in staying.items():
        if successor.previous != short_name(job.event.physical_id or ""):
            continue
        older = (each for each, record in staying.items() if record.at < successor.at)
        spared = tuple(sorted(number_of(each) for each in older if short_name(each) not in linked))
        if spared != successor.spared:
            ecs.tag(job.aws, arn, replace(successor, spared=spared).tags())


def _search(job: Invocation, calls: int | None = None) -> Aws:
    left = job.aws.deadline - job.aws.clock.now()
    return job.aws.within(min(_SEARCH_SECONDS, left / 4), calls)


def _log_unfinished(job: Invocation, what: str, error: Exception) -> None:
    fix = f" Allow the provider {error.action}." if isinstance(error, AwsError) and error.denied else ""
    job.log(f"Couldn't finish looking, so {what} are kept.{fix}", error=str(error))
