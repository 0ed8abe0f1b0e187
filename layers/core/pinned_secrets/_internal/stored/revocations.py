"""The stored format of revocations. docs/reference.md describes it."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from pinned_secrets._internal.model.names import REVOCATION_ROOT, digest
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location, Parameter, Source, parse
from pinned_secrets._internal.stored.snapshots import Origin

_LONGEST_DESCRIPTION = 1024
_COPY_DIGITS = 12
_BARE = "Pinned Secrets: this version is revoked."


@dataclass(frozen=True)
class Revocation:
    """What a marker's metadata tells. The command line may not read its value."""

    marker: str
    at: int
    version: Source | None = None
    """`None` if a release before 0.3.0 wrote it."""
    copies: frozenset[str] = frozenset()
    """The `copy_id` of each composed snapshot that it deleted, since such a name doesn't tell its sources."""


def copy_id(snapshot: str) -> str:
    """The part of its name that is a hash of its sources and their text."""
    return snapshot.rpartition(".")[2][:_COPY_DIGITS]


def describe_marker(version: Source, copies: Collection[str]) -> str:
    """With as many of the copies as fit."""
    for count in range(len(copies), -1, -1):
        text = json.dumps(
            {"revoked": whole(version).value_from(), "copies": sorted(copies)[:count]}, separators=(",", ":")
        )
        if len(text) <= _LONGEST_DESCRIPTION:
            return text
    return _BARE


def read_marker(name: str, at: int, description: str, home: Location) -> Revocation:
    """A description counts only if it is that of the version whose hash is the name."""
    try:
        found = json.loads(description)
        version = parse(found["revoked"], home)
        if marker_name(version) == name:
            return Revocation(name, at, version, frozenset(map(str, found["copies"])))
    except (ValueError, TypeError, LookupError, AttributeError, Invalid):
        pass
    return Revocation(name, at)


def whole(source: Source) -> Source:
    """A version is revoked whole, whichever of its JSON keys is in use."""
    return source if isinstance(source, Parameter) else replace(source, key="", stage="")


def marker_name(source: Source) -> str:
    return REVOCATION_ROOT + digest(whole(source).value_from(), 32)


def is_revoked(origin: Origin, markers: Mapping[str, int]) -> bool:
    """`markers` gives each marker's time. A version written since is a recreated parameter's, and is a new value."""
    return origin.modified <= markers.get(marker_name(origin.source), -1)
