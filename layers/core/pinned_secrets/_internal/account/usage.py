"""Who still needs a revision or a snapshot: the one rule for Delete, `prune`, `where` and `status`.

A revision is in use while it has a user. A snapshot is in use while an ACTIVE revision, a service or a task holds it.
A search that can't finish raises, so that nothing is taken for unused. To add a kind of user, add it to `UserKind`,
and give `Usage` a method that finds them.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from pinned_secrets._internal.aws import ecs, events
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws, in_parallel
from pinned_secrets._internal.model.revisions import Revision, family_of, short_name

_Named = Iterable[tuple[str, str]]
"""Users' names, each with the task definition that it names."""
_CLOCK_SKEW = timedelta(minutes=1)
"""Between two of AWS's services."""


class UserKind(StrEnum):
    """What can start or run a task."""

    SERVICE = "service"
    TASK = "task"
    RULE = "rule"
    SCHEDULE = "schedule"
    PIPE = "pipe"


RUNNERS = (UserKind.SERVICE, UserKind.TASK)
"""These go on with a revision that has been deregistered."""
STARTERS = tuple(kind for kind in UserKind if kind not in RUNNERS)
"""These can start only an ACTIVE revision."""


@dataclass(frozen=True, order=True)
class User:
    """Something that runs a revision, or will start it."""

    kind: UserKind
    name: str
    revision: str
    """As `family:number`."""
    follows_family: bool = False
    """Whether it names only the family, and so takes whichever ACTIVE revision is the latest."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class UnreadUser:
    """A rule, a schedule or a pipe that is under a customer key, so that what it starts isn't known."""

    kind: UserKind
    starter: events.Starter

    def __str__(self) -> str:
        return f"{self.kind} {self.starter.name} can't be read without kms:Decrypt on its key"

    def might_start(self, revision: Revision, *, latest: bool) -> bool:
        """It can't name a revision that was registered after its last change, but it can name the family alone."""
        changed, registered = self.starter.changed, revision.definition.get("registeredAt")
        return latest or not (changed and registered) or registered < changed + _CLOCK_SKEW


class Usage:
    """One look at a region. With `families`, it reports only the users of those."""

    def __init__(self, aws: Aws, families: Collection[str] | None = None) -> None:
        self._aws, self._families = aws, families
        self._clusters: list[str] | None = None
        self._users: dict[UserKind, list[User]] = {}
        self._unread: dict[UserKind, list[UnreadUser]] = {}
        self._latest: dict[str, str | None] = {}

    def users(self, kinds: Iterable[UserKind] = UserKind) -> list[User]:
        kinds = list(kinds)
        users = self.readable_users(kinds)
        for unread in self.unread_users(kinds):
            raise AwsError("Searching for users", "KeyUnusable", str(unread))
        return users

    def readable_users(self, kinds: Iterable[UserKind] = UserKind) -> list[User]:
        """For a caller that goes on to ask `unread_users` or `might_start`."""
        return [user for kind in kinds for user in self._users_of_kind(kind)]

    def unread_users(self, kinds: Iterable[UserKind] = STARTERS) -> list[UnreadUser]:
        """Those that the searches so far have met."""
        return [each for kind in kinds for each in self._unread.get(kind, ())]

    def might_start(self, name: str, *, by_family: bool = True) -> list[UnreadUser]:
        """The unread users that can't be ruled out for that revision."""
        if not (unread := self.unread_users()) or not (revision := ecs.describe(self._aws, name)):
            return []
        latest = by_family and self._latest_of(family_of(name)) == revision.name
        return [each for each in unread if each.might_start(revision, latest=latest)]

    def revisions(self, leaving: Collection[str] = ()) -> list[str]:
        """Those whose snapshots are in use, as `family:number`. `leaving` are about to be deregistered."""
        enough = self._aws.budget.left + len(leaving)
        active = set(map(short_name, ecs.list_revisions(self._aws, enough=enough))) - set(map(short_name, leaving))
        self._aws.budget.expect(len(active))
        return sorted(active | {user.revision for user in self.users(RUNNERS)})

    def snapshot_holders(self, revisions: Collection[str]) -> dict[str, list[str]]:
        """Each snapshot that those revisions hold, with the revisions that hold it."""

        def snapshots(name: str) -> set[str]:
            revision = ecs.describe(self._aws, name)
            return revision.parameters if revision else set()

        self._aws.budget.expect(len(revisions))
        holders: dict[str, list[str]] = {}
        for revision, held in zip(revisions, in_parallel(snapshots, revisions), strict=True):
            for snapshot in held:
                holders.setdefault(snapshot, []).append(revision)
        return holders

    def _users_of_kind(self, kind: UserKind) -> list[User]:
        finders: dict[UserKind, Callable[[], _Named]] = {
            UserKind.SERVICE: self._services,
            UserKind.TASK: self._tasks,
            UserKind.RULE: lambda: self._started(kind, events.rules(self._aws, self._cluster_arns)),
            UserKind.SCHEDULE: lambda: self._started(kind, events.schedules(self._aws)),
            UserKind.PIPE: lambda: self._started(kind, events.pipes(self._aws)),
        }
        if kind not in self._users:
            self._users[kind] = sorted(set(self._resolved(kind, finders[kind]())))
        return self._users[kind]

    def _started(self, kind: UserKind, found: Iterable[events.Starter]) -> _Named:
        starters = list(found)
        self._unread[kind] = [UnreadUser(kind, each) for each in starters if each.needs_key]
        return [(each.name, definition) for each in starters for definition in each.definitions]

    def _services(self) -> _Named:
        services = ecs.all_services(self._aws, self._cluster_arns())
        return [(str(service), revision) for service in services for revision in service.revisions]

    def _tasks(self) -> _Named:
        families: Collection[str | None] = self._families or [None]
        places = [(cluster, family) for cluster in self._cluster_arns() for family in families]
        found = in_parallel(lambda place: ecs.running_tasks(self._aws, *place), places)
        return [(arn.partition("/")[2], revision) for tasks in found for arn, revision in tasks.items()]

    def _cluster_arns(self) -> list[str]:
        if self._clusters is None:
            self._clusters = ecs.clusters(self._aws)
        return self._clusters

    def _resolved(self, kind: UserKind, found: _Named) -> Iterator[User]:
        for name, written in found:
            family = family_of(written)
            if self._families is not None and family not in self._families:
                continue
            if short_name(written) != family:
                yield User(kind, name, short_name(written))
            elif latest := self._latest_of(family):
                yield User(kind, name, latest, follows_family=True)

    def _latest_of(self, family: str) -> str | None:
        if family not in self._latest:
            newest = ecs.list_revisions(self._aws, family, enough=1)
            self._latest[family] = short_name(newest[0]) if newest else None
        return self._latest[family]
