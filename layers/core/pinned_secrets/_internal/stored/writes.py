"""The stored format of a declared secret's tags: whose it is, and which version was written for which properties.

The physical id must be the name, and the function may not read the parameter's history, so this is its only memory.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.model.problems import Invalid

OWNER_TAG = "pinned-secrets:owner"
_VERSIONS_TAG = "pinned-secrets:versions"
_REQUESTS_TAG = "pinned-secrets:requests"
_KEPT = 7
"""As many entries as always fit in a tag."""


class Version(NamedTuple):
    """One write of the parameter."""

    number: str
    written_at: str
    """Milliseconds since the epoch. It tells the version from one that had its number before a deletion."""


@dataclass(frozen=True)
class Record:
    """The latest writes, newest first."""

    versions: Mapping[str, Version] = field(default_factory=dict)
    """By the fingerprint of the properties."""
    requests: tuple[str, ...] = ()
    """A hash of each event that wrote one."""

    @classmethod
    def read(cls, tags: Mapping[str, str]) -> "Record":
        entries = re.findall(r"(\w+)=(\d+)@(\d+)", tags.get(_VERSIONS_TAG, ""))
        versions = {fingerprint: Version(*version) for fingerprint, *version in entries}
        return cls(versions, tuple(tags.get(_REQUESTS_TAG, "").split()))

    def tags(self) -> dict[str, str]:
        entries = (f"{fingerprint}={number}@{time}" for fingerprint, (number, time) in self.versions.items())
        return {_VERSIONS_TAG: " ".join(entries), _REQUESTS_TAG: " ".join(self.requests)}

    def version_of(self, declaration: Declaration | None) -> Version | None:
        return self.versions.get(declaration.fingerprint) if declaration else None

    def after_writing(self, version: Version, new: Declaration, old: Declaration | None, request: str) -> "Record":
        """The old properties move up, so that no number of failed deploys pushes out what a rollback returns to."""
        versions = {**self.versions, new.fingerprint: version}
        order = dict.fromkeys([new.fingerprint, *([old.fingerprint] if old else []), *versions])
        kept = [fingerprint for fingerprint in order if fingerprint in versions][:_KEPT]
        return Record({each: versions[each] for each in kept}, (request, *self.requests)[:_KEPT])

    def version_to_keep(self, new: Declaration, old: Declaration | None, request: str) -> Version | None:
        """The version that answers a deploy, or `None` if one must be written. Raises `Invalid` if neither is right."""
        wanted, current = self.version_of(new), self.version_of(old)
        if wanted and (request in self.requests or current in (None, wanted)):
            return wanted
        if not (old and new.generate and new.generate == old.generate):
            return None
        if new.fingerprint == old.fingerprint:
            raise Invalid(
                f"the tag {_VERSIONS_TAG} of {new.name} no longer says which version is this stack's. "
                "Raise Generate.Serial, which makes a new value.",
                code="no-record",
            )
        raise Invalid(
            "Parameter Store changes KeyId or Description only along with the value, which the provider can't read. "
            "Undo that change, or raise Generate.Serial in the same deploy, which makes a new value.",
            code="needs-new-value",
        )
