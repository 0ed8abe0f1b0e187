"""What a Delete means, and which revisions it ends. No AWS. In doubt, keep.

CloudFormation sends the same event when an update has succeeded, when one has failed, and when the resource goes.
It may send it twice, and late. The stack's status, the revision that the stack names, and each revision's record of
the one it replaced tell them apart.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pinned_secrets.revision import is_revision_arn, short_name
from pinned_secrets.stored.records import RevisionRecord

_STACK_GOING = ("DELETE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS")


@dataclass(frozen=True)
class DeleteFacts:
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


@dataclass(frozen=True)
class CleanupPlan:
    revisions: tuple[str, ...] = ()
    snapshots: bool = False
    """Whether the resource is gone, so that its snapshots may go too."""


def decide(delete: DeleteFacts) -> CleanupPlan:
    everything = CleanupPlan(tuple(sorted(delete.ours, key=lambda arn: delete.ours[arn].at)), snapshots=True)
    lives_on = is_revision_arn(delete.named) and delete.named != delete.physical_id
    stack_going, rolling_back = delete.status in _STACK_GOING, delete.status.startswith("UPDATE_ROLLBACK")

    if not is_revision_arn(delete.physical_id):  # A Create failed. It can have left only first revisions.
        only_its_own = all(not mark.previous and delete.properties in mark.properties for mark in delete.ours.values())
        return everything if (stack_going or rolling_back) and only_its_own and not lives_on else CleanupPlan()
    if stack_going and not lives_on:
        if not delete.foreign:
            return everything
        # Its tags were removed, if the stack vouches for it. If not, it was never ours.
        return (
            CleanupPlan((*everything.revisions, delete.physical_id), True)
            if delete.named == delete.physical_id
            else CleanupPlan()
        )

    successors = {arn: mark for arn, mark in delete.ours.items() if mark.previous == short_name(delete.physical_id)}
    if successors:
        return CleanupPlan() if rolling_back else CleanupPlan(_beyond_keep(delete, successors))
    if delete.mark is None:
        return CleanupPlan()
    if rolling_back and delete.mark.previous:  # The failed update's own revision.
        return CleanupPlan((delete.physical_id,) if delete.physical_id in delete.ours else ())
    return CleanupPlan() if lives_on else everything


def _beyond_keep(delete: DeleteFacts, successors: Mapping[str, RevisionRecord]) -> tuple[str, ...]:
    """The event proves success only as far as its successor. Whatever came later may yet roll back."""
    successor = successors.get(delete.named or "") or max(successors.values(), key=lambda mark: mark.at)
    newest = delete.mark.at if delete.mark else successor.at - 1
    older = sorted(
        (arn for arn, mark in delete.ours.items() if mark.at <= newest), key=lambda arn: -delete.ours[arn].at
    )
    live = delete.named if delete.named != delete.physical_id else None
    return tuple(arn for arn in reversed(older[successor.keep - 1 :]) if arn != live)
