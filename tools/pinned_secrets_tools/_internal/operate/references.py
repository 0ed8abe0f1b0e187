"""A revision's pins as dynamic references, and where one of those would no longer deploy the same value."""

from collections.abc import Sequence
from typing import Any

from pinned_secrets._internal.account.difference import Form, outline
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.pins import Pin, Standing, pins_in
from pinned_secrets._internal.account.sources import Sources
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.model.references import Secret, Source
from pinned_secrets._internal.model.revisions import Revision, family_of
from pinned_secrets._internal.preflight.forecast import VERSIONS_KEPT
from pinned_secrets._internal.stored.snapshots import Origin

_NEWEST_REVISIONS = 20


def references(inventory: Inventory, revision: Revision) -> list[dict[str, Any]]:
    """For each variable that doesn't float: its references, and the warnings about them."""
    sources = Sources(inventory)
    stored = sources.snapshots([revision])
    pins = sources.judged([pin for slot in revision.slots for pin in pins_in(slot, stored)])
    behind = any(pin.standing is Standing.BEHIND for pin in pins)
    pinned_since = _recent_origins(inventory, family_of(revision.arn)) if behind else []

    found = []
    for (container, variable), content in outline(revision, stored).secrets.items():
        held = [pin for pin in pins if pin.place[:2] == (container, variable)]
        if content.form in (Form.GONE, Form.UNREADABLE):
            written, warnings = [], [_why_unrecorded(held[0], stored.get(content.snapshot))]
        else:
            written = [_reference(pin.source, sources, inventory) for pin in held if pin.source]
            warnings = [f"{pin.source} {fault}." for pin in held if (fault := _fault(pin, sources, pinned_since))]
        if content.form is not Form.FLOATING:
            place = {"container": container, "variable": variable, "state": content.form}
            found.append({**place, "references": written, "warnings": warnings})
    return found


def _reference(source: Source, sources: Sources, inventory: Inventory) -> str:
    if isinstance(source, Secret):
        inside = f"secretsmanager:{source.arn}:SecretString:{source.key}::{source.version}"
    else:
        found = sources.parameters.get(source.arn)
        service = "ssm" if found and not found.secure else "ssm-secure"
        inside = f"{service}:{source.value_from(inventory.home)}"
    return "{{resolve:" + inside + "}}"


def _fault(pin: Pin, sources: Sources, pinned_since: Sequence[Origin]) -> str | None:
    if pin.standing is Standing.REVOKED:
        return "has been revoked, so a deploy will refuse it"
    if pin.standing is Standing.GONE:
        return "has been deleted, so a deploy will refuse it"
    if pin.reason:
        return f"couldn't be checked: {pin.reason}"
    if pin.standing is Standing.CURRENT or pin.origin is None:
        return None
    if isinstance(pin.source, Secret):
        versions = sources.version_ids(pin.source)
        if versions is None:
            return "may have aged out. That can't be told without secretsmanager:ListSecretVersionIds"
        return None if pin.pinned in versions else "has aged out, so a deploy will refuse it"
    if pin.recreated or any(_shows_recreation(pin.origin, each) for each in pinned_since):
        return "is no longer this value: the parameter was recreated, so it would deploy another value or none"
    if int(pin.current) - int(pin.pinned) >= VERSIONS_KEPT:
        return "has aged out, so only a stack whose current revision holds it can deploy it"
    return None


def _why_unrecorded(pin: Pin, stored: Stored | None) -> str:
    if stored:
        return stored.too_new or "its snapshot's description was changed, and with it the record of its source."
    if pin.standing is Standing.REVOKED:
        return f"its snapshot is gone, and {pin.source} has been revoked."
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
