"""Finding the copies of a secret, and ending them."""

from dataclasses import dataclass

from pinned_secrets.aws import ssm
from pinned_secrets.reference import Parameter, Source
from pinned_secrets.stored.revocations import marker_name, whole
from pinned_secrets_tools.operate.inventory import Inventory, Stored

_DAY_MILLISECONDS = 86_400_000


@dataclass(frozen=True)
class Holders:
    snapshots: list[str]
    revisions: list[str]
    services: list[str]
    running: list[str]
    """The revisions among them that have running tasks."""
    unreadable: list[str]
    """Snapshots whose description has been changed, so that their sources aren't known."""
    recreated: bool
    """Whether a version number stands for several values, since the parameter was deleted and made again."""


def where(inventory: Inventory, source: Source, *, only_copies: bool = False) -> Holders:
    """Unless `only_copies`, also the revisions that name the source itself."""
    stored = inventory.all_snapshots()
    names = set(_copies(stored, source))
    revisions = [
        revision.name
        for revision in inventory.revisions_in_use()
        if revision.snapshots & names
        or not (only_copies or all(not _is(slot.source, source) for slot in revision.slots))
    ]
    origins = {
        each for one in stored if one.description for each in one.description.origins if _is(each.source, source)
    }
    running = {revision.name for revision in inventory.revisions(inventory.running)}
    return Holders(
        sorted(names),
        revisions,
        sorted({service for name in revisions for service in inventory.runners.get(name, ())}),
        [name for name in revisions if name in running],
        [each.name for each in stored if not each.description],
        len(origins) > len({origin.source for origin in origins}),
    )


def revoke(inventory: Inventory, source: Source) -> list[str]:
    """The marker comes first, and the copies are found again after it, so that a deploy can't slip one in between."""
    text = whole(source).value_from()
    ssm.put_plain(inventory.aws, marker_name(source), text, "Pinned Secrets: this version is revoked.")
    names = _copies(inventory.all_snapshots(), source)
    ssm.delete(inventory.aws, names)
    return names


def unrevoke(inventory: Inventory, source: Source) -> None:
    ssm.delete(inventory.aws, [marker_name(source)])


def unused(inventory: Inventory, min_age_days: float) -> list[str]:
    newest = inventory.aws.clock.now() * 1000 - min_age_days * _DAY_MILLISECONDS
    old = {each.name for each in inventory.all_snapshots() if each.description and each.metadata.modified <= newest}
    return sorted(old.difference(*(revision.snapshots for revision in inventory.revisions_in_use())))


def prune(inventory: Inventory, names: list[str]) -> list[str]:
    """Looks once more for new revisions: a deploy can take up an old snapshot while the plan waits for an answer."""
    doomed = sorted(set(names).difference(*(revision.snapshots for revision in inventory.active_revisions())))
    ssm.delete(inventory.aws, doomed)
    return doomed


def _copies(stored: list[Stored], source: Source) -> list[str]:
    described = ((each.name, each.description.origins) for each in stored if each.description)
    return [name for name, origins in described if any(_is(origin.source, source) for origin in origins)]


def _is(found: Source | None, wanted: Source) -> bool:
    if found is None or (wanted.version and found.version != wanted.version):
        return False
    # A secret's ARN may be given without its six-character suffix.
    return found.arn == wanted.arn or (not isinstance(wanted, Parameter) and found.arn[:-7] == wanted.arn)
