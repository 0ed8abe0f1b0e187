"""A region's revisions, services and snapshots, each fetched at most once. A failed call is never passed over."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pinned_secrets.aws import ecs, ssm
from pinned_secrets.aws.session import Aws, in_parallel
from pinned_secrets.names import REVOCATION_ROOT, SNAPSHOT_ROOT
from pinned_secrets.reference import Location, Parameter
from pinned_secrets.revision import Revision, short_name
from pinned_secrets.stored._formats import NewerFormat
from pinned_secrets.stored.snapshots import Description, read_description
from pinned_secrets_tools.errors import UsageError


@dataclass(frozen=True)
class Stored:
    """A snapshot that exists."""

    metadata: ssm.Metadata
    description: Description | None
    """`None` if someone has changed it, or this is no snapshot of ours."""

    @property
    def name(self) -> str:
        return self.metadata.name


class Inventory:
    def __init__(self, aws: Aws, home: Location) -> None:
        self.aws, self.home = aws, home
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
        for service in self.services:
            for revision in service.revisions:
                found.setdefault(short_name(revision), []).append(str(service))
        return found

    @cached_property
    def running(self) -> set[str]:
        """The revisions of running tasks."""
        return set().union(
            *in_parallel(lambda cluster: ecs.running_revisions(self.aws, cluster), ecs.clusters(self.aws))
        )

    def revisions_in_use(self) -> list[Revision]:
        """Every ACTIVE revision, and every other that a service or a running task has."""
        return self.revisions([*ecs.list_revisions(self.aws), *self.runners, *self.running])

    @cached_property
    def markers(self) -> dict[str, int]:
        return ssm.times(self.aws, REVOCATION_ROOT)

    def all_snapshots(self) -> list[Stored]:
        """Listed afresh each time."""
        return [self.stored(each) for each in ssm.search(self.aws, "BeginsWith", [SNAPSHOT_ROOT])]

    def snapshots_of(self, revisions: Iterable[Revision]) -> dict[str, Stored]:
        wanted: list[Parameter] = [slot.snapshot for revision in revisions for slot in revision.slots if slot.snapshot]
        return {each.name: self.stored(each) for each in ssm.describe(self.aws, wanted).values()}

    def stored(self, metadata: ssm.Metadata) -> Stored:
        try:
            return Stored(metadata, read_description(metadata.description, self.home))
        except NewerFormat:
            return Stored(metadata, None)
