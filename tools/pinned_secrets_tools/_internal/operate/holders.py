"""Who holds a secret: its snapshots, the revisions that name them or it, and those revisions' users."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.ownership import owner_of, stack_uuid, too_new
from pinned_secrets._internal.account.pins import is_among, pins_in, version_in_label
from pinned_secrets._internal.account.usage import RUNNERS, User, UserKind
from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.revisions import Revision, Slot, short_name
from pinned_secrets._internal.stored.snapshot_names import label_of
from pinned_secrets._internal.stored.snapshots import Origin
from pinned_secrets_tools._internal.operate.lookup import any_version


@dataclass(frozen=True)
class Use:
    """One user of one version."""

    kind: str
    name: str
    stack: str | None
    """The stack that made the revision, or the revision that it is a clone of."""
    revision: str
    source: str
    version: str | None
    """`None` if it floats."""
    variables: list[str]
    snapshot_gone: bool
    """If so it can't start a task, but a task that it has started still holds the value."""


@dataclass(frozen=True)
class Holders:
    """All that holds a secret."""

    snapshots: list[str]
    revisions: list[str]
    services: list[str]
    running: list[str]
    """The revisions among them that have running tasks."""
    unreadable: list[str]
    """Snapshots whose sources aren't known, since their description has been changed or is too new."""
    recreated: bool
    """Whether a version number stands for several values, since the parameter was deleted and made again."""
    users: list[Use] = field(default_factory=list)
    too_new: list[str] = field(default_factory=list)
    """What a later release wrote."""
    incomplete: list[str] = field(default_factory=list)
    """Each part of the search that failed, and why."""
    possible_copies: list[str] = field(default_factory=list)
    """The snapshots that are too new to read."""
    native: list[str] = field(default_factory=list)
    """The revisions that name the version in Secrets Manager itself. A revocation doesn't stop them."""
    untraced: list[str] = field(default_factory=list)
    """The revisions with a composed value whose snapshot is gone, and of which nothing tells the sources."""


@dataclass(frozen=True)
class _Match:
    """A version that a revision has."""

    source: str
    version: str | None
    copied: bool = False
    snapshot_gone: bool = False
    other_version: bool = False
    """It floats, and one version is wanted: only a running task may have that."""


@dataclass(frozen=True)
class _Holding:
    """What is kept of a revision."""

    revision: str
    stack_uuid: str
    variables: dict[_Match, list[str]]
    too_new: str
    untraced: bool


def copies_among(stored: Sequence[Stored], wanted: Collection[Source]) -> dict[str, list[Origin]]:
    """The snapshots that hold one of those, in any part of their value."""
    described = {each.name: each.description.origins for each in stored if each.description}
    held = {name: [each for each in origins if is_among(each.source, wanted)] for name, origins in described.items()}
    return {name: origins for name, origins in held.items() if origins}


def lost_sources(inventory: Inventory, slot: Slot) -> list[Source]:
    """What a snapshot that is gone is known to have held: its one source, or the revoked ones of a composed value."""
    sole = [pin.source for pin in pins_in(slot, {}) if pin.source]
    return sole or inventory.revoked_in(slot.snapshot.name if slot.snapshot else "")


def _is_native(match: _Match) -> bool:
    return match.version is not None and not match.copied and not match.snapshot_gone


class Search:
    """One search of ECS, given the region's snapshots. With `reporting`, no failure stops it."""

    def __init__(
        self, inventory: Inventory, wanted: Collection[Source], stored: Sequence[Stored], *, reporting: bool = False
    ) -> None:
        self._inventory, self._wanted, self._stored, self._reporting = inventory, wanted, stored, reporting
        self._copies = copies_among(stored, wanted)
        self._any_version = [any_version(each) for each in wanted]
        self._existing = {each.name for each in stored}
        self._incomplete: list[str] = []
        self.matched = bool(self._copies) or any(each.too_new for each in stored)
        """Whether anything is or may be a copy or, once `holders` has run, any revision has the secret."""

    def holders(self, *, only_copies: bool = False) -> Holders:
        """With `only_copies`, a revision that names the source itself shows only in `users`."""
        users = {kind: self._users(kind) for kind in UserKind}
        holdings = self._holdings(users)
        self.matched |= any(not match.other_version for each in holdings for match in each.variables)
        revisions = [each.revision for each in holdings if self._holds(each, only_copies)]
        origins = {origin for held in self._copies.values() for origin in held}
        uses = self._uses([user for found in users.values() for user in found or ()], holdings)
        too_new_messages = [each.too_new for each in self._stored] + [each.too_new for each in holdings]
        return Holders(
            snapshots=sorted(self._copies),
            revisions=revisions,
            services=sorted({user.name for user in users[UserKind.SERVICE] or () if user.revision in revisions}),
            running=sorted({user.revision for user in users[UserKind.TASK] or ()}.intersection(revisions)),
            unreadable=[each.name for each in self._stored if not each.description],
            recreated=len(origins) > len({origin.source for origin in origins}),
            users=uses,
            too_new=list(filter(None, too_new_messages)),
            possible_copies=[each.name for each in self._stored if each.too_new],
            incomplete=self._incomplete,
            native=[each.revision for each in holdings if any(map(_is_native, each.variables))],
            untraced=[each.revision for each in holdings if each.untraced and each.revision not in revisions],
        )

    def _users(self, kind: UserKind) -> list[User] | None:
        """`None` if they can't be found. A policy written for an earlier release has rights only for the runners."""
        self._inventory.progress(f"Looking for {kind}s")
        try:
            found = self._inventory.usage.readable_users([kind])
        except AwsError as error:
            if kind in RUNNERS and not self._reporting:
                raise
            self._incomplete.append(f"{kind.capitalize()}s weren't searched: {failure(error)}.")
            return None
        self._incomplete += [f"The {each}." for each in self._inventory.usage.unread_users([kind])]
        return found

    def _holdings(self, users: dict[UserKind, list[User] | None]) -> list[_Holding]:
        inventory = self._inventory
        try:
            if all(users[kind] is not None for kind in RUNNERS):
                names = set(inventory.usage.revisions())
            else:
                names = set(map(short_name, ecs.list_revisions(inventory.aws)))
            names |= {user.revision for found in users.values() for user in found or ()}
            return [each for each in inventory.summaries(sorted(names), self._holding) if each]
        except AwsError as error:
            if not self._reporting:
                raise
            self._incomplete.append(f"Revisions weren't searched: {failure(error)}.")
            return []

    def _holding(self, revision: Revision) -> _Holding | None:
        variables: dict[_Match, list[str]] = {}
        for slot in revision.slots:
            for match in self._matches(slot):
                variables.setdefault(match, []).append(f"{slot.container}/{slot.variable}")
        newer = too_new(revision)
        untraced = any(self._is_gone(slot) and not lost_sources(self._inventory, slot) for slot in revision.slots)
        if not variables and not newer and not untraced:
            return None
        return _Holding(revision.name, stack_uuid(owner_of(revision)), variables, newer, untraced)

    def _is_gone(self, slot: Slot) -> bool:
        return slot.snapshot is not None and slot.snapshot.name not in self._existing

    def _matches(self, slot: Slot) -> Iterator[_Match]:
        if slot.snapshot is None:
            if slot.source and is_among(slot.source, self._wanted):
                yield _Match(slot.source.name, slot.source.version or None)
            elif slot.source and not slot.source.version and is_among(slot.source, self._any_version):
                yield _Match(slot.source.name, None, other_version=True)
        elif slot.snapshot.name in self._existing:
            for origin in self._copies.get(slot.snapshot.name, ()):
                yield _Match(origin.source.name, origin.source.version, copied=True)
        elif lost := [each for each in lost_sources(self._inventory, slot) if is_among(each, self._wanted)]:
            yield from (_Match(each.name, each.version, snapshot_gone=True) for each in lost)
        else:
            for source in self._wanted:
                if version := version_in_label(label_of(slot.snapshot.name), source):
                    yield _Match(source.name, version, snapshot_gone=True)
                    break

    def _holds(self, holding: _Holding, only_copies: bool) -> bool:
        return any(
            each.copied or each.snapshot_gone or not (only_copies or each.other_version) for each in holding.variables
        )

    def _uses(self, users: list[User], holdings: list[_Holding]) -> list[Use]:
        by_revision = {each.revision: each for each in holdings if each.variables}
        joined = [(user, by_revision[user.revision]) for user in users if user.revision in by_revision]
        stacks = self._stack_names({holding.stack_uuid for _, holding in joined} - {""})
        return [
            Use(
                kind=user.kind,
                name=user.name,
                stack=stacks.get(holding.stack_uuid),
                revision=user.revision,
                source=match.source,
                version=match.version,
                variables=variables,
                snapshot_gone=match.snapshot_gone,
            )
            for user, holding in joined
            for match, variables in holding.variables.items()
        ]

    def _stack_names(self, uuids: set[str]) -> dict[str, str]:
        try:
            return cloudformation.stack_names(self._inventory.aws, uuids)
        except AwsError as error:
            self._incomplete.append(f"Stacks' names aren't shown: {failure(error)}.")
            return {}
