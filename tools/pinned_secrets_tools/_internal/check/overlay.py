"""The second step: what an application creates, laid over what the account has today."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pinned_secrets._internal.model.references import Parameter, Secret, Source, rooted
from pinned_secrets._internal.template.unknown import Origin
from pinned_secrets_tools._internal.check import attributes as types
from pinned_secrets_tools._internal.check.lookups import Lookups
from pinned_secrets_tools._internal.check.roles import PlannedRoles
from pinned_secrets_tools._internal.check.values import Resource, Values

_SUFFIX = len("-AbCdEf")


@dataclass(frozen=True)
class Overlay:
    """The resources of all its stacks, by the names that the account will know them by."""

    today: Lookups
    roles: PlannedRoles
    by_arn: Mapping[str, Resource]
    """Parameters, secrets, keys and repositories."""
    secret_arns: Mapping[str, str]
    """The complete ARN of each secret, by itself and by the ARN without its suffix."""
    about_secrets: Mapping[tuple[str, str], Sequence[Resource]]
    """By their type and their `SecretId`."""
    aliases: Mapping[str, str]
    """The key that each means."""
    new_version: str
    """Stands for the version id of a secret that the deploy fills."""

    def made_arn(self, source: Source) -> str:
        """Its complete ARN, if it is a secret of the application."""
        return self.secret_arns.get(source.arn, source.arn)

    def creator(self, source: Source) -> Resource | None:
        return self.by_arn.get(self.made_arn(source))

    def is_new(self, source: Source) -> bool:
        """Whether the application creates it, and the account isn't known to have it yet."""
        if not self.creator(source):
            return False
        if isinstance(source, Secret):
            return bool(self.today.stand_ins.origins(self.made_arn(source)))
        return self.today.parameter(source.name) is None

    def is_unnamed(self, source: Source) -> bool:
        """Whether only the deploy will know which parameter, secret or version this is."""
        selector = source.selector if isinstance(source, Parameter) else source.stage + source.version
        if selector != self.new_version and self.today.stand_ins.origins(selector):
            return True
        return bool(self.today.stand_ins.origins(source.arn)) and not self.creator(source)

    def naming(self, arn: str, kind: str) -> list[Resource]:
        """The resources of that type whose `SecretId` is that secret."""
        spellings = (arn, arn[:-_SUFFIX], arn[:-_SUFFIX].rpartition(":")[2])
        return [each for spelling in spellings for each in self.about_secrets.get((kind, spelling), ())]

    def describe(self, sources: Iterable[Source]) -> None:
        """Fetches, in bulk, the metadata of the parameters that the account must have already."""
        origins = self.today.stand_ins.origins
        self.today.describe_parameters(each for each in sources if not self.creator(each) and not origins(each.arn))


def lay_over(stacks: Sequence[Values], today: Lookups) -> Overlay:
    def of_type(*kinds: str) -> list[Resource]:
        return [each for values in stacks for each in values.of_type(*kinds)]

    secrets = {each.attribute(): each for each in of_type(types.SECRET)}
    secrets |= {each.attribute(types.DATABASE_SECRET): each for each in of_type(*types.DATABASES)}
    parameters = {rooted(each.attribute()): each for each in of_type(*types.PARAMETERS)}
    today.look_for(parameters)
    # CloudFormation doesn't notice that one has been deleted, and leaves it alone unless its properties change.
    parameters = {name: each for name, each in parameters.items() if each.changes or today.parameter(name)}
    about_secrets: dict[tuple[str, str], list[Resource]] = {}
    for each in of_type(types.ROTATION, types.ATTACHMENT, types.SECRET_POLICY):
        about_secrets.setdefault((each.type, each.text("SecretId")), []).append(each)
    return Overlay(
        today=today,
        roles=PlannedRoles(stacks, today),
        by_arn={
            **secrets,
            **{Parameter(today.home, name).arn: each for name, each in parameters.items()},
            **{each.attribute("Arn"): each for each in of_type(types.KEY, types.REPOSITORY)},
        },
        secret_arns={spelling: arn for arn in secrets for spelling in (arn[:-_SUFFIX], arn)},
        about_secrets=about_secrets,
        aliases={each.text("AliasName"): each.text("TargetKeyId") for each in of_type(types.ALIAS)},
        new_version=today.stand_ins.of("new version", "<new>", Origin.GENERATED),
    )
