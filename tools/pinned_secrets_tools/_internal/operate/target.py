"""Choosing the revision to roll a service back to."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pinned_secrets._internal.account.difference import role_names
from pinned_secrets._internal.account.errors import failure
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of, readable_record, stack_uuid, too_new
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.ecs import Deployment
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.revisions import Revision, family_of, number_of, short_name
from pinned_secrets._internal.stored.repins import code_of, repin_on
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.picking import revision_named

_RECENT = 30
"""How many of a service's deployments are looked at for repinned copies."""


@dataclass(frozen=True)
class Choice:
    """A target, and what to tell of how it was chosen."""

    revision: Revision
    notes: list[str]


def choose(
    inventory: Inventory, service: ecs.Service | None, running: Revision, to: str | None, *, other_code: bool = False
) -> Choice:
    """By default what the service last ran successfully, or else the same resource's previous revision.

    With `other_code`, one that differs from the running revision only by a repin is passed over.
    """
    if to:
        named = revision_named(inventory, f"{family_of(running.arn)}:{to}" if to.isdigit() else to)
        return Choice(named, [f"{named.name} belongs to another stack."] if _other_stack(running, named) else [])
    if message := too_new(running):
        raise UsageError(f"{message} Or name the target with --to.")

    deployments, notes = _deployments(inventory, service)
    recent = inventory.revisions(each.revision for each in deployments[-_RECENT:])
    codes = {each.name: code_of(each) for each in (*recent, running)}
    passed_over = {name for name, code in codes.items() if other_code and code == code_of(running)}
    passed_over |= {code_of(running)} if other_code else set()
    for name in (each for each in retrace(deployments, running.name, codes) if each not in passed_over):
        revision = next(iter(inventory.revisions([name])), None)
        if revision is None or not revision.active:
            notes.append(f"The service ran {name} before, but that is no longer ACTIVE.")
        elif _other_stack(running, revision):
            notes.append(f"The service ran {name} before, but that belongs to another stack.")
        else:
            return Choice(revision, [*notes, f"The service last ran {name} successfully."])

    ruled_out = {each.revision for each in deployments} | passed_over
    for revision in _predecessors(inventory, running, ruled_out):
        return Choice(
            revision, [*notes, f"{revision.name} comes before {running.name}. The service may not have run it."]
        )
    raise UsageError(
        f"no ACTIVE revision comes before {running.name} from the same resource, other than any that the service "
        f"failed on or was rolled back from. {' '.join([*notes, ''])}"
        f"Name one with --to, or redeploy an earlier template. See {suggested('history', family_of(running.arn))}."
    )


def retrace(deployments: Sequence[Deployment], running: str, codes: Mapping[str, str] | None = None) -> list[str]:
    """The revisions that led to the running one, latest first. Going back to one strikes out those that followed it.

    `codes` has the original of each repinned copy, which is as old as that, whatever its own number.
    """

    def age(name: str) -> tuple[int, int]:
        return number_of((codes or {}).get(name, name)), number_of(name)

    trail: list[str] = []
    for name in [*(each.revision for each in deployments if each.succeeded), running]:
        if name in trail:
            del trail[trail.index(name) :]
        trail = [each for each in trail if family_of(each) != family_of(name) or age(each) <= age(name)]
        trail.append(name)
    return trail[-2::-1]


def _deployments(inventory: Inventory, service: ecs.Service | None) -> tuple[list[Deployment], list[str]]:
    """Without ECS's record, a deployment that is still being replaced tells as much."""
    if service is None:
        return [], []
    replaced = [
        Deployment(short_name(each["taskDefinition"]), succeeded=each["rolloutState"] == "COMPLETED")
        for each in reversed(service.deployments)
        if each.get("status") != "PRIMARY" and each.get("rolloutState") in ("COMPLETED", "FAILED")
    ]
    try:
        return ecs.deployments(inventory.aws, service) or replaced, []
    except AwsError as error:
        return replaced, [f"What the service ran before isn't known: {failure(error)}."]


def _predecessors(inventory: Inventory, running: Revision, ruled_out: Collection[str]) -> Iterator[Revision]:
    """First by the provider's links, which cross a change of family. A pipeline's clone has none."""

    def fits(revision: Revision) -> bool:
        return revision.active and revision.name not in ruled_out and _same_resource(running, revision)

    originals = inventory.revisions([code_of(running)]) if repin_on(running) else []
    yield from filter(fits, originals)
    yield from filter(fits, _linked(inventory, next(iter(originals), running)))
    for arn in ecs.list_revisions(inventory.aws, family_of(running.arn)):
        if number_of(arn) < number_of(code_of(running)):
            yield from filter(fits, ecs.describe_all(inventory.aws, [arn]))


def _linked(inventory: Inventory, revision: Revision) -> Iterator[Revision]:
    """The revision that it replaced, the one that that replaced, and so on."""
    seen = {revision.name}
    while (record := readable_record(revision)) and record.previous not in ("", *seen):
        seen.add(record.previous)
        previous = ecs.describe(inventory.aws, record.previous)
        if previous is None:
            return
        yield previous
        revision = previous


def _other_stack(one: Revision, other: Revision) -> bool:
    stacks = {stack_uuid(owner_of(each)) for each in (one, other)}
    return len(stacks - {""}) > 1


def _same_resource(one: Revision, other: Revision) -> bool:
    """Where a revision doesn't tell who made it, its roles are the best sign."""
    if owner_of(one) and owner_of(other):
        return owner_of(one) == owner_of(other)
    return role_names(one) == role_names(other)
