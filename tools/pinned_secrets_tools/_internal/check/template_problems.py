"""What is wrong with a template as a whole, and the parts of it that can't be read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.macro import Expansion
from pinned_secrets._internal.macro.definitions import NATIVE_TYPE
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets._internal.template.branches import section
from pinned_secrets_tools._internal.check.attributes import KEY, LONGEST_NAME, PARAMETERS, SECRET
from pinned_secrets_tools._internal.check.values import SNIPPET, STACKS, Values
from pinned_secrets_tools._internal.templates import extensions, preview
from pinned_secrets_tools._internal.templates.loops import LOOP, UNKNOWN_ITEMS
from pinned_secrets_tools._internal.templates.unpinned import unpinned_secrets

_A_SNIPPET_MAY_FIX = ("not-editable", "no-execution-role")
"""CloudFormation puts a snippet in before the macro runs."""
_READ_WHOLE = (NATIVE_TYPE, RESOURCE_TYPE, SECRET, KEY, *PARAMETERS, *STACKS)
"""A snippet in another resource matters only if it is in a policy, where the analysis allows for it."""


def template_problems(
    template: dict[str, Any], expansion: Expansion, values: Values, *, idle: bool
) -> Iterator[Problem]:
    """With the macro's. `idle` is whether it has no pinned definition."""
    snippets = dict(_snippets(template["Resources"], ("Resources",)))
    holders = {path[:2] for path in snippets}
    for problem in expansion.problems:
        if problem.code in _A_SNIPPET_MAY_FIX and problem.path[:2] in holders:
            message = f"unless the snippet supplies what is missing, {problem.message}"
            yield replace(problem, message=message, code="not-read")
        else:
            yield problem
    misused = {each.path: each for each in preview.snippets(template)}
    yield from misused.values()
    yield from (_unread_snippet(path, name, template) for path, name in snippets.items() if path not in misused)
    yield from _of_transforms(template, expansion, idle=idle)
    yield from unpinned_secrets(template, values.scope)
    for name, kind in values.made.items():
        path = ("Resources", name)
        if kind.endswith("::MODULE") or kind == "AWS::CloudFormation::StackSet":
            yield Problem(name, "its template wasn't read, so what it adds isn't checked.", path, code="not-read")
        elif kind in (*PARAMETERS, SECRET) and _name_is_too_long(values, name):
            yield Problem(name, f"its Name is over {LONGEST_NAME} characters. Shorten it.", path, code="limit")


def _name_is_too_long(values: Values, logical_id: str) -> bool:
    return len(values.text(section(values.resources[logical_id], "Properties").get("Name", ""))) > LONGEST_NAME


def _of_transforms(template: dict[str, Any], expansion: Expansion, *, idle: bool) -> Iterator[Problem]:
    unchanged = expansion.template == template
    if misspelt := extensions.misspelt(template):
        yield Problem("Template", misspelt, ("Transform",), code="bad-transform")
        return
    if not unchanged and not preview.declares_macro(template):
        yield Problem("Template", preview.NO_TRANSFORM, code="bad-transform")
    if idle and unchanged and not expansion.problems:
        yield Problem("Template", preview.NOTHING_TO_PIN, ("Transform",), code="nothing-to-pin")
    for name in preview.unrun_transforms(template):
        message = f"the transform {name} wasn't run, so what it changes isn't checked. Check its output instead."
        yield Problem("Template", message, ("Transform",), code="not-read")


def _unread_snippet(path: Path, name: str, template: dict[str, Any]) -> Problem:
    in_properties = path[2:3] == ("Properties",)
    harmless = in_properties and section(template, "Resources", str(path[1])).get("Type") not in _READ_WHOLE
    message = "this AWS::Include snippet wasn't read, so what it adds isn't checked."
    if name.startswith(LOOP):
        message = f"what {name} adds isn't checked: {UNKNOWN_ITEMS}"
        path = (*path[:-1], name)
    where = "Template" if len(path) == 2 else str(path[1])
    return Problem(where, message, path, code="unread-snippet" if harmless else "not-read")


def _snippets(node: Any, path: Path) -> Iterator[tuple[Path, str]]:
    """Each one's place, and its name."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield from (
            [((*path, key), str(section(child).get("Name")))] if key == SNIPPET else _snippets(child, (*path, key))
        )
