"""The provider's settings, read from its stack."""

from dataclasses import dataclass, field

from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.macro import Provider
from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.template.unknown import StandIns
from pinned_secrets_tools._internal.provider.settings import provider_settings
from pinned_secrets_tools._internal.templates import preview

_NOT_CHECKED = "so its bounds, its key and a role's trust in it weren't checked"


@dataclass(frozen=True)
class Installed:
    """What the macro and the resource would run with."""

    macro: Provider = preview.OFFLINE_PROVIDER
    config: Config | None = None
    warning: str = ""
    """Why there is no `config`."""


@dataclass(frozen=True)
class Lenient(Config):
    """Refuses a name that holds a stand-in only if no value could bring it within the bounds."""

    stand_ins: StandIns = field(default_factory=StandIns)

    def allows_role(self, arn: str) -> bool:
        return super().allows_role(arn) or any(self.stand_ins.in_doubt(each, [arn]) for each in self.allowed_roles)

    def allows_source(self, source: Source) -> bool:
        names = (source.name, source.arn)
        return super().allows_source(source) or any(
            self.stand_ins.in_doubt(each, names) for each in self.allowed_sources
        )


def read_provider(aws: Aws) -> Installed:
    try:
        found = provider_settings(aws)
    except AwsError as error:
        advice = "Allow the statement Provider in docs/operations.md." if error.denied else "Try again."
        return Installed(warning=f"{error.action} failed for the provider, {_NOT_CHECKED}. {advice}")
    if found is None:
        return Installed(
            warning=f"{aws.region} has no {PROVIDER_STACK} stack, {_NOT_CHECKED}. Run `pinned-secrets install`."
        )
    return Installed(found.macro, found.config)
