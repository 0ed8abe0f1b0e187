"""What a declared secret's tags say once its rotation is rolled back. docs/reference.md describes it.

Parameter Store can't take a version back, so the abandoned one stays the parameter's latest until the next write.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

ROLLED_BACK_TAG = "pinned-secrets:requests"
"""It shares that tag, since 45 are the user's and two locks need room."""


@dataclass(frozen=True)
class RolledBack:
    """Its owner has gone back to `kept`, and abandoned every later version up to `last`."""

    kept: int
    written_at: int
    """When the kept version was written, in milliseconds."""
    last: int

    @classmethod
    def read(cls, tags: Mapping[str, str]) -> "RolledBack | None":
        found = re.search(r"\bkept=(\d+)@(\d+) last=(\d+)", tags.get(ROLLED_BACK_TAG, ""))
        return cls(*map(int, found.groups())) if found else None

    def tags(self) -> dict[str, str]:
        return {ROLLED_BACK_TAG: f"kept={self.kept}@{self.written_at} last={self.last}"}

    def abandons(self, version: int) -> bool:
        return self.kept < version <= self.last
