"""A template's `Transform` list, and what AWS::LanguageExtensions does before the macro runs."""

import difflib
import json
import re
from typing import Any

from pinned_secrets._internal.macro.limits import MAX_BYTES, transforms
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.template.branches import NO_VALUE, as_if, call, fork
from pinned_secrets._internal.template.scope import Scope


def misspelt(template: dict[str, Any]) -> str | None:
    """What to say if the template names a macro that is nearly ours."""
    names = [name for name in transforms(template) if isinstance(name, str)]
    for name in names if MACRO not in names else ():
        if difflib.get_close_matches(re.sub(r"[\W_]|^aws::", "", name.lower()), [MACRO.lower()], cutoff=0.85):
            return f"CloudFormation will find no transform {name}. Write `Transform: {MACRO}`, with those capitals."
    return None


def with_json_strings(node: Any, scope: Scope) -> Any:
    """With each `Fn::ToJsonString` as text, or as an `Fn::Join` round what isn't known yet."""
    if isinstance(node, list):
        return [with_json_strings(item, scope) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: with_json_strings(item, scope) for key, item in node.items()}
    if call(node)[0] != "Fn::ToJsonString":
        return node
    parts = _json_parts(node["Fn::ToJsonString"], scope)
    if sum(len(part) for part in parts if isinstance(part, str)) > MAX_BYTES:  # Each level doubles the backslashes.
        raise Invalid("an Fn::ToJsonString gives over 1 MB. Make it smaller.", code="limit")
    return _joined(parts)


def _json_parts(node: Any, scope: Scope) -> list[Any]:
    if choice := as_if(node):
        condition, *branches = choice
        if (outcome := scope.condition(condition)) is not None:
            return _json_parts(branches[0 if outcome else 1], scope)
        return [fork(condition, *(_joined(_json_parts(branch, scope)) for branch in branches))]
    if call(node)[0]:
        value = scope.value(node)
        return ['"', node, '"'] if value is None else _json_parts(value, scope)
    if isinstance(node, dict):
        members = [
            [f"{json.dumps(key)}:", *_json_parts(item, scope)]
            for key, item in node.items()
            if scope.chosen(item) != NO_VALUE
        ]
        return ["{", *_with_commas(members), "}"]
    if isinstance(node, list):
        return ["[", *_with_commas([_json_parts(item, scope) for item in node if scope.chosen(item) != NO_VALUE]), "]"]
    return [json.dumps(node, ensure_ascii=False)]


def _with_commas(members: list[list[Any]]) -> list[Any]:
    return [part for member in members for part in (",", *member)][1:]


def _joined(parts: list[Any]) -> Any:
    return "".join(parts) if all(isinstance(part, str) for part in parts) else {"Fn::Join": ["", parts]}
