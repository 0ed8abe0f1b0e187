"""Finding the services that have asked to follow their secrets, and all that `stages.py` must know of them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of, stack_uuid, too_new
from pinned_secrets._internal.account.pins import Pin, Standing, pins_in
from pinned_secrets._internal.account.sources import Sources
from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.account.survey import Definition, survey
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import ecs, secretsmanager
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import in_parallel
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.model.revisions import Revision, short_name
from pinned_secrets._internal.repin.automatic.setbacks import Setback, setbacks
from pinned_secrets._internal.repin.automatic.stages import Follower, Rollout, SecretVersion, proved_by
from pinned_secrets._internal.repin.plan import Target
from pinned_secrets._internal.stored.repins import repin_on

_FEW = 50
"""Of more services than this, only those that have been deployed since a version was written can have had it."""


@dataclass(frozen=True)
class Sighting:
    """One look at a service that has asked."""

    service: ecs.Service
    target: Target
    follower: Follower
    left: Sequence[Revision] = ()
    """The revisions that it was taken back from, which have a version that it wants."""
    newest_write: int = 0
    """Of the versions that it wants, in milliseconds."""


def has_asked(definition: Definition) -> bool:
    """The setting is read from the stack, so it holds for every clone."""
    return bool(definition.stack and definition.stack.processed().settings(definition.logical_id).auto_repin)


def version_of(source: Source, version: str = "") -> SecretVersion:
    return SecretVersion(source.arn, version or source.version, source.name)


def rollout_of(service: ecs.Service) -> Rollout:
    """A service behind a classic load balancer has no `rolloutState`."""
    primary = service.primary
    state = primary.get("rolloutState") or ("IN_PROGRESS" if len(service.deployments) > 1 else "COMPLETED")
    if state != "COMPLETED":
        return Rollout.FAILED if state == "FAILED" else Rollout.IN_PROGRESS
    return Rollout.SHORT if primary.get("runningCount", 0) < primary.get("desiredCount", 0) else Rollout.RUNNING


def definitions_run_by(
    inventory: Inventory, services: Iterable[ecs.Service], stacks: Collection[DeployedStack]
) -> list[Definition]:
    """It asks only the stacks that their revisions name, unless a revision that names none may be behind."""
    users = [User(UserKind.SERVICE, str(each), short_name(each.running)) for each in services if each.running]
    revisions = inventory.revisions(user.revision for user in users)
    uuids = {stack_uuid(owner_of(each)) for each in revisions}
    if _may_be_behind(inventory, [each for each in revisions if not owner_of(each)]):
        return survey(inventory, stacks, users=users, thorough=True)
    named = [each for each in stacks if each.uuid in uuids]
    in_parallel(DeployedStack.processed, named)
    asking = [each for each in named if any(has_asked(Definition(each, name)) for name in each.processed().definitions)]
    return survey(inventory, asking, users=users, frugal=True)


def sightings(
    inventory: Inventory,
    services: Iterable[ecs.Service],
    definitions: Iterable[Definition],
    stacks: Collection[DeployedStack],
) -> list[Sighting]:
    """In the order of their turns."""
    running = {(str(each), short_name(each.running)): each for each in services if each.running}
    found = [
        _sighting(service, Target(definition, user, revision))
        for definition in filter(has_asked, definitions)
        for user, revision in definition.users.items()
        if user.kind is UserKind.SERVICE and (service := running.get((user.name, user.revision)))
    ]
    behind = [each for each in found if each.follower.wants]
    examined = _Examiner(inventory, behind, stacks).examined() if behind else []
    found = [*examined, *(each for each in found if not each.follower.wants)]
    return _in_turn(found)


def _in_turn(found: Collection[Sighting]) -> list[Sighting]:
    """The smallest tries a version, where it can do the least harm. Then the longest wait comes first."""
    proved = proved_by(each.follower for each in found)

    def turn(each: Sighting) -> tuple[bool, float, str]:
        follows = each.follower.wants <= proved or not each.follower.wants_tasks
        return follows, each.service.changed if follows else each.service.desired_count or 0, each.follower.name

    return sorted(found, key=turn)


def _may_be_behind(inventory: Inventory, revisions: Iterable[Revision]) -> bool:
    """For revisions with neither our tags nor snapshots. A pin on the version of every stage in use is current."""
    sources = Sources(inventory)

    def may_be(secret: Secret) -> bool:
        try:
            found = sources.secret(secret)
        except AwsError as error:
            if error.transient:
                raise
            return True
        stages = found.stages.items() if found else ()
        return any(each != secret.version for stage, each in stages if stage not in ("AWSPREVIOUS", "AWSPENDING"))

    named = {slot.source for revision in revisions for slot in revision.slots}
    return any(in_parallel(may_be, [each for each in named if isinstance(each, Secret) and each.version]))


def _sighting(service: ecs.Service, target: Target) -> Sighting:
    name, moves = str(service), _moves(target)
    held_by = too_new(target.revision)
    if service.controller != "ECS":
        controller = "CodeDeploy" if service.controller == "CODE_DEPLOY" else "An external controller"
        held_by = f"{controller} deploys it. Run {suggested('repin', name)}, and then the command that it prints."
    follower = Follower(
        name,
        holds=_holds(target.pins),
        wants=frozenset(version_of(source, version) for source, version in moves.items()),
        wants_tasks=service.desired_count != 0,
        rollout=rollout_of(service),
        repinned=repin_on(target.revision) is not None,
        held_by=held_by,
        stuck=_stuck(target, moves),
    )
    return Sighting(service, target, follower)


def _moves(target: Target) -> dict[Source, str]:
    """Each source that is to move, with the version to move it to."""
    return {pin.source: pin.current for pin in target.pins if pin.moves and pin.source and pin.current}


def _holds(pins: Iterable[Pin]) -> frozenset[SecretVersion]:
    """A recreated parameter has the same numbers for other values."""
    return frozenset(version_of(pin.source) for pin in pins if pin.source and not pin.recreated)


def _stuck(target: Target, moves: Collection[Source]) -> str:
    for pin in target.pins:
        if pin.standing.uncertain:
            return f"Whether {pin.name} is behind isn't known: {pin.reason.rstrip('.')}."
        if pin.stale and pin.source not in moves:
            if pin.standing is Standing.LOST:
                return (
                    f"The snapshot of {pin.name} is gone. Run {suggested('repin', target.user and target.user.name)}."
                )
            why = "it has no version to move to" if pin.follows else "the template fixes its version"
            return f"{pin.name} is {pin.standing}, and {why}."
    return ""


class _Examiner:
    """Adds what costs calls, and so is asked only of services that are behind."""

    def __init__(self, inventory: Inventory, behind: Sequence[Sighting], stacks: Collection[DeployedStack]) -> None:
        self._inventory, self._behind, self._sources = inventory, behind, Sources(inventory)
        self._busy = [stack for stack in stacks if stack.busy]
        in_parallel(DeployedStack.resources, self._busy)

    def examined(self) -> list[Sighting]:
        written = self._written()
        times = [[written.get(version, 0) for version in each.follower.wants] for each in self._behind]
        found = in_parallel(lambda pair: self._setbacks(pair[0], min(pair[1])), zip(self._behind, times, strict=True))
        holds = self._holdings(found)
        examined = []
        for sighting, wanted_at, its_setbacks in zip(self._behind, times, found, strict=True):
            wants = sighting.follower.wants
            lost = [(each.left, (holds[each.left.arn] - holds[each.returned_to.arn]) & wants) for each in its_setbacks]
            follower = replace(
                sighting.follower,
                taken_back_from=frozenset(version for _, versions in lost for version in versions),
                waits_for=self._busy_stack(sighting.target),
            )
            left = {revision.arn: revision for revision, versions in lost if versions}
            examined.append(replace(sighting, follower=follower, left=[*left.values()], newest_write=max(wanted_at)))
        return examined

    def _written(self) -> dict[SecretVersion, int]:
        """Metadata doesn't tell when a parameter's earlier versions were."""
        sources = {source.arn: source for each in self._behind for source in _moves(each.target)}
        self._sources.describe_parameters(sources.values())

        def times(source: Source) -> Mapping[str, int]:
            if isinstance(source, Parameter):
                found = self._sources.parameters.get(source.arn)
                return {str(found.version): found.modified} if found else {}
            try:
                return secretsmanager.version_times(self._inventory.aws, source)
            except AwsError as error:
                if not error.denied:
                    raise
                return {}

        found = zip(sources.values(), in_parallel(times, sources.values()), strict=True)
        return {version_of(source, version): time for source, each in found for version, time in each.items()}

    def _setbacks(self, sighting: Sighting, since: int) -> list[Setback]:
        if len(self._behind) > _FEW and sighting.service.changed < since:
            return []
        return setbacks(self._inventory, sighting.service, sighting.target.revision, since)

    def _holdings(self, found: Sequence[Sequence[Setback]]) -> dict[str, frozenset[SecretVersion]]:
        """By the ARN of each revision in those setbacks."""
        revisions = {
            revision.arn: (revision, sighting.target.definition)
            for sighting, its_setbacks in zip(self._behind, found, strict=True)
            for each in its_setbacks
            for revision in (each.left, each.returned_to)
        }
        stored = self._sources.snapshots(revision for revision, _ in revisions.values())
        pins = {
            arn: [
                pin for slot in revision.slots for pin in pins_in(slot, stored, definition.selections(revision, slot))
            ]
            for arn, (revision, definition) in revisions.items()
        }
        judged = iter(self._sources.judged([pin for each in pins.values() for pin in each]) if pins else ())
        return {arn: _holds([next(judged) for _ in each]) for arn, each in pins.items()}

    def _busy_stack(self, target: Target) -> str:
        """The definition's stack, one that it is nested in, or the one that declares the service."""
        own = target.definition.stack
        for stack in self._busy:
            is_own = own is not None and stack.id in (own.id, own.details.root_id)
            if is_own or (target.user and stack.logical_id_of(target.user)):
                return f"Stack {stack.name} is {stack.details.status}."
        return ""
