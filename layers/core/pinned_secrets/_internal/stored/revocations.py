"""The stored format of revocations. docs/reference.md describes it."""

from collections.abc import Mapping
from dataclasses import replace

from pinned_secrets._internal.model.names import REVOCATION_ROOT, digest
from pinned_secrets._internal.model.references import Parameter, Source
from pinned_secrets._internal.stored.snapshots import Origin


def whole(source: Source) -> Source:
    """A version is revoked whole, whichever of its JSON keys is in use."""
    return source if isinstance(source, Parameter) else replace(source, key="", stage="")


def marker_name(source: Source) -> str:
    return REVOCATION_ROOT + digest(whole(source).value_from(), 32)


def is_revoked(origin: Origin, markers: Mapping[str, int]) -> bool:
    """`markers` gives each marker's time. A version written since is a recreated parameter's, and is a new value."""
    return origin.modified <= markers.get(marker_name(origin.source), -1)
