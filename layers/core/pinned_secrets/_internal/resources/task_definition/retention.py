"""What a Delete means, and which revisions it ends. No AWS.

CloudFormation sends the same event when an update has succeeded, when one has failed, and when the resource goes.
It may send it twice, and late. The stack's status, the revision that the stack names, and each revision's record of
the one it replaced tell them apart.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pinned_secrets._internal.model.phases import Phase
from pinned_secrets._internal.model.revisions import family_of, is_revision_arn, number_of, short_name
from pinned_secrets._internal.stored.records import RevisionRecord


@dataclass(frozen=True)
class DeleteFacts:
    """All that tells one kind of Delete from another."""

    status: str
    physical_id: str
    mark: RevisionRecord | None
    """The physical id's, if it is a revision of ours whose tags can still be read."""
    foreign: bool
    """Whether the physical id is an ACTIVE revision that isn't marked as ours."""
    named: str | None
    """The physical id that the stack gives for the resource now."""
    properties: str
    ours: Mapping[str, RevisionRecord]
    """The resource's ACTIVE revisions."""
    earlier: Collection[str] = ()
    """Those of them that are known to be older than the stack's operation."""
    repinned: Collection[str] = ()
    """The ACTIVE copies that `repin` has made for the resource."""


@dataclass(frozen=True)
class CleanupPlan:
    """What may go, unless it is still in use."""

    revisions: tuple[str, ...] = ()
    snapshots: bool = False
    """Whether the resource is gone, so that its snapshots may go too."""


def decide(delete: DeleteFacts) -> CleanupPlan:
    phase = Phase.of(delete.status)
    rolling_back = phase is Phase.UNDOING_UPDATE
    lives_on = is_revision_arn(delete.named) and delete.named != delete.physical_id
    oldest_first = tuple(sorted(delete.ours, key=lambda arn: delete.ours[arn].at))
    nothing, everything = CleanupPlan(), CleanupPlan((*oldest_first, *delete.repinned), snapshots=True)

    live = {arn: delete.ours[arn] for arn in oldest_first if not delete.ours[arn].former}
    if not is_revision_arn(delete.physical_id):  # A Create failed. It can have left only first revisions.
        new = {arn: each for arn, each in live.items() if arn not in delete.earlier or not rolling_back}
        only_its_own = all(not each.previous and delete.properties in each.properties for each in new.values())
        if not (phase.removes_everything or rolling_back) or not only_its_own or lives_on:
            return nothing
        return CleanupPlan(tuple(new), snapshots=True) if rolling_back else everything
    if phase.removes_everything and not lives_on:
        return nothing if delete.foreign and delete.named != delete.physical_id else everything

    successors = {arn: each for arn, each in live.items() if each.previous == short_name(delete.physical_id)}
    if successors:
        return nothing if rolling_back else CleanupPlan(_beyond_keep(delete, successors, oldest_first))
    if delete.mark is None or delete.mark.former:
        return nothing
    if rolling_back:  # Only the failed deploy's own revision. An earlier life of the resource may have left others.
        own = (delete.physical_id,) if delete.physical_id in delete.ours else ()
        return CleanupPlan(own, snapshots=not delete.mark.previous and not lives_on)
    return nothing if lives_on else everything


def _beyond_keep(
    delete: DeleteFacts, successors: Mapping[str, RevisionRecord], oldest_first: tuple[str, ...]
) -> tuple[str, ...]:
    """The event proves success only as far as its successor. Whatever came later may yet roll back."""
    successor = successors.get(delete.named or "") or max(successors.values(), key=lambda record: record.at)
    newest = delete.mark.at if delete.mark else successor.at - 1
    older = [arn for arn in oldest_first if delete.ours[arn].at <= newest]
    kept = [arn for arn in reversed(older) if not delete.ours[arn].former][: successor.keep - 1]
    live = delete.named if delete.named != delete.physical_id else None
    beyond = [arn for arn in older if arn not in (*kept, live)]
    # A repinned copy stays for as long as an older revision of its family does.
    copies = (arn for arn in delete.repinned if not any(_precedes(each, arn) for each in delete.ours.keys() - beyond))
    return (*beyond, *copies)


def _precedes(earlier: str, later: str) -> bool:
    return family_of(earlier) == family_of(later) and number_of(earlier) < number_of(later)
