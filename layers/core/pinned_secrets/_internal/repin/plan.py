"""What a repin would move in a region, from metadata alone."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of, stack_uuid, too_new
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.account.stacks import DeployedStack, all_stacks
from pinned_secrets._internal.account.survey import Definition, survey
from pinned_secrets._internal.account.usage import STARTERS, Usage, User, UserKind
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import in_parallel
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.revisions import Revision, family_of, short_name
from pinned_secrets._internal.stored.repins import has_latest_code
from pinned_secrets._internal.stored.snapshots import Owner


@dataclass(frozen=True, eq=False)
class Target:
    """One user of a revision, or a family's latest revision."""

    definition: Definition
    user: User | None
    revision: Revision
    secrets: tuple[Source, ...] = ()
    """Those that are to move. By default, all."""

    @property
    def pins(self) -> list[Pin]:
        """What a lost snapshot held may be something that only the function can tell."""
        pins = self.definition.pins[self.revision.name]
        return [pin for pin in pins if pin.is_of(self.secrets) or _is_nameless(pin)]

    @property
    def moves(self) -> list[Pin]:
        """A snapshot that is lost is written again, even at a version that the template fixes."""
        return [pin for pin in self.pins if pin.moves or pin.standing is Standing.LOST]

    @property
    def fixed(self) -> list[Pin]:
        return [pin for pin in self.pins if not pin.follows and pin.standing in (Standing.FIXED, Standing.BEHIND)]

    @property
    def stuck(self) -> list[Pin]:
        """Stale, and with no version to move to."""
        return [pin for pin in self.pins if pin.stale and pin not in (*self.moves, *self.fixed)]

    @property
    def doubts(self) -> list[str]:
        labels = [f"{pin.name}: {pin.reason}" for pin in self.pins if pin.standing is Standing.LABEL]
        return [*self.definition.doubts(self.revision, self.secrets), *labels]

    @property
    def due(self) -> bool:
        """Also if a repin that was cut short has left older code as the family's latest."""
        buried = self.takes_latest and not has_latest_code(self.revision)
        return (bool(self.moves) or buried) and self.definition.stack is not None and not too_new(self.revision)

    @property
    def left_behind(self) -> bool:
        """Whether it has a stale pin that no repin can move."""
        return bool(self.stuck or (self.moves and not self.due))

    @property
    def takes_latest(self) -> bool:
        return self.user is None or self.user.follows_family

    @property
    def owner(self) -> Owner:
        return Owner(*self.definition.key)

    def __str__(self) -> str:
        return str(self.user or f"family {family_of(self.revision.arn)}")


@dataclass(frozen=True)
class RegionPlan:
    """Every user of a pinned revision, whether or not it is due."""

    targets: list[Target]
    unseen: list[str] = field(default_factory=list)
    """Why there may be more."""

    @property
    def families(self) -> list[list[Target]]:
        """Those that are due, in the groups that one request moves."""
        groups: dict[tuple[Owner, str], list[Target]] = {}
        for target in self.targets:
            if target.due:
                groups.setdefault((target.owner, family_of(target.revision.arn)), []).append(target)
        return list(groups.values())


def plan_region(
    inventory: Inventory,
    stacks: Collection[DeployedStack],
    secrets: Collection[Source] = (),
    *,
    whole_region: bool = False,
    includes: Callable[[DeployedStack | None, User | None], bool] = lambda stack, user: True,
) -> RegionPlan:
    """For the definitions of those stacks, and for the services that they declare."""
    starters, unseen = _starters(inventory)
    users = [*_as_users(inventory.services), *starters]
    found = survey(inventory, stacks, users=users, orphans=whole_region, latest=True)
    targets = [each for each in _targets(found, secrets) if includes(each.definition.stack, each.user)]
    if not whole_region:
        others = set(users) - {user for definition in found for user in definition.users}
        in_parallel(DeployedStack.resources, stacks if others else ())
        declared = [
            user for user in others if any(each.logical_id_of(user) and includes(each, user) for each in stacks)
        ]
        targets += plan_users(inventory, declared, secrets).targets
    return RegionPlan(targets, unseen)


def plan_services(inventory: Inventory, services: Collection[ecs.Service], secrets: Collection[Source]) -> RegionPlan:
    return plan_users(inventory, _as_users(services), secrets)


def plan_users(inventory: Inventory, users: Collection[User], secrets: Collection[Source] = ()) -> RegionPlan:
    """For those users alone, whichever stacks their revisions come from."""
    if not users:
        return RegionPlan([])
    uuids = {stack_uuid(owner_of(each)) for each in inventory.revisions(user.revision for user in users)}
    stacks = [each for each in all_stacks(inventory.aws) if each.uuid in uuids or "" in uuids]
    return RegionPlan(list(_targets(survey(inventory, stacks, users=users, orphans=True), secrets)))


def _targets(definitions: list[Definition], secrets: Collection[Source]) -> Iterator[Target]:
    for definition in sorted(definitions, key=lambda each: each.key):
        for user, revision in sorted(definition.users.items(), key=lambda pair: pair[0]):
            yield Target(definition, user, revision, tuple(secrets))
        if definition.latest:
            yield Target(definition, None, definition.latest, tuple(secrets))


def _as_users(services: Collection[ecs.Service]) -> list[User]:
    """A revision that a service is leaving needs no repin."""
    return [User(UserKind.SERVICE, str(each), short_name(each.running)) for each in services if each.running]


def _starters(inventory: Inventory) -> tuple[list[User], list[str]]:
    """Services must still move if rules, schedules or pipes can't be searched."""
    usage, users, unseen = Usage(inventory.aws), [], []
    for kind in STARTERS:
        try:
            users += usage.readable_users([kind])
        except AwsError as error:
            unseen.append(f"{kind}s weren't searched: {failure(error)}")
    return users, [*unseen, *map(str, usage.unread_users())]


def _is_nameless(pin: Pin) -> bool:
    return pin.standing is Standing.LOST and not (pin.source or pin.selection.source)
