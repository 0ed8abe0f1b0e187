"""Checking the template's declared secrets, and turning them into the custom resource."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.macro import limits
from pinned_secrets._internal.model import declaration_rules
from pinned_secrets._internal.model.declaration_rules import UNKNOWN
from pinned_secrets._internal.model.names import CUSTOM_TYPE, DECLARED_TYPE
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets._internal.template.branches import NO_VALUE, call, section
from pinned_secrets._internal.template.existence import exists
from pinned_secrets._internal.template.scope import Scope, as_sub, sub_parts
from pinned_secrets._internal.template.text import flatten

SECURE_STRING_FUNCTION = "pinned-secrets-secure-string"
_SERVICE_TIMEOUT = 360
"""The function's 300 seconds, and a minute for the event to reach it."""


def declared_secrets(template: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By logical id. Those that are written as the custom resource count too."""
    resources = section(template, "Resources").items()
    return {name: each for name, each in resources if section(each).get("Type") in (DECLARED_TYPE, CUSTOM_TYPE)}


def converted(template: dict[str, Any], service_token: str) -> dict[str, Any]:
    """`service_token` is the task definitions'. The function for declared secrets stands beside that one."""
    token = f"{service_token.rpartition(':')[0]}:{SECURE_STRING_FUNCTION}"
    custom = {
        name: {
            **resource,
            "Type": CUSTOM_TYPE,
            "Properties": {
                "ServiceTimeout": _SERVICE_TIMEOUT,
                **section(resource, "Properties"),
                "ServiceToken": token,
            },
        }
        for name, resource in declared_secrets(template).items()
        if resource["Type"] == DECLARED_TYPE
    }
    return {**template, "Resources": {**template["Resources"], **custom}} if custom else template


def problems(template: dict[str, Any], scope: Scope, writable_names: Collection[str]) -> Iterator[Problem]:
    """All that can be told before the deploy. The function refuses the rest in the same words."""
    loops = [body for name, body in template["Resources"].items() if str(name).startswith("Fn::ForEach::")]
    if DECLARED_TYPE in str(loops):
        yield from limits.unexpanded_loops(template)
    secrets, first_with_name = declared_secrets(template), dict[str, str]()
    for logical_id, resource in secrets.items():
        present = exists(resource, scope)
        if present is False:
            continue
        found = list(_mistakes(section(resource, "Properties"), scope, writable_names))
        name = scope.text(section(resource, "Properties").get("Name"))
        if present and name and (first := first_with_name.setdefault(name, logical_id)) != logical_id:
            found.append((("Name",), f"{first} has the same Name. Rename one of the two."))
        yield from (
            Problem(logical_id, text, ("Resources", logical_id, "Properties", *path), code="bad-declaration")
            for path, text in found
        )
    for part in ("Resources", "Outputs") if secrets else ():
        for path, logical_id, attribute in _attributes(template.get(part), (part,)):
            if logical_id in secrets and attribute not in ("Arn", "Version", "WrittenAt"):
                message = (
                    f"{logical_id} has no attribute {attribute}, only Arn and Version. "
                    f'For its value in a container, write !Sub "{{{{resolve:ssm-secure:${{{logical_id}}}}}}}".'
                )
                yield Problem(str(path[1]), message, path, code="bad-declaration")


def _mistakes(written: dict[str, Any], scope: Scope, writable_names: Collection[str]) -> declaration_rules.Mistakes:
    if call(written)[0]:
        yield (), "the macro must add to Properties, which is an intrinsic function. Write it as an object."
        return
    home, properties = scope.home, _evaluated(written, scope)
    if not home.account:  # Offline, the region and the parameters are guesses, and ciphertext fits only the real ones.
        home = replace(home, region="")
        if "Encrypted" in properties:
            guessed = [key for key in properties.keys() & {"Name", "Encrypted"} if call(written[key])[0]]
            properties |= dict.fromkeys(guessed, UNKNOWN)
    yield from declaration_rules.mistakes(properties, home, writable_names)
    if properties.get("Name") is UNKNOWN and writable_names:
        start = next(iter(flatten(written["Name"], scope)), "")
        if isinstance(start, str) and (
            mistake := declaration_rules.start_mistake(start.partition("{{")[0], writable_names)
        ):
            yield ("Name",), mistake


def _evaluated(node: Any, scope: Scope) -> Any:
    """What the function will receive, with `UNKNOWN` for each part that only the deploy will tell."""
    if call(node)[0] == "Fn::If":
        chosen = scope.chosen(node)
        return UNKNOWN if chosen is None or chosen is node else _evaluated(chosen, scope)
    if node is None or node == NO_VALUE:
        return node
    if isinstance(node, list):
        return [each for item in node if (each := _evaluated(item, scope)) != NO_VALUE]
    if isinstance(node, dict) and not call(node)[0]:
        return {key: each for key, item in node.items() if (each := _evaluated(item, scope)) != NO_VALUE}
    text = scope.text(node) if isinstance(node, dict) else scope.value(node)
    return UNKNOWN if text is None or "{{resolve:ssm:" in text else text


def _attributes(node: Any, path: Path) -> Iterator[tuple[Path, str, str]]:
    """The place, logical id and attribute of each `Fn::GetAtt`, in an `Fn::Sub` too."""
    match call(node):
        case "Fn::GetAtt", str(dotted):
            yield path, *dotted.partition(".")[::2]
        case "Fn::GetAtt", [str(logical_id), str(attribute)]:
            yield path, logical_id, attribute
        case "Fn::Sub", argument if sub := as_sub(argument):
            for part in sub_parts(*sub):
                yield from ((path, *found[1:]) for found in _attributes(part, path))
        case _:
            children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
            for key, child in children:
                yield from _attributes(child, (*path, key))
