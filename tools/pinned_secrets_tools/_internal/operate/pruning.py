"""Which snapshots `prune` deletes, and why it keeps the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.ownership import owner_of, too_new
from pinned_secrets._internal.account.usage import RUNNERS, Usage
from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.stored.snapshot_names import snapshot_owner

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

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._described: set[str] = set()
        self._holders: dict[str, list[str]] = {}
        self._newer_owners: set[str] = set()
        self.kept: list[Kept] = []
        self.too_new: list[str] = []

    def unused(self, min_age_days: float) -> list[str]:
        newest = self._inventory.aws.clock.now() * 1000 - min_age_days * _DAY_MILLISECONDS
        stored = sorted(self._inventory.all_snapshots(), key=lambda each: each.name)
        self.too_new += [each.too_new for each in stored if each.too_new]
        self._look()
        return self._not_kept((each.name, self._in_use(each.name) or _spared(each, newest)) for each in stored)

    def delete(self, names: Iterable[str]) -> list[str]:
        """Looks once more: a deploy can take up an old snapshot while the plan waits for an answer."""
        self._look()
        to_delete = self._not_kept((name, self._in_use(name)) for name in sorted(set(names)))
        self._inventory.progress(f"Deleting {len(to_delete)} snapshots")
        ssm.delete(self._inventory.aws, to_delete)
        return to_delete

    def _look(self) -> None:
        self._inventory.progress("Looking for revisions, services and tasks")
        usage = Usage(self._inventory.aws)
        new = [name for name in usage.revisions() if name not in self._described]
        runners: dict[str, list[str]] = {}
        for user in usage.users(RUNNERS):
            runners.setdefault(user.revision, []).append(str(user))
        for name, snapshots, owner, newer in self._inventory.summaries(new, _summary):
            holder = f"{name} ({_some(runners[name]) if name in runners else 'ACTIVE'})"
            for snapshot in snapshots:
                self._holders.setdefault(snapshot, []).append(holder)
            if newer:
                self._newer_owners.add(owner)
                self.too_new.append(newer)
        self._described.update(new)

    def _in_use(self, name: str) -> Reason | None:
        """A later release's tags may say that their resource needs more than its revisions name."""
        if name in self._holders:
            return Reason.IN_USE
        return Reason.TOO_NEW if snapshot_owner(name) in self._newer_owners else None

    def _not_kept(self, reasons: Iterable[tuple[str, Reason | None]]) -> list[str]:
        by_name = dict(reasons)
        self.kept += [Kept(name, reason, self._holders.get(name, [])) for name, reason in by_name.items() if reason]
        return [name for name, reason in by_name.items() if not reason]


def _summary(revision: Revision) -> tuple[str, set[str], str, str]:
    return revision.name, revision.snapshots, owner_of(revision), too_new(revision)


def _spared(stored: Stored, newest: float) -> Reason | None:
    if stored.description is None:
        return Reason.TOO_NEW if stored.too_new else Reason.UNREADABLE
    return Reason.TOO_YOUNG if stored.metadata.modified > newest else None


def _some(users: list[str]) -> str:
    return users[0] if len(users) == 1 else f"{users[0]} and {len(users) - 1} more"
