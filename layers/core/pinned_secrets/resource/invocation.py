"""What every step of one invocation needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets._stack_status import Phase
from pinned_secrets.access.wildcard import matches, pattern
from pinned_secrets.aws.session import Aws
from pinned_secrets.log import logger
from pinned_secrets.onboarding import ProviderRole
from pinned_secrets.reference import Source
from pinned_secrets.resource.protocol import Event


@dataclass(frozen=True)
class Config:
    """What the provider's stack was deployed with."""

    role: ProviderRole
    key_arn: str
    allowed_roles: list[str]
    allowed_sources: list[str]

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Config":
        return cls(
            ProviderRole.from_environment(environment),
            environment["SNAPSHOT_KEY_ARN"],
            environment["ALLOWED_ROLES"].split(),
            environment["ALLOWED_SOURCES"].split(),
        )

    def allows_role(self, arn: str) -> bool:
        return any(matches(pattern(allowed), arn) for allowed in self.allowed_roles)

    def allows_source(self, source: Source) -> bool:
        return any(
            matches(pattern(allowed), text) for allowed in self.allowed_sources for text in (source.name, source.arn)
        )


@dataclass(frozen=True)
class Invocation:
    aws: Aws
    config: Config
    event: Event
    stack_status: str
    stack_tags: Mapping[str, str]

    @property
    def phase(self) -> Phase:
        return Phase.of(self.stack_status)

    def log(self, message: str, **fields: Any) -> None:
        logger().info(message, stack_id=self.event.owner.stack_id, logical_id=self.event.owner.logical_id, **fields)
