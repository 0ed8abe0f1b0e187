"""Picking the one service, family or revision that a command is about. If several fit, it lists them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of, stack_uuid
from pinned_secrets._internal.account.stacks import DeployedStack, all_stacks, named
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.revisions import Revision, family_of, is_revision_arn, number_of, short_name
from pinned_secrets_tools._internal.operate.naming import (
    SUGGESTIONS,
    Scope,
    described,
    is_foreign,
    is_revision,
    is_service,
    nearest,
    not_found,
    scope,
    service_matches,
    service_parts,
)

T = TypeVar("T")

_NO_CLUSTER = ("ClusterNotFoundException", "InvalidParameterException")


@dataclass(frozen=True)
class Pick:
    """The words that pick one service or revision. `name` is a bare word, which may stand for any kind of thing."""

    name: str | None = None
    stack: str | None = None
    cluster: str | None = None
    service: str | None = None


def one_service(inventory: Inventory, pick: Pick) -> ecs.Service:
    _refuse_foreign(inventory, pick)
    if pick.name and (pick.stack or pick.cluster or is_service(pick.name)) and not pick.service:
        pick = Pick(None, pick.stack, pick.cluster, pick.name)
    stack = pick.stack or pick.name
    if not stack and not pick.service and not pick.cluster:
        raise UsageError("name the service: give --stack NAME, or --service CLUSTER/NAME.")
    found = _services_of(inventory, scope(inventory, [stack]), pick) if stack else _services_named(inventory, pick)
    return _only({f"--service {each}": each for each in found}, pick)


def with_target(inventory: Inventory, pick: Pick, to: str | None) -> tuple[Pick, str | None]:
    """A bare revision is where to go. Unless something else picks the service, it is one that runs that family."""
    if not pick.name or not is_revision(pick.name):
        return pick, to
    if to:
        raise UsageError(f"{pick.name} and --to both say where to go. Give one of them.")
    _refuse_foreign(inventory, pick)
    target, others = revision_named(inventory, pick.name), replace(pick, name=None)
    return (pick if others == Pick() else others), target.arn


def family(inventory: Inventory, pick: Pick) -> str:
    if pick.name and not is_service(pick.name) and revisions_of(inventory, family_of(pick.name), enough=1):
        return family_of(pick.name)
    choices = _choices(inventory, pick)
    return _only({words: family_of(arn) for words, arn in choices.items()}, pick)


def revision(inventory: Inventory, pick: Pick) -> Revision:
    """A stack or a service stands for the revision that runs, and a number beside it for another of that family."""
    name, others = pick.name or "", Pick(None, pick.stack, pick.cluster, pick.service)
    if name.isdigit() and others != Pick():
        return revision_named(inventory, f"{family(inventory, others)}:{name}")
    if is_revision(name):
        return revision_named(inventory, name)
    if name and not is_service(name) and (found := described(inventory, name)):
        return found
    return inventory.revision(_only(_choices(inventory, pick), pick))


def revision_named(inventory: Inventory, name: str) -> Revision:
    if found := described(inventory, name):
        return found
    if arns := revisions_of(inventory, family_of(name)):
        number = short_name(name).partition(":")[2]
        closest = sorted(arns, key=lambda arn: abs(number_of(arn) - int(number)) if number.isdecimal() else 0)
        hint = f" The nearest revisions are {', '.join(map(short_name, closest[:SUGGESTIONS]))}."
    else:
        hint = nearest(short_name(name), _active_revisions(inventory))
    raise not_found([inventory], f"task definition {name}", hint)


def revisions_of(inventory: Inventory, family: str, *, enough: float = math.inf) -> list[str]:
    """The ARNs of a family's revisions, newest first."""
    active = ecs.list_revisions(inventory.aws, family, enough=enough)
    inactive = [] if len(active) >= enough else ecs.list_revisions(inventory.aws, family, "INACTIVE", enough=enough)
    return sorted(active + inactive, key=number_of, reverse=True)


def _refuse_foreign(inventory: Inventory, pick: Pick) -> None:
    for name in (pick.name, pick.cluster, pick.service):
        if name and is_foreign(inventory, name):
            raise not_found([inventory], name, "")


def _active_revisions(inventory: Inventory) -> list[str]:
    """Only for a suggestion."""
    with suppress(AwsError, OutOfTime):
        return [short_name(arn) for arn in ecs.list_revisions(inventory.aws, enough=1000)]
    return []


def _services_named(inventory: Inventory, pick: Pick) -> list[ecs.Service]:
    """With the cluster and the name, that takes one call."""
    cluster, name = service_parts(pick.cluster, pick.service or "")
    if pick.cluster and cluster != pick.cluster.rpartition("/")[2]:
        raise UsageError(f"{pick.service} is not in cluster {pick.cluster}. Leave out --cluster.")
    try:
        listed = (
            ecs.services(inventory.aws, pick.cluster or cluster, [name] if name else None)
            if cluster
            else inventory.services
        )
        found = [each for each in listed if name in ("", each.name)]
    except AwsError as error:
        if error.code not in _NO_CLUSTER:
            raise
        found = []
    if found:
        return found
    clusters = [arn.rpartition("/")[2] for arn in ecs.clusters(inventory.aws)]
    if cluster and cluster not in clusters:
        raise not_found([inventory], f"cluster {cluster}", nearest(cluster, clusters))
    wanted = f"{cluster}/{name}" if cluster else name
    raise not_found([inventory], f"service {wanted}", nearest(wanted, map(str, inventory.services)))


def _services_of(inventory: Inventory, within: Scope, pick: Pick) -> list[ecs.Service]:
    """Those that run a revision of those stacks, and those that are their resources."""
    running = {str(each): short_name(each.running or "") for each in inventory.services}
    owners = {each.name: stack_uuid(owner_of(each)) for each in inventory.revisions(filter(None, running.values()))}

    def user(service: ecs.Service) -> User:
        return User(UserKind.SERVICE, str(service), running[str(service)])

    def belongs(user: User, stack: DeployedStack) -> bool:
        return within.includes(stack, user) and bool(
            owners.get(user.revision) == stack.uuid or stack.logical_id_of(user)
        )

    services = [each for each in inventory.services if any(belongs(user(each), stack) for stack in within.stacks)]
    found = [each for each in services if service_matches(each, pick.cluster, pick.service)]
    if pick.service and not pick.cluster and not found:  # `plan` calls a service by its logical id.
        found = [
            each for each in services if any(one.logical_id_of(user(each)) == pick.service for one in within.stacks)
        ]
    if services and not found:
        wanted = pick.service or f"in cluster {pick.cluster}"
        raise UsageError(f"that stack has no service {wanted}. It has {', '.join(sorted(map(str, services)))}.")
    return found


def _choices(inventory: Inventory, pick: Pick) -> dict[str, str]:
    """By the words that pick each: the revisions that run, and the stack's own where no service runs one."""
    if pick == Pick():
        raise UsageError("name it: give a task definition, --stack NAME or --service CLUSTER/NAME.")
    _refuse_foreign(inventory, pick)
    stack = pick.stack or pick.name
    if not stack or is_service(pick.name or ""):
        service = one_service(inventory, pick)
        return {f"--service {service}": arn} if (arn := service.running) else {}
    if pick.name and (pick.stack or not _is_stack(inventory, pick.name)):
        known = {*map(family_of, _active_revisions(inventory)), *(each.name for each in _stacks_if_allowed(inventory))}
        known |= set(map(str, inventory.services))
        kind = "task definition family" if pick.stack else "task definition family or stack"
        raise not_found([inventory], f"{kind} {pick.name}", nearest(pick.name, known))
    within = scope(inventory, [stack])
    choices = {f"--service {each}": arn for each in _services_of(inventory, within, pick) if (arn := each.running)}
    if pick.service or pick.cluster:
        return choices
    run = {owner_of(each) for each in inventory.revisions(choices.values())}
    held = (
        each.physical_id for one in within.stacks for each in one.resources().values() if each.type == RESOURCE_TYPE
    )
    idle = [each for each in inventory.revisions(filter(is_revision_arn, held)) if owner_of(each) not in run]
    return choices | {each.name: each.arn for each in idle}


def _is_stack(inventory: Inventory, name: str) -> bool:
    return bool(named(_stacks_if_allowed(inventory), [name]))


def _stacks_if_allowed(inventory: Inventory) -> list[DeployedStack]:
    """A policy for an earlier release gives `history` no right to stacks."""
    try:
        return all_stacks(inventory.aws)
    except AwsError as error:
        if not error.denied:
            raise
        return []


def _only(choices: Mapping[str, T], pick: Pick) -> T:
    """Choices that all come to the same thing are one."""
    whose, found = pick.stack or pick.name or pick.cluster or pick.service, list(choices.values())
    if not found:
        raise UsageError(f"{whose} has no service that runs a task definition.")
    if any(each != found[0] for each in found):
        raise UsageError("\n  ".join([f"{whose} has several to choose from. Add one of these:", *sorted(choices)]))
    return found[0]
