"""One secret in several regions. A bare name stands for each region's own, which any other may have a copy of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of, stack_uuid
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Parameter, Source
from pinned_secrets._internal.stored.revocations import Revocation
from pinned_secrets._internal.stored.snapshot_names import snapshot_owner
from pinned_secrets_tools._internal.operate import lookup, revoking
from pinned_secrets_tools._internal.operate.holders import Holders, Search, Use, copies_among
from pinned_secrets_tools._internal.operate.naming import Scope


@dataclass(frozen=True)
class Sighting:
    """What `where` finds in one region."""

    holders: Holders
    revoked: list[Revocation]
    known: bool
    """Whether the name stands for anything there."""


def meanings(inventory: Inventory, text: str) -> list[Source]:
    try:
        sources = lookup.resolved(inventory, text)
    except Invalid as error:
        raise UsageError(f"NAME: {error}") from None
    source = sources[0]
    selector = source.selector if isinstance(source, Parameter) else source.stage
    if selector and not source.version:
        raise UsageError("a label or a stage can move, so snapshots don't record it. Give a version.")
    return sources


def look(inventory: Inventory, own: Sequence[Source], everywhere: Sequence[Source], scope: Scope | None) -> Sighting:
    search = Search(inventory, everywhere, inventory.all_snapshots())
    holders = _within(inventory, search.holders(), scope) if scope else search.holders()
    known = search.matched or lookup.is_known(inventory, own)
    return Sighting(holders, lookup.revoked(inventory, everywhere), known)


def copied_from_elsewhere(inventory: Inventory, versions: Sequence[Source]) -> list[Source]:
    """Those of other regions' versions that this one has a copy of."""
    stored = inventory.all_snapshots() if versions else []
    return [each for each in versions if copies_among(stored, [each])]


def marked(inventory: Inventory, own: Source, everywhere: Sequence[Source]) -> list[Source]:
    """Those that are revoked in the region. Raises `NoMatch` if there is none, and its own stands for nothing."""
    found = [each for each in dict.fromkeys(everywhere) if lookup.is_marked(inventory, [each], patiently=each == own)]
    if not found and not lookup.exists(inventory.aws, own):
        revoking.preview(inventory, own)
    return found


def _within(inventory: Inventory, found: Holders, scope: Scope) -> Holders:
    """Only what is those stacks'."""
    uuids = {stack.uuid for stack in scope.stacks}
    names = {*found.revisions, *found.native, *found.untraced, *(use.revision for use in found.users)}
    makers = {each.name: stack_uuid(owner_of(each)) for each in inventory.revisions(names)}

    def is_theirs(use: Use) -> bool:
        user = User(UserKind(use.kind), use.name, use.revision)
        stacks = (each for each in scope.stacks if makers.get(use.revision) == each.uuid or each.logical_id_of(user))
        return any(scope.includes(stack, user) for stack in stacks)

    users = list(filter(is_theirs, found.users))
    kept = {name for name, uuid in makers.items() if uuid in uuids} | {use.revision for use in users}
    return replace(
        found,
        snapshots=[name for name in found.snapshots if stack_uuid(snapshot_owner(name)) in uuids],
        revisions=[name for name in found.revisions if name in kept],
        services=[name for name in found.services if any(use.name == name for use in users)],
        running=[name for name in found.running if name in kept],
        native=[name for name in found.native if name in kept],
        untraced=[name for name in found.untraced if name in kept],
        users=users,
    )
