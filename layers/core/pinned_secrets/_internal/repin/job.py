"""What every step of one request needs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.log import logger
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.revisions import Revision, is_revision_arn
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.spec import name_of
from pinned_secrets._internal.resources.task_definition.role_session import RoleSession
from pinned_secrets._internal.stored.snapshots import Owner

PATIENCE_SECONDS = 3
"""No deploy has just changed the role, so a refusal is hardly worth trying again."""


@dataclass
class RepinJob:
    """Work on behalf of the resource that made the revisions."""

    aws: Aws
    config: Config
    owner: Owner
    stack: DeployedStack
    inspector: Inspector
    _sessions: dict[str, RoleSession] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The logical id as the user wrote it."""
        return name_of(self.stack.processed().properties(self.owner.logical_id), self.owner)

    @cached_property
    def own(self) -> Revision | None:
        """The revision that the stack holds."""
        arn = cloudformation.physical_id(self.aws, self.owner.stack_id, self.owner.logical_id)
        return ecs.describe(self.aws, arn) if arn and is_revision_arn(arn) else None

    def session(self, role_arn: str) -> RoleSession:
        return self._sessions.setdefault(role_arn, RoleSession(self, self.inspector, role_arn))

    def log(self, message: str, **fields: Any) -> None:
        logger().info(message, stack_id=self.owner.stack_id, logical_id=self.owner.logical_id, **fields)
