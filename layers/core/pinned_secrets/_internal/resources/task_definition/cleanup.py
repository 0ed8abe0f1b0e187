"""Delete: deregistering the revisions, and deleting the snapshots, that nothing can still need.

Each search has a budget. If one can't finish, what it was for is kept, and the stack's operation still succeeds.
"""

from collections.abc import Collection, Iterable, Mapping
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
from pinned_secrets._internal.stored.receipts import alike, receipt
from pinned_secrets._internal.stored.records import RevisionRecord, read_record
from pinned_secrets._internal.stored.snapshots import read_description

_SEARCH_SECONDS = 80
_USER_CALLS = 130
"""Enough for 500 services and 50 schedules. ECS gives the whole account 20 reads a second."""
_SNAPSHOT_CALLS = 300
_MOST_UNLINKED, _MOST_AT_THE_END = 30, 250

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
    ending = {arn: facts.ours[arn] for arn in plan.revisions if arn in facts.ours}
    revisions = _unused_revisions(job, plan, failed=job.phase.undoing)
    holders = _snapshot_holders(job, revisions) if plan.snapshots else {}
    if job.phase is not Phase.UNDOING_UPDATE and (copies := _copies_elsewhere(job, holders, plan)):
        revisions += copies
        holders = _snapshot_holders(job, revisions)

    if job.phase is Phase.UNDOING_UPDATE or (plan.snapshots and not job.phase.removes_everything):
        _note_former(job, {arn: record for arn, record in ending.items() if arn not in revisions})
    elif revisions and not plan.snapshots:
        _note_spared(job, {arn: record for arn, record in facts.ours.items() if arn not in revisions})
    _deregister(job, revisions)  # Revisions first: an ACTIVE one must never lack its snapshots.
    _delete_snapshots(job, holders)
    if job.phase is Phase.UNDOING_UPDATE:
        _note_undone(job, ending, revisions)


def undo(job: Invocation, made: Mapping[str, RevisionRecord]) -> None:
    """Ends revisions that a deploy registered, and that CloudFormation will send no Delete for."""
    unused = _unused_revisions(job, CleanupPlan(tuple(made)), failed=True)
    _note_former(job, {arn: record for arn, record in made.items() if arn not in unused})
    _deregister(job, unused)
    _note_undone(job, made, unused)


def delete_unused_snapshots(job: Invocation) -> None:
    _delete_snapshots(job, _snapshot_holders(job, []))


def _deregister(job: Invocation, revisions: Iterable[str]) -> None:
    for arn in revisions:
        ecs.deregister(job.aws, arn)
        job.log("Deregistered a revision", revision=arn)


def _delete_snapshots(job: Invocation, holders: Mapping[str, list[str]]) -> None:
    if kept := {name: revisions[:10] for name, revisions in holders.items() if revisions}:
        job.log("Kept snapshots that are in use", snapshots=kept)
    if snapshots := sorted(holders.keys() - kept):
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
    lineage.add_unlinked(_MOST_AT_THE_END if job.phase is Phase.DELETING else _MOST_UNLINKED, or_newest=not successors)
    return DeleteFacts(
        status=job.stack_status,
        physical_id=physical_id,
        mark=record,
        foreign=bool(revision and revision.active and not record),
        named=named,
        properties=event.hash,
        ours=lineage.records,
        earlier={arn for arn, each in lineage.records.items() if each.at < job.began or not each.receipt},
        repinned=lineage.repinned,
    )


def _delete_own_revision(job: Invocation) -> None:
    """As natively, a deleted stack's last revision goes, even if the others couldn't be found."""
    physical_id = job.event.physical_id or ""
    try:
        revision = ecs.describe(_search(job), physical_id) if is_revision_arn(physical_id) else None
    except _UNFINISHED:
        return
    if read_record(revision, job.event.owner):
        _deregister(job, _unused_revisions(job, CleanupPlan((physical_id,), snapshots=True)))


def _unused_revisions(job: Invocation, plan: CleanupPlan, *, failed: bool = False) -> list[str]:
    """Any user keeps a revision, but when the resource goes, only one that needs it ACTIVE.

    A user that names only the family doesn't keep a `failed` revision, which must not stay the family's latest.
    """
    if not plan.revisions:
        return []
    usage = Usage(_search(job, _USER_CALLS), set(map(family_of, plan.revisions)))
    try:
        users = usage.readable_users(STARTERS if plan.snapshots else UserKind)
        users = [user for user in users if not (failed and user.follows_family)]
        doubts = {arn: list(map(str, usage.might_start(arn, by_family=not failed))) for arn in plan.revisions}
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


def _copies_elsewhere(job: Invocation, holders: Mapping[str, list[str]], plan: CleanupPlan) -> list[str]:
    """What `repin` has made of clones in a pipeline's own family. Only the snapshots that they hold lead to them."""
    families = set(map(family_of, plan.revisions))
    lineage = Lineage(_search(job, _SNAPSHOT_CALLS), job.event.owner)
    try:
        lineage.add_named(name for names in holders.values() for name in names if family_of(name) not in families)
    except _UNFINISHED as error:
        _log_unfinished(job, "its repinned copies in other families", error)
        return []
    return _unused_revisions(job, CleanupPlan(tuple(lineage.repinned), snapshots=True))


def _snapshot_holders(job: Invocation, leaving: list[str]) -> dict[str, list[str]]:
    """Each of the resource's snapshots, with the revisions that go on holding it."""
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
        return {}
    return {each.name: holders.get(each.name, []) for each in ours}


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


def _note_former(job: Invocation, staying: Mapping[str, RevisionRecord]) -> None:
    """So that no later deploy or rollback takes one of them for its own."""
    for arn, record in staying.items():
        if not record.former:
            ecs.tag(job.aws, arn, replace(record, former=True).tags())


def _note_undone(job: Invocation, failed: Mapping[str, RevisionRecord], ended: Collection[str]) -> None:
    """The revision that the stack goes back to notes the request, in case it comes again, and what was spared."""
    for arn, each in failed.items():
        revision = ecs.describe(job.aws, each.previous) if each.previous and each.seal else None
        if revision and revision.active and (record := read_record(revision, job.event.owner)):
            # An id that the rollback's own request has too doesn't tell one request from another.
            reused = alike(each.receipt, [receipt(job.event.request_id, each.properties[0], each.replaced, "")])
            undone = record.undone if reused and job.event.receipt != each.receipt else (each.receipt, *record.undone)
            spared = record.spared if arn in ended else (*record.spared, number_of(arn))
            ecs.tag(job.aws, revision.arn, replace(record, undone=undone, spared=spared).tags())


def _search(job: Invocation, calls: int | None = None) -> Aws:
    left = job.aws.deadline - job.aws.clock.now()
    return job.aws.within(min(_SEARCH_SECONDS, left / 4), calls)


def _log_unfinished(job: Invocation, what: str, error: Exception) -> None:
    fix = f" Allow the provider {error.action}." if isinstance(error, AwsError) and error.denied else ""
    job.log(f"Couldn't finish looking, so {what} are kept.{fix}", error=str(error))
