"""What every step of one request needs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.aws import cloudformation, ecs
from pinned_secrets._internal.aws.log import logger
from pinned_secrets._internal.aws.markers import read_revocations
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.names import SNAPSHOT_ROOT
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.revisions import Revision, is_revision_arn
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.spec import name_of
from pinned_secrets._internal.resources.task_definition.role_session import Reading, RoleSession
from pinned_secrets._internal.stored.snapshots import Owner

PATIENCE_SECONDS = 3
"""No deploy has just changed the role, so a refusal is hardly worth trying again."""


class _RememberingSession(RoleSession):
    """Reads each source once, so that all the revisions of one request get the same version."""

    def __init__(self, job: "RepinJob", role_arn: str) -> None:
        super().__init__(job, job.inspector, role_arn)
        self._values: dict[Source, Reading] = {}

    def read(
        self, sources: Iterable[Source], *, patience: float = PATIENCE_SECONDS, expected: bool = False
    ) -> dict[Source, Reading]:
        wanted = list(sources)
        found = super().read(
            (each for each in wanted if each not in self._values), patience=patience, expected=expected
        )
        of_sources = (each for each in found if not each.name.startswith(SNAPSHOT_ROOT))
        self._values |= {each: found[each] for each in of_sources if isinstance(found[each], Value)}
        return {each: self._values.get(each) or found[each] for each in wanted}


@dataclass
class RepinJob:
    """Work on behalf of the resource that made the revisions."""

    aws: Aws
    config: Config
    owner: Owner
    stack: DeployedStack
    inspector: Inspector
    _sessions: dict[str, RoleSession] = field(default_factory=dict)
    _looked_for: set[Source] = field(default_factory=set)
    _revocations: dict[str, int] = field(default_factory=dict)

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
        return self._sessions.setdefault(role_arn, _RememberingSession(self, role_arn))

    def revocations(self, versions: set[Source]) -> dict[str, int]:
        """The first look. Another follows the writes."""
        self._revocations |= read_revocations(self.aws, versions - self._looked_for)
        self._looked_for |= versions
        return self._revocations

    def log(self, message: str, **fields: Any) -> None:
        logger().info(message, stack_id=self.owner.stack_id, logical_id=self.owner.logical_id, **fields)
