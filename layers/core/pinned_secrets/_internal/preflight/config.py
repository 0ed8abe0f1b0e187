"""The provider's own settings, as far as they bear on a task definition."""

from collections.abc import Mapping
from dataclasses import dataclass

from pinned_secrets._internal.model.onboarding import ProviderRole
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.wildcard import matches, pattern


@dataclass(frozen=True)
class Config:
    """What the provider's stack was deployed with."""

    role: ProviderRole
    key_arn: str
    allowed_roles: list[str]
    allowed_sources: list[str]
    shared_families: bool = True
    auto_repin_clusters: tuple[str, ...] = ()
    """Only `check` needs them."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Config":
        return cls(
            ProviderRole.from_environment(environment),
            environment["SNAPSHOT_KEY_ARN"],
            environment["ALLOWED_ROLES"].split(),
            environment["ALLOWED_SOURCES"].split(),
            environment.get("SHARED_FAMILIES") != "false",
        )

    def allows_role(self, arn: str) -> bool:
        return any(matches(pattern(allowed), arn) for allowed in self.allowed_roles)

    def allows_source(self, source: Source) -> bool:
        return any(
            matches(pattern(allowed), text) for allowed in self.allowed_sources for text in (source.name, source.arn)
        )
