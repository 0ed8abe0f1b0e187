"""Walking and rewriting a template through `Fn::If` and `AWS::NoValue`. Nothing here changes its input."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pinned_secrets._internal.model.problems import Invalid, Path

NO_VALUE = {"Ref": "AWS::NoValue"}
CONTAINERS = (dict, list)

Guards = tuple[tuple[str, bool], ...]


class Place(NamedTuple):
    """A path in the template, and the outcome that each enclosing `Fn::If` must have for it to count."""

    path: Path = ()
    guards: Guards = ()

    def at(self, *keys: str | int) -> "Place":
        return Place(self.path + keys, self.guards)

    def given(self, condition: str, outcome: bool) -> "Place":
        return Place(self.path, (*self.guards, (condition, outcome)))

    def branch(self, condition: str, outcome: bool) -> "Place":
        return self.given(condition, outcome).at("Fn::If", 1 if outcome else 2)


def call(node: Any) -> tuple[str, Any]:
    """The name and argument of an intrinsic function. For anything else, the name is empty."""
    if isinstance(node, dict) and len(node) == 1:
        ((name, argument),) = node.items()
        if name == "Ref" or str(name).startswith("Fn::"):
            return name, argument
    return "", None


def as_if(node: Any) -> tuple[str, Any, Any] | None:
    match isinstance(node, dict) and node.get("Fn::If"):
        case [str(condition), yes, no]:
            return condition, yes, no
    return None


def is_object(node: Any) -> bool:
    return isinstance(node, dict) and not call(node)[0]


def section(node: Any, *keys: str) -> dict[str, Any]:
    """The object at that path, or an empty one. CloudFormation itself reports a template of the wrong shape."""
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def fork(condition: str, yes: Any, no: Any) -> Any:
    return NO_VALUE if yes == no == NO_VALUE else {"Fn::If": [condition, yes, no]}


def guarded(node: Any, guards: Guards) -> Any:
    """The node where all the guards hold, and no value elsewhere."""
    for condition, outcome in reversed(guards):
        node = fork(condition, node, NO_VALUE) if outcome else fork(condition, NO_VALUE, node)
    return node


def leaves(node: Any, place: Place) -> Iterator[tuple[Any, Place]]:
    """Each value that the node can have."""
    if choice := as_if(node):
        yield from leaves(choice[1], place.branch(choice[0], True))
        yield from leaves(choice[2], place.branch(choice[0], False))
    elif node is not None and node != NO_VALUE:
        yield node, place


def objects(node: Any, place: Place) -> Iterator[tuple[dict[str, Any], Place]]:
    """Each object that the list can hold."""
    for items, list_place in leaves(node, place):
        for index, item in enumerate(items if isinstance(items, list) else ()):
            yield from (found for found in leaves(item, list_place.at(index)) if is_object(found[0]))


def map_leaves(node: Any, place: Place, change: Callable[[Any, Place], Any]) -> Any:
    if choice := as_if(node):
        condition, yes, no = choice
        return fork(
            condition,
            map_leaves(yes, place.branch(condition, True), change),
            map_leaves(no, place.branch(condition, False), change),
        )
    return node if node == NO_VALUE else change(node, place)


def map_object(node: Any, place: Place, change: Callable[[dict[str, Any], Place], Any]) -> Any:
    return map_leaves(node, place, lambda leaf, at: change(leaf, at) if is_object(leaf) else leaf)


def map_objects(node: Any, place: Place, change: Callable[[dict[str, Any], Place], Any]) -> Any:
    """Changes each object that the list can hold, and drops those that are left with no value."""

    def change_list(items: Any, list_place: Place) -> Any:
        if not isinstance(items, list):
            return items
        changed = (map_object(item, list_place.at(index), change) for index, item in enumerate(items))
        return [item for item in changed if item != NO_VALUE]

    return map_leaves(node, place, change_list)


def extended(node: Any, extra: list[Any], name: str) -> Any:
    """The list with more items, in every branch."""
    if choice := as_if(node):
        return fork(choice[0], extended(choice[1], extra, name), extended(choice[2], extra, name))
    if node is None or node == NO_VALUE:
        return list(extra)
    if not isinstance(node, list):
        raise Invalid(
            f"the macro must add to {name}, which is not a list or an Fn::If of lists. Write it as one.",
            code="not-editable",
        )
    return node + extra
