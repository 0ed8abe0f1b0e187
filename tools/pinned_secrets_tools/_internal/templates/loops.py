"""Expanding `Fn::ForEach`, as AWS::LanguageExtensions does. cfn-lint's model makes up each value that it lacks."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pinned_secrets._internal.macro.limits import MAX_BYTES
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.template.branches import call, section
from pinned_secrets._internal.template.scope import Scope, as_sub

LOOP = "Fn::ForEach::"
UNKNOWN_ITEMS = "its items depend on a value that isn't known. Give that with --parameter-overrides."
_IDENTIFIER = re.compile(r"([$&])\{([^}]*)\}")
_NAME_RESOURCES = ("Ref", "Fn::GetAtt", "Condition", "DependsOn")

_Bound = Mapping[str, str]
"""The item that each enclosing loop is at, by its identifier."""


def with_loops_expanded(
    template: dict[str, Any], home: Location, values: Mapping[str, str], *, partly: bool
) -> dict[str, Any]:
    """With `partly`, a loop whose items aren't known becomes a snippet of its name. Otherwise it raises `Invalid`."""
    for part in ("Conditions", "Resources", "Outputs"):  # A loop's items may depend on a condition that one has made.
        if part in template:
            template = {**template, part: _Expander(Scope(template, home, values), partly).expanded(template[part], {})}
    return template


class _Expander:
    """Counts what it makes, since loops multiply."""

    def __init__(self, scope: Scope, partly: bool) -> None:
        self._scope, self._partly, self._size = scope, partly, 0

    def expanded(self, node: Any, bound: _Bound) -> Any:
        if isinstance(node, list):
            self._count("[")
            return [self.expanded(item, bound) for item in node]
        if not isinstance(node, dict):
            return self._count(node)
        found: dict[str, Any] = {}
        for key, value in self._members(node, bound):
            if key in found and key != "Fn::Transform":
                raise Invalid(f"an Fn::ForEach makes {key} twice. Put its identifier in the key.", code="bad-transform")
            found[key] = value
        return self._evaluated(found, bound)

    def _members(self, node: dict[str, Any], bound: _Bound) -> Iterator[tuple[str, Any]]:
        self._count("{")
        for key, child in node.items():
            if not key.startswith(LOOP):
                value = self.expanded(child, bound)
                yield self._count(_filled(key, bound)), self._named(value) if key in _NAME_RESOURCES else value
                continue
            if not (isinstance(child, list) and [type(each) for each in child[::2]] == [str, dict] and len(child) == 3):
                raise Invalid(f"{key} takes an identifier, a list and an object. Correct it.", code="bad-transform")
            collection = self._scope.value(self.expanded(child[1], bound))
            items = [self._scope.text(each) for each in collection] if isinstance(collection, list) else [None]
            if None not in items:
                yield from (each for item in items for each in self._members(child[2], {**bound, child[0]: str(item)}))
            elif self._partly:
                yield "Fn::Transform", {"Name": key}
            else:
                raise Invalid(f"{key} can't be expanded: {UNKNOWN_ITEMS}", code="not-read")

    def _evaluated(self, node: dict[str, Any], bound: _Bound) -> Any:
        """The functions that the transform itself settles."""
        match call(node):
            case "Ref", str(name) if name in bound:
                return self._count(bound[name])
            case "Fn::Sub", argument if bound and (sub := as_sub(argument)):
                text = self._count(_filled(sub[0], {name: item for name, item in bound.items() if name not in sub[1]}))
                return {"Fn::Sub": [text, sub[1]] if sub[1] else text} if "${" in text else text
            case "Fn::If", [condition, yes, no]:
                return {"Fn::If": [self._named(condition), yes, no]}
            case "Fn::Length", argument if isinstance(items := self._scope.value(argument), list):
                return len(items)
            case "Fn::FindInMap", [first, second, third, *rest]:
                keys = [self._scope.text(key) for key in (first, second, third)]
                default = section(rest[0] if rest else None).get("DefaultValue", node)
                found = section(self._scope.mappings, *map(str, keys[:2])).get(str(keys[2]), default)
                return node if None in keys else self._count(found)
        return node

    def _named(self, node: Any) -> Any:
        """The transform lets a function give a resource's name, or a condition's."""
        if isinstance(node, list):
            return [self._named(item) for item in node]
        return (self._scope.text(node) or node) if isinstance(node, dict) else node

    def _count(self, made: Any) -> Any:
        self._size += len(str(made)) + 1
        if self._size > 2 * MAX_BYTES:  # A function is counted with its arguments, and again with its value.
            raise Invalid("with its Fn::ForEach loops expanded, the template passes 1 MB. Split it.", code="limit")
        return made


def _filled(text: str, bound: _Bound) -> str:
    """`&{Identifier}` takes only the item's letters and digits."""

    def item(found: re.Match[str]) -> str:
        if found[2] not in bound:
            return found[0]
        return bound[found[2]] if found[1] == "$" else re.sub(r"[^a-zA-Z\d]", "", bound[found[2]])

    return _IDENTIFIER.sub(item, text) if bound else text
