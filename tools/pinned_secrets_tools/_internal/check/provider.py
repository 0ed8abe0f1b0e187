"""The provider's settings, read from its stack."""

from dataclasses import dataclass, field

from pinned_secrets._internal.aws import cloudformation, lambdas
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.macro import Provider
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.names import PROVIDER_STACK, RESOURCE_FUNCTION
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.template.unknown import StandIns
from pinned_secrets_tools._internal.provider.settings import provider_settings
from pinned_secrets_tools._internal.templates import preview

_NOT_CHECKED = "so its bounds, its key and a role's trust in it weren't checked"


@dataclass(frozen=True)
class FoundProvider:
    """What the macro and the resource would run with."""

    macro: Provider = preview.OFFLINE_PROVIDER
    config: Config | None = None
    problem: Problem | None = None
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


def read_provider(aws: Aws) -> FoundProvider:
    try:
        if found := provider_settings(aws):
            return FoundProvider(found.macro, found.config)
        # A StackSet's stack is found through its function, which the search passes over if it may not look.
        elsewhere = not cloudformation.stack(aws, PROVIDER_STACK) and lambdas.function(aws, RESOURCE_FUNCTION)
    except AwsError as error:
        advice = "Allow the statement Provider in docs/operations.md." if error.denied else "Try again."
        return _without(f"{error.action} failed for the provider, {_NOT_CHECKED}. {advice}", code="unreadable")
    if elsewhere:
        return _without(f"no stack is known to have made {RESOURCE_FUNCTION}, {_NOT_CHECKED}.", code="unreadable")
    fix = f"Run {suggested('install', region=aws.region)}."
    return _without(f"{aws.region} has no {PROVIDER_STACK} stack, so the deploy would fail. {fix}", code="no-provider")


def _without(message: str, *, code: str) -> FoundProvider:
    return FoundProvider(problem=Problem("Provider", message, ("Transform",), code=code))
