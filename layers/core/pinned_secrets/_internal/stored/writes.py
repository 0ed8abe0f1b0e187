"""The stored format of a declared secret's tags: whose it is, and which version was written for which properties.

The physical id must be the name, and the function may not read the parameter's history, so this is its only memory.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pinned_secrets._internal.model.declaration import Declaration
from pinned_secrets._internal.stored.records import fields_of
from pinned_secrets._internal.stored.rollbacks import RolledBack

OWNER_TAG = "pinned-secrets:owner"
VERSIONS_TAG = "pinned-secrets:versions"
_REQUESTS_TAG = "pinned-secrets:requests"
_KEPT_VERSIONS, _KEPT_RECEIPTS = 5, 9
"""As many as always fit in their tags."""


class Version(NamedTuple):
    """One write of the parameter."""

    number: str
    written_at: str
    """Milliseconds since the epoch. It tells the version from one that had its number before a deletion."""
    source: str = ""
    """The `Declaration.source_hash`, which release 0.2.0 didn't store."""


@dataclass(frozen=True)
class Record:
    """What the resource has done to its parameter."""

    versions: Mapping[str, Version] = field(default_factory=dict)
    """By the fingerprint of the properties. The first is the one that the stack is on."""
    receipts: tuple[str, ...] = ()
    """Of the latest requests, newest first."""
    found: str = ""
    """If the last request took a retained parameter back, the fingerprint that it found first in `versions`."""
    operation: str = ""
    """When the stack operation of the last request began, if that was known."""
    attempted: int = 0
    """A number that a write may have taken, although no entry of `versions` says so."""

    @classmethod
    def read(cls, tags: Mapping[str, str]) -> "Record":
        entries = re.findall(r"(\w+)=(\d+)@(\d+)/?(\w*)", tags.get(VERSIONS_TAG, ""))
        words = tags.get(_REQUESTS_TAG, "").split()
        fields = fields_of(" ".join(words))
        return cls(
            {fingerprint: Version(*version) for fingerprint, *version in entries},
            tuple(word for word in words if "=" not in word),
            fields.get("found", ""),
            fields.get("operation", ""),
            rolled_back.last if (rolled_back := RolledBack.read(tags)) else 0,
        )

    def tags(self) -> dict[str, str]:
        entries = (
            f"{key}={number}@{time}/{source}".rstrip("/") for key, (number, time, source) in self.versions.items()
        )
        fields = {"found": self.found, "operation": self.operation}
        words = [*self.receipts, *(f"{key}={value}" for key, value in fields.items() if value)]
        if (kept := self.versions.get(self.current)) and int(kept.number) < self.last:
            words += RolledBack(int(kept.number), int(kept.written_at), self.last).tags().values()
        return {VERSIONS_TAG: " ".join(entries), _REQUESTS_TAG: " ".join(words)}

    @property
    def current(self) -> str:
        return next(iter(self.versions), "")

    @property
    def last(self) -> int:
        """The highest number that the resource may have written."""
        return max([self.attempted, *(int(each.number) for each in self.versions.values())])

    @property
    def just_created(self) -> bool:
        """Whether the request that created the parameter is the only one that it has had."""
        return len(self.receipts) == 1 and not self.found and [each.number for each in self.versions.values()] == ["1"]

    def changed_by(self, began: int) -> bool:
        """Whether the last request is known to be of the operation that began then."""
        return self.operation == str(began)

    def version_of(self, declaration: Declaration | None) -> Version | None:
        return self.versions.get(declaration.fingerprint) if declaration else None

    def on(self, fingerprint: str, version: Version, receipt: str, began: int, *, leaving: str = "") -> "Record":
        """What it is `leaving` comes second, so that no number of failed deploys pushes out a rollback's target."""
        versions = {**self.versions, fingerprint: version}
        kept = [each for each in dict.fromkeys([fingerprint, leaving, *versions]) if each in versions][:_KEPT_VERSIONS]
        receipts = tuple(dict.fromkeys((receipt, *self.receipts)))[:_KEPT_RECEIPTS]
        versions = {each: versions[each] for each in kept}
        return Record(versions, receipts, operation=str(began or ""), attempted=self.attempted)
