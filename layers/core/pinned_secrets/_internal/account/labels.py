"""Pins that follow a parameter's label. AWS tells where a label is only with the value, so the provider is asked."""

from collections.abc import Sequence
from dataclasses import replace

from pinned_secrets._internal.account.errors import UsageError, failure
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.repin.client import label_versions
from pinned_secrets._internal.stored.snapshots import Owner


def with_labels(aws: Aws, owner: Owner, revision: Revision, pins: Sequence[Pin]) -> list[Pin]:
    """A label can also move back, so it is asked about even if its pin has the latest version."""
    if not any(map(_follows_label, pins)):
        return list(pins)
    try:
        versions, why = label_versions(aws, owner, revision), "the execution role can't read it, or it has been removed"
    except AwsError as error:
        versions, why = {}, failure(error)
    except UsageError as error:
        versions, why = {}, str(error).rstrip(".")

    def settled(pin: Pin) -> Pin:
        if version := versions.get(f"{pin.name}:{pin.selection.alias}"):
            same = version == pin.pinned and not pin.recreated
            return replace(pin, standing=Standing.CURRENT if same else Standing.BEHIND, current=version)
        if pin.standing is Standing.LABEL:
            reason = f"there is a later version, and where the label {pin.selection.alias} is can't be told: {why}"
            return replace(pin, reason=reason)
        return pin

    return [settled(pin) if _follows_label(pin) else pin for pin in pins]


def _follows_label(pin: Pin) -> bool:
    unsettled = pin.standing in (Standing.LABEL, Standing.CURRENT)
    return unsettled and isinstance(pin.source, Parameter) and bool(pin.selection.alias)
