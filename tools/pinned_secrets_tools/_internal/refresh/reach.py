"""Which resources an update really changes, once some task definitions get new revisions. No AWS.

A change set lists whatever takes a value from a resource that may change. The templates tell which of those values do.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pinned_secrets._internal.account.processed import Processed
from pinned_secrets._internal.account.stacks import DeployedStack
from pinned_secrets._internal.model.names import MACRO
from pinned_secrets._internal.template.branches import NO_VALUE, call, section
from pinned_secrets._internal.template.scope import Scope, as_sub, sub_parts

NESTED_STACK = "AWS::CloudFormation::Stack"
OUTPUT = "Outputs."
_IDENTITIES = ("", "Arn", "Id", "Name", "PolicyArn", "RoleId", "RuleName", "ServiceArn")
"""The attributes that an update in place can't change. The empty one is `Ref`."""

Key = tuple[str, str]
"""A stack's id, and the name of a resource, of a parameter or, after `OUTPUT`, of an output."""
Reach = Mapping[Key, Collection[str]]
"""All that changes. A resource has the names of its properties that do."""


class _Link(NamedTuple):
    source: Key
    taker: Key
    property_name: str = ""


@dataclass(frozen=True)
class Links:
    """Each reference in a tree of stacks whose value changes when its source is updated."""

    _links: Collection[_Link]

    @classmethod
    def of(cls, tree: Collection[DeployedStack]) -> "Links":
        return cls([link for stack in tree for link in _links(stack)])

    def reach(self, definitions: Collection[Key]) -> Reach:
        changed: dict[Key, set[str]] = {key: set() for key in definitions}
        left = set(self._links)
        while followed := {link for link in left if link.source in changed}:
            left -= followed
            for link in followed:
                changed.setdefault(link.taker, set()).add(link.property_name)
        return changed


def resolved(stack: DeployedStack) -> Processed:
    """Its template, in which `Ref` of a resource has a value too."""
    physical_ids = {name: resource.physical_id for name, resource in stack.resources().items()}
    return Processed(stack.processed().template, stack.home, {**physical_ids, **stack.values})


def is_native(resource_type: str) -> bool:
    """Otherwise someone's own code runs at each update, and may answer with any id and attributes."""
    return resource_type.startswith("AWS::") and resource_type != "AWS::CloudFormation::CustomResource"


def decided(node: Any, scope: Scope) -> Any:
    """Without the branches that the stack's conditions pass over."""
    if (chosen := scope.chosen(node)) is not None:
        node = chosen
    if isinstance(node, dict):
        return {key: decided(each, scope) for key, each in node.items()}
    if isinstance(node, list):
        return [kept for each in node if (kept := decided(each, scope)) != NO_VALUE]
    return node


def _links(stack: DeployedStack) -> Iterator[_Link]:
    template, resources = stack.processed(), stack.resources()

    def sources(node: Any) -> Iterator[Key]:
        for name, attribute in _references(decided(node, template.scope)):
            resource = resources.get(name)
            if resource and resource.type == NESTED_STACK:
                yield resource.physical_id, attribute
            elif not (resource and is_native(resource.type) and attribute in _IDENTITIES):
                yield stack.id, name

    for name, resource in resources.items():
        properties = template.properties(name)
        if resource.type == NESTED_STACK:
            for parameter, node in section(decided(properties.get("Parameters"), template.scope)).items():
                yield from (_Link(source, (resource.physical_id, parameter)) for source in sources(node))
        else:
            for key in properties.keys() - {MACRO}:
                yield from (_Link(source, (stack.id, name), key) for source in sources(properties[key]))
    for name, output in section(template.template, "Outputs").items():
        yield from (_Link(source, (stack.id, OUTPUT + name)) for source in sources(section(output).get("Value")))


def _references(node: Any) -> Iterator[tuple[str, str]]:
    """Each name with its attribute."""
    match call(node):
        case "Ref" | "Fn::GetAtt", str(text):
            name, _, attribute = text.partition(".")
            yield name, attribute
        case "Fn::GetAtt", [str(name), *attributes]:
            yield name, ".".join(map(str, attributes))
        case "Fn::Sub", argument if sub := as_sub(argument):
            yield from _references(list(sub_parts(*sub)))
        case _:
            for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
                yield from _references(child)
