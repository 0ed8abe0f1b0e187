"""Reading the template's task definitions, and deciding which to take over."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.macro.containers import Rewriter
from pinned_secrets._internal.macro.exact_versions import with_exact_versions
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Invalid, Path, Problem
from pinned_secrets._internal.model.settings import Settings, mistakes
from pinned_secrets._internal.template.branches import NO_VALUE, Place, objects, section
from pinned_secrets._internal.template.scope import Scope

NATIVE_TYPE = "AWS::ECS::TaskDefinition"


@dataclass
class Definition:
    """A native task definition in the template."""

    logical_id: str
    settings: Settings
    properties: dict[str, Any]
    """With its references moved."""
    taken_over: bool = False
    uses: list[Use] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def new_id(self) -> str:
        return f"{self.logical_id}Pinned"

    @property
    def role(self) -> Any:
        return self.properties.get("ExecutionRoleArn")


def read_settings(holder: Any, path: Path, defaults: Settings) -> tuple[Settings, list[Problem]]:
    """The settings in the `Metadata` of a resource or of the template."""
    written = section(holder, "Metadata").get(MACRO, {})
    where, path = str(path[-1]) if path else "Template", (*path, "Metadata", MACRO)
    if not isinstance(written, dict):
        return defaults, [
            Problem(where, f"Metadata.{MACRO} must be an object, such as {{PinAll: true}}.", path, code="bad-setting")
        ]
    return defaults.overlaid(written), [
        Problem(where, text, (*path, key), code="bad-setting") for key, text in mistakes(written)
    ]


def read_definition(logical_id: str, resource: dict[str, Any], defaults: Settings, scope: Scope) -> Definition:
    resource, wrong_versions = with_exact_versions(logical_id, resource, scope)
    settings, problems = read_settings(resource, ("Resources", logical_id), defaults)
    problems += wrong_versions
    definition = Definition(logical_id, settings, section(resource, "Properties"), problems=problems)
    if settings.enabled is False:
        return definition
    place = Place(("Resources", logical_id, "Properties"))
    if isinstance(resource.get("Condition"), str):
        place = place.given(resource["Condition"], True)
    rewriter = Rewriter(logical_id, settings, scope)
    try:
        definition.properties = rewriter.rewrite(definition.properties, place)
    except Invalid as error:
        problems.append(error.at(logical_id, place.path))
    definition.uses = rewriter.uses
    definition.taken_over = rewriter.needs_pinning or settings.opts_in
    if definition.taken_over:
        problems += [*rewriter.problems, *_without_role(definition, scope)]
    return definition


def _without_role(definition: Definition, scope: Scope) -> Iterator[Problem]:
    if definition.role is not None and scope.chosen(definition.role) not in ("", NO_VALUE):
        return
    containers = objects(definition.properties.get("ContainerDefinitions"), Place())
    message = messages.no_execution_role(
        has_task_role="TaskRoleArn" in definition.properties,
        in_container=any("ExecutionRoleArn" in container for container, _ in containers),
    )
    yield from (use.problem(message, code="no-execution-role") for use in definition.uses if use.taken)
