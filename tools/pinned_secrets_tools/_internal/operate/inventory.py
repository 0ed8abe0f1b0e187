"""Now in the layer."""

from pinned_secrets._internal.account.inventory import Inventory, Stored

__all__ = ["Inventory", "Stored"]
