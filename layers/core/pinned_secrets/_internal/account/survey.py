"""Finding every pinned task definition of a region, what runs it, and how its pins stand.

A stack costs one call, for its template, and a revision one. In a small fleet, each stack is also asked which revisions
it holds. In a large one, it is asked only if nothing else tells.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from pinned_secrets._internal.account.drift import Drift, Relation, drift
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.labels import with_labels
from pinned_secrets._internal.account.ownership import is_pipelines, owner_of, readable_record, stack_uuid, too_new
from pinned_secrets._internal.account.pins import Pin, Standing, pins_in, selections_for
from pinned_secrets._internal.account.processed import Selection
from pinned_secrets._internal.account.sources import Sources
from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.account.usage import STARTERS, UnreadUser, Usage, User, UserKind
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.session import Aws, in_parallel
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.phases import Phase
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.revisions import Revision, Slot, family_of, is_revision_arn, number_of, short_name
from pinned_secrets._internal.preflight.spec import name_of
from pinned_secrets._internal.stored.repins import has_latest_code, repin_on
from pinned_secrets._internal.stored.snapshots import Owner
from pinned_secrets._internal.template.rename import referenced

SMALL_FLEET = 200
"""In services, rules, schedules and pipes."""
_WORTH_A_LISTING = 100
"""Listing a region's revisions takes a call for each hundred, which is less than asking this many stacks."""


@dataclass(eq=False)
class Definition:
    """A stack's pinned task definition, and what runs it."""

    stack: DeployedStack | None
    """`None` if it has been deleted."""
    logical_id: str
    own: Revision | None = None
    """The revision that the stack holds. `None` if it holds none, or wasn't asked since only clones run."""
    users: dict[User, Revision] = field(default_factory=dict)
    pins: dict[str, list[Pin]] = field(default_factory=dict)
    """Of each of those revisions, by its name."""
    unread: list[UnreadUser] = field(default_factory=list)
    """What may start it too, but can't be read."""
    latest: Revision | None = None
    """Its family's latest revision, if that was asked for, and no user is likely to have it."""

    @property
    def key(self) -> tuple[str, str]:
        """The same in every survey."""
        return self.stack.id if self.stack else "", self.logical_id

    @property
    def name(self) -> str:
        """As the user wrote it."""
        if self.stack is None:
            return self.logical_id
        return name_of(self.stack.processed().properties(self.logical_id), Owner(self.stack.id, self.logical_id))

    @property
    def revisions(self) -> Collection[Revision]:
        return {each.name: each for each in (*self.users.values(), self.own, self.latest) if each}.values()

    def selections(self, revision: Revision, slot: Slot) -> list[Selection]:
        """How the template chooses the versions of that variable."""
        return selections_for(self.stack.processed() if self.stack else None, self.logical_id, revision, slot)

    def doubts(self, revision: Revision, secret: Collection[Source] = ()) -> list[str]:
        """Why it isn't known how one of its revisions stands."""
        unknown = (pin for pin in self.pins[revision.name] if pin.standing is Standing.UNKNOWN and pin.is_of(secret))
        return list(dict.fromkeys(filter(None, [too_new(revision), *(f"{pin.name}: {pin.reason}" for pin in unknown)])))

    def behind(self, secret: Collection[Source] = ()) -> dict[User, str]:
        """The users that have a stale pin, each with a line that says which."""
        stale = {
            user: [pin for pin in self.pins[user.revision] if pin.stale and pin.is_of(secret)] for user in self.users
        }
        return {
            user: f"{user} runs {user.revision}: {', '.join(map(str, pins))}" for user, pins in stale.items() if pins
        }

    def drift_of(self, revision: Revision) -> Drift:
        if self.own:
            return drift(revision, self.own)
        return Drift(Relation.CLONE if is_pipelines(revision) else Relation.ROLLBACK, repinned=bool(repin_on(revision)))


def survey(
    inventory: Inventory,
    stacks: Collection[DeployedStack],
    *,
    orphans: bool = False,
    thorough: bool = False,
    frugal: bool = False,
    users: Collection[User] | None = None,
    latest: bool = False,
) -> list[Definition]:
    """The definitions of those stacks. With `orphans`, also those of deleted stacks that something still runs.

    Unless the `users` are given, it looks for all but running tasks. If it is `frugal`, a stack is asked for its own
    revision only where a pin's standing depends on that.
    """
    usage = Usage(inventory.aws)
    if users is None:
        users = usage.readable_users((UserKind.SERVICE, *STARTERS))
    described = {each.name: each for each in inventory.revisions(user.revision for user in users)}
    running = {user: described[user.revision] for user in users if user.revision in described}

    by_owner: dict[str, dict[User, Revision]] = {}
    for user, revision in running.items():
        by_owner.setdefault(owner_of(revision), {})[user] = revision
    unclaimed = by_owner.pop("", {})

    in_use = {stack_uuid(path) for path in by_owner}
    found = in_parallel(lambda stack: _definitions(stack, in_use=stack.uuid in in_use), stacks)
    definitions = [each for listed in found for each in listed]
    for each in definitions:
        each.users = by_owner.pop(Owner(each.stack.id, each.logical_id).path, {}) if each.stack else {}

    small = sum(user.kind is not UserKind.TASK for each in definitions for user in each.users) <= SMALL_FLEET
    if frugal:
        asked = list(filter(_fixed_at_deploy, definitions))
    else:
        asked = definitions if thorough or small else _not_evident(inventory, definitions)
    _ask_stacks(inventory, asked)
    _claim(asked, unclaimed)

    by_uuid = {stack.uuid: stack for stack in stacks}
    for path, left in by_owner.items():
        uuid, _, logical_id = path.partition("/")
        if orphans or uuid in by_uuid:
            definitions.append(Definition(by_uuid.get(uuid), logical_id, users=left))
    definitions = [each for each in definitions if each.revisions]
    judge(inventory, definitions, latest=latest)
    for each in definitions:
        each.unread = usage.unread_users()
    return definitions


def judge(inventory: Inventory, definitions: list[Definition], *, latest: bool) -> None:
    """Sets the `pins` of each and, if asked, its `latest`."""
    if latest:
        in_parallel(lambda definition: _find_latest(inventory, definition), definitions)
    _judge_pins(inventory, definitions)
    in_parallel(lambda definition: _ask_labels(inventory.aws, definition), definitions)


def _definitions(stack: DeployedStack, *, in_use: bool) -> list[Definition]:
    if in_use or any(resource.type == RESOURCE_TYPE for resource in stack.resources().values()):
        return [Definition(stack, name) for name in stack.processed().definitions]
    return []


def _fixed_at_deploy(definition: Definition) -> bool:
    """Whether only CloudFormation knows a version that the template fixes, as it does a declared secret's."""
    found = (definition.selections(revision, slot) for revision in definition.users.values() for slot in revision.slots)
    return any(each.fixed and each.source is None for selections in found for each in selections)


def _not_evident(inventory: Inventory, definitions: list[Definition]) -> list[Definition]:
    """Sets `own` where a running revision shows that it is the stack's. Returns the definitions that need asking."""

    def settle(definition: Definition, latest: Collection[str]) -> bool:
        stack, revisions = definition.stack, list(definition.users.values())
        if stack is None or stack.busy:
            return False
        succeeded = Phase.of(stack.details.status) is Phase.SETTLED
        for revision in revisions:
            record = readable_record(revision) if revision.active else None
            of_last_deploy = record and succeeded and record.at >= stack.details.updated
            if of_last_deploy or (record and revision.name in latest and not record.families):
                definition.own = revision
                return True
        return bool(revisions) and all(map(_is_clone, revisions))

    left = [each for each in definitions if not settle(each, ())]
    if sum(bool(each.users) for each in left) <= _WORTH_A_LISTING:
        return left
    latest = set({family_of(arn): short_name(arn) for arn in reversed(ecs.list_revisions(inventory.aws))}.values())
    return [each for each in left if not settle(each, latest)]


def _is_clone(revision: Revision) -> bool:
    return revision.active and is_pipelines(revision)


def _ask_stacks(inventory: Inventory, definitions: list[Definition]) -> None:
    in_parallel(DeployedStack.resources, dict.fromkeys(each.stack for each in definitions if each.stack))
    resources = [each.stack.resources().get(each.logical_id) if each.stack else None for each in definitions]
    arns = [resource.physical_id if resource else "" for resource in resources]
    described = {each.arn: each for each in inventory.revisions(filter(is_revision_arn, arns))}
    for definition, arn in zip(definitions, arns, strict=True):
        definition.own = described.get(arn)


def _claim(definitions: list[Definition], unclaimed: dict[User, Revision]) -> None:
    """A revision without tags or snapshots belongs to a definition by its family, or by the resource that runs it."""
    for definition in definitions:
        stack, own = definition.stack, definition.own
        if stack is None or own is None:
            continue
        for user, revision in unclaimed.items():
            member = stack.logical_id_of(user)
            names_it = member and definition.logical_id in referenced(stack.processed().properties(member))
            if names_it or family_of(revision.arn) == family_of(own.arn):
                definition.users[user] = revision


def _find_latest(inventory: Inventory, definition: Definition) -> None:
    """It costs no call while something runs the stack's revision, or a later release."""
    own = definition.own
    if own is None:
        return
    family = family_of(own.arn)
    for user, revision in definition.users.items():
        not_older = family_of(revision.arn) == family and number_of(revision.arn) >= number_of(own.arn)
        if not_older and (user.follows_family or has_latest_code(revision)):
            return
    for revision in inventory.revisions(ecs.list_revisions(inventory.aws, family, enough=1)[:1]):
        if owner_of(revision) in ("", Owner(*definition.key).path):
            definition.latest = revision


def _judge_pins(inventory: Inventory, definitions: list[Definition]) -> None:
    sources = Sources(inventory)
    stored = sources.snapshots(revision for each in definitions for revision in each.revisions)
    held = [
        (definition, revision, pin)
        for definition in definitions
        for revision in definition.revisions
        for slot in revision.slots
        for pin in pins_in(slot, stored, definition.selections(revision, slot))
    ]
    for definition in definitions:
        definition.pins = {revision.name: [] for revision in definition.revisions}
    for (definition, revision, _), pin in zip(held, sources.judged([pin for _, _, pin in held]), strict=True):
        definition.pins[revision.name].append(pin)
    for definition in definitions:
        own = definition.pins[definition.own.name] if definition.own else []
        definition.pins = {name: [_against_own(pin, own) for pin in pins] for name, pins in definition.pins.items()}


def _ask_labels(aws: Aws, definition: Definition) -> None:
    if definition.stack:
        owner = Owner(definition.stack.id, definition.logical_id)
        for revision in definition.revisions:
            definition.pins[revision.name] = with_labels(aws, owner, revision, definition.pins[revision.name])


def _against_own(pin: Pin, own: Collection[Pin]) -> Pin:
    """A fixed pin is behind if the stack's revision has moved on, as when a declared secret is rotated."""
    versions = [each.pinned for each in own if each.place == pin.place]
    if pin.standing is Standing.FIXED and versions and pin.pinned not in versions:
        return replace(pin, standing=Standing.BEHIND, current=versions[0])
    return pin
