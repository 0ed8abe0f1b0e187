"""Which revisions `prune --keep-revisions` deregisters, and why it keeps other old ones."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pinned_secrets._internal.account.ownership import owner_of, stack_uuid, too_new
from pinned_secrets._internal.account.stacks import DeployedStack, all_stacks
from pinned_secrets._internal.account.usage import Usage
from pinned_secrets._internal.aws.session import Aws, in_parallel
from pinned_secrets._internal.model.revisions import Revision, family_of, is_revision_arn, number_of, short_name


@dataclass(frozen=True)
class Summary:
    """All that `prune` needs to know of a revision. A region's revisions may not fit in memory."""

    name: str
    parameters: set[str]
    owner: str
    too_new: str

    @classmethod
    def of(cls, revision: Revision) -> "Summary":
        return cls(revision.name, revision.parameters, owner_of(revision), too_new(revision))


@dataclass(frozen=True)
class Retention:
    """How many revisions each pinned family keeps."""

    newest: int
    families: Collection[str] = ()
    """Empty for all."""


def old_revisions(aws: Aws, usage: Usage, active: Collection[Summary], retention: Retention) -> dict[str, str]:
    """Each revision beyond the newest, oldest first, with the reason to keep it. That is empty if there is none."""
    by_family: dict[str, list[Summary]] = {}
    for each in sorted(active, key=lambda each: (family_of(each.name), number_of(each.name))):
        by_family.setdefault(family_of(each.name), []).append(each)
    pinned = {
        family: revisions
        for family, revisions in by_family.items()
        if len(revisions) > retention.newest
        and any(each.owner for each in revisions)
        and (family in retention.families or not retention.families)
    }
    if not pinned:
        return {}
    stacks = [stack for stack in all_stacks(aws) if stack.exists]
    held = _held_by_stacks(stacks)
    users = {user.revision: f"{user} uses it" for user in usage.readable_users()}

    def reason(name: str) -> str:
        if name in held:
            return f"it is stack {held[name].name}'s own"
        return users.get(name) or next(map(str, usage.might_start(name)), "")

    found: dict[str, str] = {}
    for family, revisions in pinned.items():
        of_family = _keeps_family(family, revisions, stacks, held)
        found |= {each.name: of_family or reason(each.name) for each in revisions[: len(revisions) - retention.newest]}
    return found


def _held_by_stacks(stacks: list[DeployedStack]) -> dict[str, DeployedStack]:
    """Every stack is asked, since one that pins nothing may share a family."""
    in_parallel(DeployedStack.resources, stacks)
    return {
        short_name(resource.physical_id): stack
        for stack in stacks
        for resource in stack.resources().values()
        if is_revision_arn(resource.physical_id)
    }


def _keeps_family(
    family: str, revisions: list[Summary], stacks: list[DeployedStack], held: Mapping[str, DeployedStack]
) -> str:
    """A nested stack can be complete while its root may still roll it back."""
    if any(each.too_new for each in revisions):
        return "its family has a revision in a later release's format"
    uuids = {stack_uuid(each.owner) for each in revisions}
    uuids |= {stack.uuid for name, stack in held.items() if family_of(name) == family}
    roots = {stack.details.root_id for stack in stacks if stack.uuid in uuids}
    for stack in stacks:
        if (stack.uuid in uuids or stack.id in roots) and (stack.busy or stack.stuck):
            return f"stack {stack.name} is {stack.details.status}, and may roll back to it"
    return ""
