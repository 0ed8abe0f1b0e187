"""What the name of a stack, a service or a revision stands for. Each command accepts what any other prints.

A stack goes by its name, id or alias, a service by `cluster/name` or its ARN, and a revision by `family:number`.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of, stack_uuid
from pinned_secrets._internal.account.stacks import DeployedStack, all_stacks, named
from pinned_secrets._internal.account.usage import STARTERS, User, UserKind
from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.model.revisions import Revision, family_of, short_name

SUGGESTIONS = 3
_REVISION = re.compile(r"(arn:\S+:task-definition/)?[\w-]{1,255}(:[1-9]\d{0,8})?", re.ASCII)


@dataclass
class Scope:
    """What some names stand for in one region."""

    stacks: list[DeployedStack]
    """Those that were named, with their nested stacks, and those of the services and revisions that were named."""
    only: dict[str, set[str]] = field(default_factory=dict)
    """By stack id, its users and families that were named, unless the stack itself was."""

    def includes(self, stack: DeployedStack | None, user: User | None) -> bool:
        names = self.only.get(stack.id) if stack else None
        if names is None:
            return True
        if user is None:  # A definition that nothing runs, which only a family can stand for.
            return any(map(_REVISION.fullmatch, names))
        return str(user) in names or family_of(user.revision) in names


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the names most like this one. Empty if none is."""
    known = {each.lower(): each for each in sorted(names)}
    alike = difflib.get_close_matches(name.lower(), known, SUGGESTIONS)
    found = list(dict.fromkeys([*alike, *(each for each in known if name.lower() in each)]))[:SUGGESTIONS]
    return f" Did you mean {' or '.join(known[each] for each in found)}?" if found else ""


def not_found(inventories: Sequence[Inventory], what: str, hint: str) -> UsageError:
    regions = " and ".join(each.home.region for each in inventories)
    where = f"account {inventories[0].home.account}, {regions}"
    return UsageError(f"there is no {what} in {where}.{hint or ' Check the name and --region.'}")


def nearest_stack(inventory: Inventory, name: str) -> str:
    with suppress(AwsError):
        return nearest(name, {each.split("/")[1] for each in cloudformation.live_stack_ids(inventory.aws)} - {name})
    return ""


def scope(inventory: Inventory, names: Collection[str]) -> Scope:
    """Without names, every stack."""
    return scopes([inventory], names)[0]


def scopes(inventories: Sequence[Inventory], names: Collection[str]) -> list[Scope]:
    """One for each region. A name must stand for something in one of them."""
    stacks = {each: all_stacks(each.aws) for each in inventories}
    if not names:
        return [Scope(found) for found in stacks.values()]
    results = [_scope(inventory, found, names) for inventory, found in stacks.items()]
    for name in names:
        if not any(name in matched for _, matched in results):
            known = [each for found in stacks.values() for stack in found for each in (stack.name, stack.details.alias)]
            known += [str(each) for inventory in inventories for each in inventory.services]
            kind = "pinned service" if is_service(name) else "stack"
            raise not_found(inventories, f"{kind} {name}", nearest(name, set(known) - {"", name}))
    return [found for found, _ in results]


def is_service(name: str) -> bool:
    return ":service/" in name if name.startswith("arn:") else "/" in name


def is_revision(name: str) -> bool:
    return ":" in name and not is_service(name) and ":stack/" not in name


def described(inventory: Inventory, name: str) -> Revision | None:
    """`None` also if no revision could have that name, which ECS would take for a bad request."""
    return next(iter(inventory.revisions([name])), None) if _REVISION.fullmatch(name) else None


def service_parts(cluster: str | None, service: str) -> tuple[str | None, str]:
    """The bare names of the cluster, if anything tells it, and of the service."""
    *places, name = service.rpartition(":service/")[2].split("/")
    return (places[-1] if places else cluster and cluster.rpartition("/")[2]), name


def service_matches(found: ecs.Service, cluster: str | None, service: str | None) -> bool:
    cluster, name = service_parts(cluster, service or found.name)
    return name == found.name and cluster in (None, str(found).partition("/")[0])


def _users_named(inventory: Inventory, name: str) -> list[User]:
    """A service or, failing that, a rule or a schedule."""
    if is_foreign(inventory, name):
        return []
    services = [each for each in inventory.services if each.running and service_matches(each, None, name)]
    if services:
        return [User(UserKind.SERVICE, str(each), short_name(each.running or "")) for each in services]
    with suppress(AwsError):  # Not every command has those rights.
        return [each for each in inventory.usage.readable_users(STARTERS) if each.name == name]
    return []


def is_foreign(inventory: Inventory, name: str) -> bool:
    """Whether it is the ARN of something in another region or account, which may well have the same name."""
    return name.startswith("arn:") and name.count(":") >= 5 and Location.of(name) != inventory.home


def _scope(inventory: Inventory, stacks: list[DeployedStack], names: Collection[str]) -> tuple[Scope, set[str]]:
    """Also gives the names that stand for something here."""
    matched = {name for name in names if named(stacks, [name])}
    whole, only = named(stacks, matched), dict[str, set[str]]()
    for name in set(names) - matched:
        users = _users_named(inventory, name) if is_service(name) else []
        revisions = [user.revision for user in users] if is_service(name) else [name]
        makers = {stack_uuid(owner_of(found)) for each in revisions if (found := described(inventory, each))}
        for stack in (each for each in stacks if each.uuid in makers):
            matched.add(name)
            only.setdefault(stack.id, set()).update(map(str, users) if users else [family_of(name)])
    chosen = [each for each in stacks if each in whole or each.id in only]
    return Scope(chosen, {each.id: only[each.id] for each in chosen if each not in whole}), matched
