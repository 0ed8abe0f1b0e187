"""Finding the copies of a secret, and ending them."""

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws import ssm
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.stored.revocations import marker_name
from pinned_secrets_tools._internal.operate.holders import Holders, Search, copies_among
from pinned_secrets_tools._internal.operate.pruning import Pruning
from pinned_secrets_tools._internal.operate.revoking import end_version

__all__ = ["Holders", "prune", "revoke", "unrevoke", "unused", "where"]


def where(inventory: Inventory, source: Source, *, only_copies: bool = False) -> Holders:
    """Unless `only_copies`, also the revisions that name the source itself."""
    return Search(inventory, [source], inventory.all_snapshots()).holders(only_copies=only_copies)


def revoke(inventory: Inventory, source: Source) -> list[str]:
    """Writes the marker, and returns the snapshots that it then deleted."""
    _, stored = end_version(inventory, source)
    return sorted(copies_among(stored, [source]))


def unrevoke(inventory: Inventory, source: Source) -> None:
    ssm.delete(inventory.aws, [marker_name(source)])


def unused(inventory: Inventory, min_age_days: float) -> list[str]:
    return Pruning(inventory).unused(min_age_days)


def prune(inventory: Inventory, names: list[str]) -> list[str]:
    """Deletes those that are still unused, and returns them."""
    return Pruning(inventory).delete(names)
