"""References to logical ids: finding them, and making them follow a resource to its new id."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pinned_secrets._internal.model.documents import listed
from pinned_secrets._internal.template.branches import CONTAINERS, call
from pinned_secrets._internal.template.scope import PLACEHOLDER, as_sub, sub_parts


def depends_on(resource: Mapping[str, Any]) -> list[Any]:
    return listed(resource.get("DependsOn", []))


def mentions(node: Any) -> Iterator[tuple[str, str]]:
    """Each `("Ref", id)`, `("Fn::If", condition)` and `("Fn::FindInMap", mapping)` in the node."""
    pending = [node]
    while pending:
        node = pending.pop()
        match call(node):
            case "", _:
                children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
                pending += [child for child in children if isinstance(child, CONTAINERS)]
            case ("Ref", str(name)) | ("Fn::GetAtt", str(name) | [str(name), *_]):
                yield "Ref", name.partition(".")[0]
            case ("Fn::If" | "Fn::FindInMap") as function, [str(name), *rest]:
                yield function, name
                pending += rest
            case "Fn::Sub", argument if sub := as_sub(argument):
                pending += [*sub_parts(sub[0], dict.fromkeys(sub[1])), *sub[1].values()]
            case _, argument:
                pending.append(argument)


def referenced(node: Any, by: str = "Ref") -> set[str]:
    return {name for function, name in mentions(node) if function == by}


def renamed(template: dict[str, Any], ids: Mapping[str, str]) -> dict[str, Any]:
    """The template with each of those resources under its new id. It shares what is unchanged with its input."""
    data = ("Parameters", "Mappings")  # However much they may look like references.
    copy = {key: part if key in data else _follow(part, ids) for key, part in template.items()}
    copy["Resources"] = {ids.get(name, name): _waiting(each, ids) for name, each in copy["Resources"].items()}
    return copy


def _waiting(resource: Any, ids: Mapping[str, str]) -> Any:
    if not isinstance(resource, dict) or "DependsOn" not in resource:
        return resource
    names = [_name(name, ids) for name in depends_on(resource)]
    return {**resource, "DependsOn": names if isinstance(resource["DependsOn"], list) else names[0]}


def _follow(node: Any, ids: Mapping[str, str]) -> Any:
    if not isinstance(node, CONTAINERS):
        return node
    result: Any = node
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(child, CONTAINERS) and (new := _follow(child, ids)) is not child:
            result = node.copy() if result is node else result
            result[key] = new
    followed = _follow_call(result, ids) if len(result) == 1 else None
    return followed if followed and followed != result else result


def _follow_call(node: Any, ids: Mapping[str, str]) -> dict[str, Any] | None:
    match call(node):
        case ("Ref" | "Fn::GetAtt") as function, str(name):
            return {function: _name(name, ids)}
        case "Fn::GetAtt", [name, *attribute]:
            return {"Fn::GetAtt": [_name(name, ids), *attribute]}
        case "Fn::Sub", argument if sub := as_sub(argument):
            text, variables = _follow_in_sub(sub[0], dict(sub[1]), ids)
            return {"Fn::Sub": [text, variables] if variables or isinstance(argument, list) else text}
    return None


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
