"""A region's revisions, services and snapshots, each fetched at most once. A failed call is never passed over."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.usage import Usage, UserKind
from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets._internal.aws.session import Aws, chunks, in_parallel
from pinned_secrets._internal.model.names import REVOCATION_ROOT, SNAPSHOT_ROOT
from pinned_secrets._internal.model.references import Location, Source
from pinned_secrets._internal.model.revisions import Revision, Slot, short_name
from pinned_secrets._internal.stored.formats import NewerFormat
from pinned_secrets._internal.stored.revocations import Revocation, copy_id, read_marker
from pinned_secrets._internal.stored.snapshots import Description, read_description

T = TypeVar("T")

_PROGRESS_STEP = 50
_REVISIONS_A_STEP = 100


@dataclass(frozen=True)
class Stored:
    """A snapshot that exists."""

    metadata: ssm.Metadata
    description: Description | None
    """`None` if someone has changed it, or this is no snapshot of ours, or it is too new."""
    too_new: str = ""
    """What to say, if a later release wrote it."""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def fault(self) -> str:
        """How it has been tampered with."""
        if self.too_new:
            return ""
        if self.metadata.version != 1:
            return "has been overwritten"
        ours = self.metadata.secure and self.description
        return "" if ours else "has been replaced by a parameter that the provider didn't write"


class Inventory:
    """One view of a region."""

    def __init__(self, aws: Aws, home: Location) -> None:
        self.aws, self.home = aws, home
        self.usage = Usage(aws)
        self.progress: Callable[[str], None] = lambda step: None
        """Told how far a long search is."""
        self._revisions: dict[str, Revision | None] = {}

    def revisions(self, names: Iterable[str]) -> list[Revision]:
        """By ARN or `family:number`. Those that don't exist are left out."""
        wanted = {short_name(name): name for name in names}
        new = [name for name in wanted if name not in self._revisions]
        self._revisions |= zip(new, in_parallel(lambda name: ecs.describe(self.aws, wanted[name]), new), strict=True)
        return [revision for name in wanted if (revision := self._revisions[name])]

    def revision(self, name: str) -> Revision:
        if found := self.revisions([name]):
            return found[0]
        raise UsageError(f"{self.home.region} has no task definition {name}. Give family:number or an ARN.")

    def summaries(self, names: Sequence[str], summarise: Callable[[Revision], T]) -> list[T]:
        """Keeps only a summary of each revision that exists: a region's revisions may not fit in memory."""

        def summary(name: str) -> list[T]:
            revision = ecs.describe(self.aws, name)
            return [summarise(revision)] if revision else []

        found: list[T] = []
        for step, batch in enumerate(chunks(names, _REVISIONS_A_STEP)):
            self.progress(f"Reading revisions: {step * _REVISIONS_A_STEP} of {len(names)}")
            found += [each for one in in_parallel(summary, batch) for each in one]
        return found

    def active_revisions(self) -> list[Revision]:
        """Listed afresh each time."""
        return self.revisions(ecs.list_revisions(self.aws))

    @cached_property
    def services(self) -> list[ecs.Service]:
        return ecs.all_services(self.aws)

    @cached_property
    def runners(self) -> dict[str, list[str]]:
        """The services that may start a task from each revision, by its `family:number`."""
        found: dict[str, list[str]] = {}
        for user in self.usage.users([UserKind.SERVICE]):
            found.setdefault(user.revision, []).append(user.name)
        return found

    @cached_property
    def running(self) -> set[str]:
        """The ARNs of the revisions of running tasks."""
        tasks = self.usage.users([UserKind.TASK])
        return {self.home.arn("ecs", f"task-definition/{task.revision}") for task in tasks}

    def revisions_in_use(self) -> list[Revision]:
        """Every revision whose snapshots are in use."""
        return self.revisions(self.usage.revisions())

    @cached_property
    def markers(self) -> dict[str, int]:
        """The time of every revocation in the region, by its marker's name."""
        return {each.marker: each.at for each in self.revocations}

    @cached_property
    def revocations(self) -> list[Revocation]:
        markers = ssm.search(self.aws, "BeginsWith", [REVOCATION_ROOT])
        return [read_marker(each.name, each.modified, each.description, self.home) for each in markers]

    def revoked_in(self, snapshot: str) -> list[Source]:
        """The versions whose revocation deleted that composed snapshot."""
        return [each.version for each in self.revocations if each.version and copy_id(snapshot) in each.copies]

    def all_snapshots(self) -> list[Stored]:
        """Listed afresh each time."""
        found: list[Stored] = []
        for each in ssm.search(self.aws, "BeginsWith", [SNAPSHOT_ROOT]):
            if len(found) % _PROGRESS_STEP == 0:
                self.progress(f"Listing snapshots: {len(found)} so far")
            found.append(self.stored(each))
        return found

    def snapshots_of(self, revisions: Iterable[Revision]) -> dict[str, Stored]:
        return self.snapshots_in(slot for revision in revisions for slot in revision.slots)

    def snapshots_in(self, slots: Iterable[Slot]) -> dict[str, Stored]:
        """Those that exist, by name."""
        wanted = [slot.snapshot for slot in slots if slot.snapshot]
        return {each.name: self.stored(each) for each in ssm.describe(self.aws, wanted).values()}

    def stored(self, metadata: ssm.Metadata) -> Stored:
        try:
            return Stored(metadata, read_description(metadata.description, self.home))
        except NewerFormat as error:
            return Stored(metadata, None, too_new=f"{metadata.name}: {error}")
