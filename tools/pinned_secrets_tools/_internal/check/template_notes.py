"""What is wrong with a template as a whole, and which the macro never gets to see."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.macro import Expansion
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets_tools._internal.check.values import SNIPPET
from pinned_secrets_tools._internal.templates import extensions, preview


def errors(template: dict[str, Any], expansion: Expansion) -> Iterator[Problem]:
    yield from preview.snippets(template)
    if misspelt := extensions.misspelt(template):
        yield Problem("Template", misspelt, ("Transform",))
    elif expansion.template is not template and expansion.template != template and not preview.declares_macro(template):
        yield Problem("Template", preview.NO_TRANSFORM)


def warnings(
    template: dict[str, Any], expansion: Expansion, excused: Sequence[Problem], *, idle: bool
) -> Iterator[Problem]:
    if idle and not expansion.problems and expansion.template == template:
        yield Problem("Template", preview.NOTHING_TO_PIN, ("Transform",))
    refused = {problem.path for problem in preview.snippets(template)}
    for path in _snippets(template["Resources"], ("Resources",)):
        if path not in refused:
            where = "Template" if path[1] == SNIPPET else str(path[1])
            yield Problem(where, "this AWS::Include snippet wasn't read, so what it adds isn't checked.", path)
    for problem in excused:
        yield replace(problem, message=f"unless the snippet supplies what is missing, {problem.message}")


def split_by_snippets(problems: Sequence[Problem], template: dict[str, Any]) -> tuple[list[Problem], list[Problem]]:
    """The macro's refusals that stand, and those that a snippet may fix: CloudFormation expands it first."""
    holders = {path[1] for path in _snippets(template["Resources"], ("Resources",))}

    def may_be_fixed(problem: Problem) -> bool:
        about_shape = "the macro must add to" in problem.message or "ECS needs ExecutionRoleArn" in problem.message
        return about_shape and any(key in holders for key in problem.path[1:2])

    distinct = list(dict.fromkeys(problems))
    return [each for each in distinct if not may_be_fixed(each)], [each for each in distinct if may_be_fixed(each)]


def _snippets(node: Any, path: Path) -> Iterator[Path]:
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield from [(*path, key)] if key == SNIPPET else _snippets(child, (*path, key))
