"""A revision's pins as dynamic references, and where one of those would no longer deploy the same value."""

from collections.abc import Mapping

from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.markers import find_revocations
from pinned_secrets._internal.model.references import Parameter, Secret
from pinned_secrets._internal.model.revisions import Revision, Slot, family_of
from pinned_secrets._internal.preflight.forecast import VERSIONS_KEPT
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.stored.snapshots import Origin
from pinned_secrets_tools._internal.operate.inventory import Inventory, Stored
from pinned_secrets_tools._internal.operate.reading import origins_of, sole_source
from pinned_secrets_tools._internal.operate.staleness import State, standings

_NEWEST_REVISIONS = 20


class References:
    """Writes the references of one revision's variables."""

    def __init__(self, inventory: Inventory, revision: Revision, snapshots: Mapping[str, Stored]) -> None:
        self._inventory, self._snapshots, self._inspector = inventory, snapshots, Inspector(inventory.aws)
        origins = [origin for slot in revision.slots for origin in self._origins(slot)]
        self._standing = standings(inventory.aws, inventory.home, origins, self._inspector)
        behind = any(each.state is State.BEHIND for each in self._standing.values())
        self._pinned_since = _recent_origins(inventory, family_of(revision.arn)) if behind else []

    def references(self, slot: Slot) -> list[str]:
        return [self._reference(origin) for origin in self._origins(slot)]

    def warnings(self, slot: Slot) -> list[str]:
        if slot.snapshot and not self._origins(slot):
            return [self._why_unrecorded(slot.snapshot)]
        return [f"{origin.source} {fault}." for origin in self._origins(slot) if (fault := self._fault(origin))]

    def _origins(self, slot: Slot) -> tuple[Origin, ...]:
        return origins_of(slot, self._snapshots.get(slot.snapshot.name) if slot.snapshot else None)

    def _reference(self, origin: Origin) -> str:
        source = origin.source
        if isinstance(source, Secret):
            inside = f"secretsmanager:{source.arn}:SecretString:{source.key}::{source.version}"
        else:
            found = self._inspector.parameters.get(source.arn)
            service = "ssm" if found and not found.secure else "ssm-secure"
            inside = f"{service}:{source.value_from(self._inventory.home)}"
        return "{{resolve:" + inside + "}}"

    def _fault(self, origin: Origin) -> str | None:
        source, standing = origin.source, self._standing[origin]
        if standing.state is State.REVOKED:
            return "has been revoked, so a deploy will refuse it"
        if standing.state is State.GONE:
            return "has been deleted, so a deploy will refuse it"
        if standing.state is State.UNKNOWN:
            return f"couldn't be checked: {standing.reason}"
        if standing.state is State.CURRENT:
            return None
        if isinstance(source, Secret):
            versions = self._inspector.version_ids(source)
            if versions is None:
                return "may have aged out. That can't be told without secretsmanager:ListSecretVersionIds"
            return None if source.version in versions else "has aged out, so a deploy will refuse it"
        if standing.state is State.RECREATED or any(_shows_recreation(origin, each) for each in self._pinned_since):
            return "is no longer this value: the parameter was recreated, so it would deploy another value or none"
        if int(standing.current) - int(source.version) >= VERSIONS_KEPT:
            return "has aged out, so only a stack whose current revision holds it can deploy it"
        return None

    def _why_unrecorded(self, snapshot: Parameter) -> str:
        inventory = self._inventory
        if stored := self._snapshots.get(snapshot.name):
            return stored.too_new or "its snapshot's description was changed, and with it the record of its source."
        source = sole_source(snapshot.name, inventory.home)
        if source and find_revocations(inventory.aws, inventory.home, [source]):
            return f"its snapshot is gone, and {source} has been revoked."
        return "its snapshot is gone (revoked, pruned or deleted), and with it the record of its source."


def _recent_origins(inventory: Inventory, family: str) -> list[Origin]:
    """Once a recreated parameter has passed the pinned number, only another pin can show that it was recreated."""
    newest = ecs.list_revisions(inventory.aws, family, enough=_NEWEST_REVISIONS)[:_NEWEST_REVISIONS]
    stored = inventory.snapshots_of(ecs.describe_all(inventory.aws, newest)).values()
    return [origin for each in stored if each.description for origin in each.description.origins]


def _shows_recreation(pinned: Origin, other: Origin) -> bool:
    """Within one life of a parameter, a later write has a higher number."""
    same_parameter = other.source.arn == pinned.source.arn
    return (
        same_parameter and other.modified > pinned.modified and int(other.source.version) <= int(pinned.source.version)
    )
