"""What a stack's status means."""

from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class StackEvent:
    """A change of status, of a stack or of one of its resources."""

    logical_id: str
    """Empty for the stack itself."""
    physical_id: str
    status: str
    at: int
    """In milliseconds."""


class Phase(Enum):
    """What CloudFormation is doing to a stack."""

    CREATING = auto()
    UPDATING = auto()
    CLEANING_UP = auto()
    """An update has succeeded, and what it replaced is being deleted."""
    UNDOING_CREATE = auto()
    UNDOING_UPDATE = auto()
    DELETING = auto()
    SETTLED = auto()
    """The last operation succeeded."""
    STOPPED = auto()
    """Anything else: the last operation failed or was undone, none has begun, or the stack is gone."""

    @classmethod
    def of(cls, status: str) -> "Phase":
        return _PHASES.get(status, cls.STOPPED)

    @property
    def in_progress(self) -> bool:
        return self not in (Phase.SETTLED, Phase.STOPPED)

    @property
    def deploying(self) -> bool:
        return self in (Phase.CREATING, Phase.UPDATING)

    @property
    def undoing(self) -> bool:
        return self in (Phase.UNDOING_CREATE, Phase.UNDOING_UPDATE)

    @property
    def removes_everything(self) -> bool:
        return self in (Phase.UNDOING_CREATE, Phase.DELETING)

    @property
    def abandoned(self) -> bool:
        """Whether a deploy that was under way has been cancelled, or has failed."""
        return not self.deploying and self not in (Phase.CLEANING_UP, Phase.SETTLED)


_PHASES = {
    "CREATE_IN_PROGRESS": Phase.CREATING,
    "UPDATE_IN_PROGRESS": Phase.UPDATING,
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS": Phase.CLEANING_UP,
    "ROLLBACK_IN_PROGRESS": Phase.UNDOING_CREATE,
    "UPDATE_ROLLBACK_IN_PROGRESS": Phase.UNDOING_UPDATE,
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": Phase.UNDOING_UPDATE,
    "DELETE_IN_PROGRESS": Phase.DELETING,
    "CREATE_COMPLETE": Phase.SETTLED,
    "UPDATE_COMPLETE": Phase.SETTLED,
    "IMPORT_COMPLETE": Phase.SETTLED,
}
