"""What `status` reports of a region. Whatever may hide an old version or a failing launch is a row or a note."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pinned_secrets._internal.account.drift import Drift
from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.account.images import ecr_images, unavailable
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of, too_new
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.account.survey import Definition, judge, survey
from pinned_secrets._internal.account.usage import STARTERS, Usage, User, UserKind
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import in_parallel
from pinned_secrets._internal.model.images import Image
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.repin.automatic.stages import State, Step
from pinned_secrets_tools._internal.operate.automatic import automatic_steps
from pinned_secrets_tools._internal.operate.naming import Scope
from pinned_secrets_tools._internal.operate.unpinned import floating_pins, native_pins


@dataclass(frozen=True)
class Row:
    """One user of a revision, or a definition that has none."""

    region: str
    stack: str | None
    definition: Definition | None
    """`None` if the revision is not ours."""
    user: User | None
    revision: Revision
    pins: list[Pin]
    stack_behind: list[Pin] = field(default_factory=list)
    """The stale pins of the stack's own revision, if this row's are in order."""
    images: Mapping[Image, AwsError | None] = field(default_factory=dict)
    """Its pinned images that are gone, with `None`, or that can't be looked up."""
    automatic: Step | None = None
    """What the automatic pass does with it, if its definition has `AutoRepin`."""

    @property
    def is_task(self) -> bool:
        return self.user is not None and self.user.kind is UserKind.TASK

    @property
    def drift(self) -> Drift | None:
        return self.definition.drift_of(self.revision) if self.definition and self.stack else None

    @property
    def missing_images(self) -> list[Image]:
        return [image for image, error in self.images.items() if error is None]

    @property
    def stale(self) -> bool:
        return any(pin.stale for pin in self.pins) or bool(self.missing_images)

    @property
    def uncertain(self) -> bool:
        """Whether it may be stale. A policy that has no right to look images up is only told so."""
        unreadable = any(error and not error.denied for error in self.images.values())
        return unreadable or any(pin.standing.uncertain for pin in self.pins) or bool(too_new(self.revision))

    def notes(self) -> Iterator[str]:
        """What the row's few words leave unsaid."""
        yield from filter(None, [too_new(self.revision)])
        for pin in self.pins:
            if pin.reason:
                yield f"{pin.name}: {pin.reason.rstrip('.')}."
            if undone := pin.rolled_back:
                yield (
                    f"{pin.name}: the stack that declares it has rolled back version {undone.last}. Deploys and "
                    f"repins take version {undone.kept}, but whatever reads it unpinned gets version {undone.last}. "
                    "To end this, deploy that stack with a higher Serial or new ciphertext."
                )
        if (step := self.automatic) and step.why and self.user:
            yield step.why if step.state is State.UNKNOWN else f"{self.user} (AutoRepin: {step.state}): {step.why}"
        if self.stack_behind:
            yield (
                f"Stack {self.stack} is still behind ({', '.join(dict.fromkeys(map(str, self.stack_behind)))}). Its "
                "next deploy catches up, and a rollback of that deploy returns to the old version."
            )
        for image, error in self.images.items():
            if error:
                yield f"It isn't known whether pinned images are still in ECR: {failure(error)}."
            else:
                yield f"{self.revision.name} can't start tasks: {image} is gone from ECR. Push it again."


@dataclass(frozen=True)
class RegionStatus:
    """The rows, and why there may be more."""

    rows: list[Row]
    incomplete: list[str]


def region_status(
    inventory: Inventory,
    scope: Scope,
    secret: Collection[Source],
    *,
    whole_region: bool,
) -> RegionStatus:
    """With a secret, only its users, among which are then running tasks and those that don't pin it."""
    usage = Usage(inventory.aws)
    users = usage.readable_users(UserKind if secret else (UserKind.SERVICE, *STARTERS))
    definitions = survey(inventory, scope.stacks, orphans=whole_region, users=users)
    if idle := list(filter(_is_idle, definitions)):
        judge(inventory, idle, latest=True)
    rows = [row for definition in definitions for row in _rows(inventory.home.region, definition, secret)]
    if secret:
        rows += _outsiders(inventory, set(users) - {row.user for row in rows}, secret)
        floating = floating_pins(inventory, {row.user: row.revision for row in rows if row.user}, secret)
        rows = [replace(row, pins=[*row.pins, *floating[row.user]]) if row.user else row for row in rows]
        rows = _named_stacks([row for row in rows if _concerns_secret(row)], scope.stacks, whole_region)
    by_name = {stack.name: stack for stack in scope.stacks}
    rows = _with_images(inventory, [row for row in rows if scope.includes(by_name.get(row.stack or ""), row.user)])
    steps = automatic_steps(inventory, definitions, scope.stacks if whole_region else None)
    rows = [replace(row, automatic=steps.get(row.user)) if row.user else row for row in rows]
    rows.sort(key=lambda row: (row.stack or "", row.definition.name if row.definition else "", str(row.user)))
    return RegionStatus(rows, [f"This report may be incomplete: {each}." for each in usage.unread_users()])


def _rows(region: str, definition: Definition, secret: Collection[Source]) -> Iterator[Row]:
    """If nothing runs a definition, its family's latest has the row where that stands otherwise, as after a repin."""
    own, latest = definition.own, definition.latest
    behind = _stale_pins(definition, own, secret) if own else []
    users: list[tuple[User | None, Revision]] = [*definition.users.items()]
    if own and _is_idle(definition):
        differs = latest and _stale_pins(definition, latest, secret) != behind
        users.append((None, latest if latest and differs else own))
    for user, revision in users:
        pins = [pin for pin in definition.pins[revision.name] if pin.is_of(secret)]
        stale = {pin.place for pin in pins if pin.stale}
        stack = definition.stack.name if definition.stack else None
        yield Row(region, stack, definition, user, revision, pins, [pin for pin in behind if pin.place not in stale])


def _is_idle(definition: Definition) -> bool:
    return all(user.kind is UserKind.TASK for user in definition.users)


def _stale_pins(definition: Definition, revision: Revision, secret: Collection[Source]) -> list[Pin]:
    return [pin for pin in definition.pins[revision.name] if pin.stale and pin.is_of(secret)]


def _outsiders(inventory: Inventory, users: Collection[User], secret: Collection[Source]) -> list[Row]:
    """Those of the users whose revisions are not ours."""
    described = {each.name: each for each in inventory.revisions(user.revision for user in users)}
    running = {user: found for user in users if (found := described.get(user.revision)) and not owner_of(found)}
    pins = native_pins(inventory, running, secret)
    return [Row(inventory.home.region, None, None, user, revision, pins[user]) for user, revision in running.items()]


def _concerns_secret(row: Row) -> bool:
    """A service's tasks are many, so only those that may have an old version are listed."""

    def in_order(pin: Pin) -> bool:
        owners_version = pin.rolled_back and pin.pinned == str(pin.rolled_back.kept) and not pin.stale
        return bool(owners_version) or pin.standing in (Standing.CURRENT, Standing.FLOATING)

    return not all(map(in_order, row.pins)) if row.is_task else bool(row.pins)


def _named_stacks(rows: Sequence[Row], stacks: Collection[DeployedStack], whole_region: bool) -> list[Row]:
    """A revision that isn't ours tells nothing of a stack. But a stack may have it, or its user, as a resource."""
    if all(row.definition for row in rows):
        return list(rows)
    in_parallel(DeployedStack.resources, stacks)
    holders = {each.physical_id: stack.name for stack in stacks for each in stack.resources().values()}

    def stack_of(row: Row) -> str | None:
        declaring = (stack.name for stack in stacks if row.user and stack.logical_id_of(row.user))
        return holders.get(row.revision.arn) or next(declaring, None)

    rows = [row if row.definition else replace(row, stack=stack_of(row)) for row in rows]
    return [row for row in rows if row.stack or whole_region]


def _with_images(inventory: Inventory, rows: Sequence[Row]) -> list[Row]:
    """A task that is running has no more need of its image."""

    def pinned(row: Row) -> list[Image]:
        return [] if row.is_task else [image for image in ecr_images(row.revision).values() if image.digest]

    found = unavailable(inventory.aws, (image for row in rows for image in pinned(row)))
    return [replace(row, images={image: found[image] for image in pinned(row) if image in found}) for row in rows]
