"""What `prune` deletes, and why it keeps the other snapshots."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.ownership import stack_uuid
from pinned_secrets._internal.account.usage import RUNNERS, Usage
from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets._internal.model.revisions import family_of, short_name
from pinned_secrets._internal.stored.snapshot_names import snapshot_owner
from pinned_secrets_tools._internal.operate.retiring import Retention, Summary, old_revisions

_DAY_MILLISECONDS = 86_400_000


class Reason(StrEnum):
    """Why a snapshot is kept."""

    IN_USE = "in use"
    TOO_YOUNG = "younger than --min-age"
    TOO_NEW = "in a later release's format"
    UNREADABLE = "not described as a snapshot"


@dataclass(frozen=True)
class Kept:
    """A snapshot that stays."""

    snapshot: str
    reason: Reason
    held_by: list[str]
    """Its revisions, each with the services and tasks that run it."""


class Pruning:
    """Describes each revision once, however often it looks. Any failure of the search is raised."""

    def __init__(self, inventory: Inventory, stack_uuids: Collection[str] | None = None) -> None:
        """With `stack_uuids`, only what those stacks made is ever deleted."""
        self._inventory, self._stack_uuids = inventory, stack_uuids
        self._described: dict[str, Summary] = {}
        self._newer_owners: set[str] = set()
        self.holders: dict[str, list[str]] = {}
        """The revisions that hold each snapshot, at the last look."""
        self.runners: dict[str, list[str]] = {}
        """The services and tasks that run each revision, at the last look."""
        self.kept: list[Kept] = []
        self.kept_revisions: dict[str, str] = {}
        """Those beyond the newest that stay, each with the reason."""
        self.too_new: list[str] = []

    def surplus(self, retention: Retention) -> list[str]:
        """The revisions to deregister."""
        aws = self._inventory.aws
        self._inventory.progress("Looking for old revisions")
        active = self._summaries(list(map(short_name, ecs.list_revisions(aws))))
        if unknown := set(retention.families) - {family_of(each.name) for each in active if each.owner}:
            raise UsageError(f"no ACTIVE revision of family {min(unknown)} is pinned. Check the name and --region.")
        old = old_revisions(aws, Usage(aws), active, retention)
        old = {name: reason for name, reason in old.items() if self._is_chosen(self._described[name].owner)}
        self.kept_revisions = {name: reason for name, reason in old.items() if reason}
        return [name for name, reason in old.items() if not reason]

    def deregister(self, names: Collection[str], retention: Retention) -> list[str]:
        """Looks once more: a service can be rolled back to an old revision while the plan waits for an answer."""
        still = [name for name in self.surplus(retention) if name in names]
        for done, name in enumerate(still):
            self._inventory.progress(f"Deregistering revisions: {done} of {len(still)}")
            ecs.deregister(self._inventory.aws, name)
        return still

    def unused(self, min_age_days: float, leaving: Collection[str] = ()) -> list[str]:
        """The snapshots to delete, once the `leaving` revisions have been deregistered."""
        newest = self._inventory.aws.clock.now() * 1000 - min_age_days * _DAY_MILLISECONDS
        stored = sorted(self._inventory.all_snapshots(), key=lambda each: each.name)
        stored = [each for each in stored if self._is_chosen(snapshot_owner(each.name))]
        self.too_new += [each.too_new for each in stored if each.too_new]
        self._look(leaving)
        return self._not_kept((each.name, self._in_use(each.name) or _spared(each, newest)) for each in stored)

    def delete(self, names: Iterable[str], deregistered: Collection[str] = ()) -> list[str]:
        """Looks once more: a deploy can take up an old snapshot while the plan waits for an answer."""
        self._look(deregistered)
        to_delete = self._not_kept((name, self._in_use(name)) for name in sorted(set(names)))
        self._inventory.progress(f"Deleting {len(to_delete)} snapshots")
        ssm.delete(self._inventory.aws, to_delete)
        return to_delete

    def overtaken(self, deleted: Collection[str], deregistered: Collection[str]) -> list[str]:
        """The revisions that have taken up one of those since the last look.

        A deploy registers and then looks for its snapshots. This deletes and then looks. So one sees the other.
        """
        names = map(short_name, ecs.list_revisions(self._inventory.aws) if deleted else ())
        active = self._summaries([name for name in names if name not in deregistered])
        gone = set(deleted)
        return [each.name for each in active if not gone.isdisjoint(each.parameters)]

    def _is_chosen(self, owner: str) -> bool:
        return self._stack_uuids is None or stack_uuid(owner) in self._stack_uuids

    def _look(self, leaving: Collection[str]) -> None:
        self._inventory.progress("Looking for revisions, services and tasks")
        usage = Usage(self._inventory.aws)
        in_use = self._summaries(usage.revisions(leaving))
        self.runners, self.holders = {}, {}
        for user in usage.users(RUNNERS):
            self.runners.setdefault(user.revision, []).append(str(user))
        for revision in in_use:
            for snapshot in revision.parameters:
                self.holders.setdefault(snapshot, []).append(revision.name)

    def _summaries(self, names: list[str]) -> list[Summary]:
        for each in self._inventory.summaries([name for name in names if name not in self._described], Summary.of):
            self._described[each.name] = each
            if each.too_new:
                self._newer_owners.add(each.owner)
                self.too_new.append(each.too_new)
        return [self._described[name] for name in names if name in self._described]

    def _in_use(self, name: str) -> Reason | None:
        """A later release's tags may say that their resource needs more than its revisions name."""
        if name in self.holders:
            return Reason.IN_USE
        return Reason.TOO_NEW if snapshot_owner(name) in self._newer_owners else None

    def _not_kept(self, reasons: Iterable[tuple[str, Reason | None]]) -> list[str]:
        by_name = dict(reasons)
        self.kept += [Kept(name, reason, self._held_by(name)) for name, reason in by_name.items() if reason]
        return [name for name, reason in by_name.items() if not reason]

    def _held_by(self, snapshot: str) -> list[str]:
        return [f"{name} ({_some(self.runners.get(name, ['ACTIVE']))})" for name in self.holders.get(snapshot, ())]


def _spared(stored: Stored, newest: float) -> Reason | None:
    if stored.description is None:
        return Reason.TOO_NEW if stored.too_new else Reason.UNREADABLE
    return Reason.TOO_YOUNG if stored.metadata.modified > newest else None


def _some(users: list[str]) -> str:
    return users[0] if len(users) == 1 else f"{users[0]} and {len(users) - 1} more"
