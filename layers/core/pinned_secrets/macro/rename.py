"""References to logical ids: finding them, and making them follow a resource to its new id."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pinned_secrets.macro.branches import call
from pinned_secrets.macro.scope import PLACEHOLDER, as_sub, sub_parts


def depends_on(resource: Mapping[str, Any]) -> list[Any]:
    written = resource.get("DependsOn", [])
    return written if isinstance(written, list) else [written]


def mentions(node: Any) -> Iterator[tuple[str, str]]:
    """Each `("Ref", id)`, `("Fn::If", condition)` and `("Fn::FindInMap", mapping)` in the node."""
    match call(node):
        case ("Ref", str(name)) | ("Fn::GetAtt", str(name) | [str(name), *_]):
            yield "Ref", name.partition(".")[0]
        case ("Fn::If" | "Fn::FindInMap") as function, [str(name), *rest]:
            yield function, name
            yield from mentions(rest)
        case "Fn::Sub", argument if sub := as_sub(argument):
            yield from mentions([*sub_parts(sub[0], dict.fromkeys(sub[1])), *sub[1].values()])
        case _ if isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                if isinstance(child, dict | list):
                    yield from mentions(child)


def referenced(node: Any, by: str = "Ref") -> set[str]:
    return {name for function, name in mentions(node) if function == by}


def renamed(template: dict[str, Any], ids: Mapping[str, str]) -> dict[str, Any]:
    """A copy of the template in which each of those resources has its new id."""
    copy: dict[str, Any] = _follow(template, ids)
    for key in ("Parameters", "Mappings"):  # Data, however much it may look like a reference.
        if key in template:
            copy[key] = template[key]
    copy["Resources"] = {ids.get(name, name): resource for name, resource in copy["Resources"].items()}
    for resource in copy["Resources"].values():
        if isinstance(resource, dict) and "DependsOn" in resource:
            names = [_name(name, ids) for name in depends_on(resource)]
            resource["DependsOn"] = names if isinstance(resource["DependsOn"], list) else names[0]
    return copy


def _follow(node: Any, ids: Mapping[str, str]) -> Any:
    if isinstance(node, list):
        return [item if isinstance(item, str) else _follow(item, ids) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: value if isinstance(value, str) else _follow(value, ids) for key, value in node.items()}
    if len(copy) == 1:
        match call(copy):
            case ("Ref" | "Fn::GetAtt") as function, str(name):
                return {function: _name(name, ids)}
            case "Fn::GetAtt", [name, *attribute]:
                return {"Fn::GetAtt": [_name(name, ids), *attribute]}
            case "Fn::Sub", argument if sub := as_sub(argument):
                text, variables = _follow_in_sub(*sub, ids)
                return {"Fn::Sub": [text, variables] if variables or isinstance(argument, list) else text}
    return copy


def _follow_in_sub(text: str, variables: dict[str, Any], ids: Mapping[str, str]) -> tuple[str, dict[str, Any]]:
    def follow(match: re.Match[str]) -> str:
        old = match[1].strip()
        new = _name(old, ids)
        if old in variables or new == old:
            return match[0]
        if new in variables:  # A variable of that name would capture it.
            variables[old] = {"Fn::GetAtt": new.split(".", 1)} if "." in new else {"Ref": new}
            return match[0]
        return f"${{{new}}}"

    return PLACEHOLDER.sub(follow, text), variables


def _name(name: Any, ids: Mapping[str, str]) -> Any:
    if not isinstance(name, str):
        return name
    logical_id, dot, attribute = name.partition(".")
    return f"{ids.get(logical_id, logical_id)}{dot}{attribute}"
