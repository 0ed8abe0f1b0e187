"""The macro's steps, in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.macro import declared, limits
from pinned_secrets._internal.macro.declared_versions import DeclaredVersions
from pinned_secrets._internal.macro.definitions import NATIVE_TYPE, Definition, read_definition, read_settings
from pinned_secrets._internal.macro.digests import ImageLookup, drop_unrelated_services, image_extras, unknown_services
from pinned_secrets._internal.macro.takeover import Provider, Takeover
from pinned_secrets._internal.macro.versions import Lookup, pin_versions
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Invalid, Problem, Refusal
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.template.branches import section
from pinned_secrets._internal.template.rename import referenced, renamed
from pinned_secrets._internal.template.scope import Scope


@dataclass(frozen=True)
class Request:
    """What CloudFormation gives the macro."""

    template: dict[str, Any]
    home: Location
    parameter_values: Mapping[str, Any] = field(default_factory=dict)
    request_id: str = "REQUEST_ID"
    """Differs for each deploy. It makes the resource run when a version can't be known before."""


@dataclass
class Expansion:
    """What the macro makes of a template."""

    template: dict[str, Any]
    """Of no use if there are problems."""
    definitions: list[Definition] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def expand(
    request: Request, provider: Provider, lookup: Lookup, *, images: ImageLookup | None = None
) -> dict[str, Any]:
    """The template with its secrets pinned. Raises `Refusal` with every problem. The input is left as it is."""
    expansion = plan(request, provider, lookup, images=images)
    if expansion.problems:
        raise Refusal(expansion.problems)
    return expansion.template


def plan(request: Request, provider: Provider, lookup: Lookup, *, images: ImageLookup | None = None) -> Expansion:
    """Like `expand`, but returns the problems, and what it learnt of each task definition."""
    template = request.template
    if not isinstance(template, dict) or not isinstance(template.get("Resources"), dict):
        return Expansion(template, problems=[limits.SNIPPET])
    try:
        if not limits.too_deep(template):
            return _plan(request, provider, lookup, images)
    except RecursionError:  # Conditions and joins can chain without nesting.
        pass
    except Invalid as error:
        return Expansion(template, problems=[error.at("Template")])
    return Expansion(template, problems=[limits.TOO_DEEP])


def _plan(request: Request, provider: Provider, lookup: Lookup, images: ImageLookup | None) -> Expansion:
    template = declared.converted(request.template, provider.service_token)
    scope = Scope(template, request.home, request.parameter_values)
    defaults, problems = read_settings(template, (), Settings())
    problems += declared.problems(request.template, scope, provider.writable_names)
    definitions = [
        read_definition(name, resource, defaults, scope)
        for name, resource in template["Resources"].items()
        if section(resource).get("Type") == NATIVE_TYPE
    ]
    problems += [problem for definition in definitions for problem in definition.problems]
    ours = [definition for definition in definitions if definition.taken_over]
    if ours or limits.loop_may_need_pinning(template, defaults.opts_in):
        problems += limits.unexpanded_loops(template)
    if not ours:
        return Expansion(template, definitions, problems)

    problems += [*limits.blue_green(template), *unknown_services(ours, template)]
    drop_unrelated_services(definitions, template)
    DeclaredVersions(template, scope).pin(use for definition in ours for use in definition.uses)
    takeover = Takeover(template, scope, provider)
    for definition in ours:
        takeover.prepare_roles(definition)
    uses = [use for definition in ours for use in definition.uses if use.pinned and not takeover.writer_of(use)]
    failing = bool(problems or takeover.problems)
    problems += pin_versions(uses, lookup, may_be_made_by_stack=takeover.may_be_made_by_stack, failing=failing)
    converted = {each.logical_id: takeover.convert(each, request.request_id, ours) for each in ours}
    of_images = image_extras(ours, scope, images, may_push=takeover.runs_code_before, request_id=request.request_id)
    for name, extras in of_images.items():
        converted[name]["Properties"][MACRO].update(extras)

    output = {**template, "Resources": {**template["Resources"], **takeover.resources, **converted}}
    if scope.added_conditions and (used := referenced(converted, by="Fn::If") & scope.added_conditions.keys()):
        added = {name: scope.added_conditions[name] for name in sorted(used)}
        output["Conditions"] = {**section(template, "Conditions"), **added}
    output = renamed(output, {definition.logical_id: definition.new_id for definition in ours})
    return Expansion(output, definitions, [*problems, *takeover.problems, *limits.exceeded(output)])
