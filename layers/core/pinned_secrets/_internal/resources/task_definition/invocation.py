"""What every step of one invocation needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.aws.log import logger
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.phases import Phase
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.stored.snapshots import Owner


@dataclass(frozen=True)
class Invocation:
    """One event, and the stack as it was when the event came."""

    aws: Aws
    config: Config
    event: Event
    stack_status: str
    stack_tags: Mapping[str, str]
    began: int = 0
    """When the stack's operation began, in milliseconds, if that is known."""
    awaited: bool = False
    """Whether the stack is known to be waiting for this event."""

    @property
    def owner(self) -> Owner:
        return self.event.owner

    @property
    def phase(self) -> Phase:
        return Phase.of(self.stack_status)

    def log(self, message: str, **fields: Any) -> None:
        logger().info(message, stack_id=self.event.owner.stack_id, logical_id=self.event.owner.logical_id, **fields)
