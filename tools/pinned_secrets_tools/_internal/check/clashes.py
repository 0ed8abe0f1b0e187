"""Declared secrets whose name another resource of the application has. The macro sees only one stack's."""

from collections.abc import Iterator

from pinned_secrets._internal.model.names import CUSTOM_TYPE
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.references import rooted
from pinned_secrets_tools._internal.check.application import Application, StackPath
from pinned_secrets_tools._internal.check.attributes import PARAMETERS
from pinned_secrets_tools._internal.check.values import Resource


def shared_names(application: Application) -> Iterator[tuple[StackPath, Problem]]:
    first: dict[str, Resource] = {}
    parameters = (each for stack in application.stacks.values() for each in stack.values.of_type(*PARAMETERS))
    for resource in sorted(parameters, key=lambda each: each.type == CUSTOM_TYPE):
        path, other = resource.values.path, first.setdefault(rooted(resource.attribute()), resource)
        if other is resource or resource.type != CUSTOM_TYPE or resource.id in application.stacks[path].refusals:
            continue
        message, code = f"{other.name} has the same Name. Rename one of the two.", "bad-declaration"
        if any(each.condition for each in (resource, other, *application.holders(other.values.path))):
            message, code = (
                f"{other.name} has the same Name, and only one of the two may exist.",
                "known-at-deploy",
            )
        yield path, Problem(resource.id, message, ("Resources", resource.id, "Properties", "Name"), code=code)
