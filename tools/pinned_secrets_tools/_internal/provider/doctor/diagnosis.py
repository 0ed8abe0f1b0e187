"""What a check reports."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    """A warning leaves the exit code at 0."""

    OK = "ok"
    WARNING = "warning"
    UNKNOWN = "unknown"
    BROKEN = "broken"


@dataclass(frozen=True)
class Diagnosis:
    """One thing that a check found, and what to do about it."""

    status: Status
    message: str
    fix: str | None = None
