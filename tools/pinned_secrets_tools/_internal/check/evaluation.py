"""One template, evaluated as far as its parameters and the macro take it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from pinned_secrets._internal.access import Verdict
from pinned_secrets._internal.aws import ecr, ssm
from pinned_secrets._internal.macro import Expansion, Provider, Request, plan
from pinned_secrets._internal.macro.definitions import Definition, read_definition
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.macro.writers import Writers
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.template.branches import Guards, section
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets_tools._internal.check.attributes import attribute_of
from pinned_secrets_tools._internal.check.lookups import Lookups
from pinned_secrets_tools._internal.check.report import verdict_of
from pinned_secrets_tools._internal.check.target import TargetStack
from pinned_secrets_tools._internal.check.template_problems import template_problems
from pinned_secrets_tools._internal.check.values import Nesting, Values
from pinned_secrets_tools._internal.templates import preview
from pinned_secrets_tools._internal.templates.template_file import TemplateFile


@dataclass(frozen=True)
class Branches:
    """A definition's uses of secrets, by the outcomes that they need of conditions that aren't decided."""

    definition: Definition
    uses: Mapping[Guards, list[Use]]
    """The first are those that the definition has whenever it exists."""


@dataclass(frozen=True)
class Evaluation:
    """What one template tells."""

    file: TemplateFile
    template: dict[str, Any]
    """As the macro gets it."""
    values: Values
    """Of the template that the macro returns."""
    definitions: Mapping[str, Branches]
    """Those that the deploy may have, by the logical id of their custom resource."""
    writers: Writers
    problems: tuple[Problem, ...]
    """The macro's, and those of the template as a whole."""

    @property
    def is_whole(self) -> bool:
        """Whether the deploy can have no resources but these."""
        return not any(each.code == "not-read" and each.where == "Template" for each in self.problems)

    @cached_property
    def refusals(self) -> Mapping[str, Sequence[Problem]]:
        """The problems that stop the deploy, by the resource that has them."""
        found: dict[str, list[Problem]] = {}
        for each in self.problems:
            if verdict_of(each.code) is Verdict.DENY:
                found.setdefault(each.where.partition("/")[0], []).append(each)
        return found


def evaluate(
    file: TemplateFile,
    parameters: Mapping[str, str],
    stack: TargetStack,
    provider: Provider,
    today: Lookups,
    nesting: Nesting,
) -> Evaluation:
    home = today.home
    template = preview.as_the_macro_gets_it(file, home.region, parameters, account=home.account, partly=True)
    versions, digests = partial(ssm.current_versions, today.aws), partial(ecr.known_digests, today.aws)
    expansion = plan(Request(template, home, parameters), provider, versions, images=digests)
    scope = Scope(template, home, parameters)
    nesting = replace(nesting, hidden=frozenset(filter(scope.is_no_echo, parameters)))
    values = Values(
        expansion.template, Scope(expansion.template, home, parameters), stack, attribute_of, today, nesting
    )
    definitions = dict(_definitions(template, expansion, scope))
    return Evaluation(
        file=file,
        template=template,
        values=values,
        definitions={name: _branches(each, values, name) for name, each in definitions.items() if name in values.made},
        writers=Writers(template, scope),
        problems=tuple(template_problems(template, expansion, values, idle=not definitions)),
    )


def _definitions(template: dict[str, Any], expansion: Expansion, scope: Scope) -> Iterator[tuple[str, Definition]]:
    output = section(expansion.template, "Resources")
    for each in expansion.definitions:
        if each.taken_over and section(output, each.new_id).get("Type") == RESOURCE_TYPE:
            yield each.new_id, each
    for name, resource in template["Resources"].items():
        if section(resource).get("Type") == RESOURCE_TYPE and section(output, name):
            # The macro leaves it alone. It is read only to find the places of its secrets.
            read = read_definition(name, {**resource, "Metadata": {}}, Settings(), scope)
            yield name, replace(read, taken_over=False)


def _branches(definition: Definition, values: Values, resource_id: str) -> Branches:
    def undecided(guards: Guards) -> Guards:
        return tuple(sorted({guard for guard in guards if values.scope.condition(guard[0]) is None}))

    condition = values.resources[resource_id].get("Condition")
    uses: dict[Guards, list[Use]] = {undecided(((condition, True),)) if isinstance(condition, str) else (): []}
    for use in definition.uses:
        if use.taken is not False:
            uses.setdefault(undecided(use.place.guards), []).append(use)
    return Branches(definition, uses)
