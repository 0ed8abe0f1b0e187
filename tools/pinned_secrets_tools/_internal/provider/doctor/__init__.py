"""Whether a region's provider is sound. It reads metadata only, and changes nothing."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.stored.formats import NewerFormat
from pinned_secrets_tools._internal.provider import installed
from pinned_secrets_tools._internal.provider.doctor import automatic, keys, snapshots, stack, trust
from pinned_secrets_tools._internal.provider.doctor.diagnosis import Diagnosis, Status
from pinned_secrets_tools._internal.provider.doctor.examination import Examination

_CHECKS: dict[str, Callable[[Examination], Iterable[Diagnosis]]] = {
    "stack": stack.status,
    "version": stack.version,
    "functions": stack.functions,
    "pass": automatic.rules,
    "key": keys.keys,
    "quota": snapshots.quota,
    "snapshots": snapshots.orphans,
    "trust": trust.stale_roles,
}


def examine(inventory: Inventory, source: dict[str, Any]) -> Iterator[tuple[str, Diagnosis]]:
    """Each diagnosis with its check's name. A check that AWS refuses is unknown, and the others still run."""
    found, region = installed.find(inventory.aws), inventory.home.region
    if not found or found.empty:
        fix = f"Run `pinned-secrets install --region {region}`."
        yield "stack", Diagnosis(Status.BROKEN, f"The provider isn't installed in {region}.", fix)
        return
    examination = Examination(inventory, found, source)
    # A stack that is busy or stuck has resources from two templates, so they can't be held to either.
    for name in ["stack"] if found.remedy(region) else _CHECKS:
        try:
            for diagnosis in _CHECKS[name](examination):
                yield name, diagnosis
        except (AwsError, OutOfTime) as error:
            fix = "Run this again, with the rights that docs/operations.md lists for `doctor`."
            yield name, Diagnosis(Status.UNKNOWN, f"{str(error).rstrip('.')}.", fix)
        except NewerFormat as error:
            yield name, Diagnosis(Status.UNKNOWN, str(error), "Upgrade this command.")
