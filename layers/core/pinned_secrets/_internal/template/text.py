"""A string expression as a flat run of pieces, whichever functions it was written with, and back again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.template.branches import NO_VALUE, as_if, call, section
from pinned_secrets._internal.template.scope import Scope, as_sub, literal, sub_parts
from pinned_secrets._internal.template.unknown import UNKNOWN

MAX_STEPS = 50_000
_MOST_CHARACTERS = 1_000_000
MAX_BRANCHES = 64
TOO_MANY_BRANCHES = f"this value has over {MAX_BRANCHES} alternatives. Split it into several variables."


@dataclass(frozen=True)
class Opaque:
    """An intrinsic that stays as it is written."""

    node: Any
    inside: Any = None
    """What its value may be made of. A reference in there can't be moved."""


@dataclass(frozen=True)
class Choice:
    """An `Fn::If` between two texts."""

    condition: str
    yes: "Text"
    no: "Text"


Piece = str | Opaque | Choice
Text = tuple[Piece, ...]


def flatten(node: Any, scope: Scope) -> Text:
    return (node,) if isinstance(node, str) else settle(_Flattener(scope).flatten(node), {})


def settle(text: Text, outcomes: dict[str, bool]) -> Text:
    """Takes the choices whose outcome is given, and merges neighbouring strings."""
    pieces: list[Piece] = []
    for piece in _taken(text, outcomes):
        if isinstance(piece, str) and pieces and isinstance(pieces[-1], str):
            pieces[-1] += piece
        elif piece != "":
            pieces.append(piece)
    return tuple(pieces)


def _taken(text: Text, outcomes: dict[str, bool]) -> Iterator[Piece]:
    for piece in text:
        if not isinstance(piece, Choice):
            yield piece
        elif piece.condition in outcomes:
            yield from _taken(piece.yes if outcomes[piece.condition] else piece.no, outcomes)
        else:
            yield Choice(piece.condition, settle(piece.yes, outcomes), settle(piece.no, outcomes))


def atoms(text: Text) -> Iterator[str | Opaque]:
    """The pieces of every branch."""
    for piece in text:
        if isinstance(piece, Choice):
            yield from atoms(piece.yes + piece.no)
        else:
            yield piece


def rebuild(text: Text) -> Any:
    nodes = [_node(piece) for piece in text] or [""]
    return nodes[0] if len(nodes) == 1 else {"Fn::Join": ["", nodes]}


def _node(piece: Piece) -> Any:
    if isinstance(piece, Choice):
        return {"Fn::If": [piece.condition, rebuild(piece.yes), rebuild(piece.no)]}
    return piece.node if isinstance(piece, Opaque) else piece


def spelt(text: Text, scope: Scope, stand_in: Callable[[Opaque | Choice], str] = lambda _: UNKNOWN) -> str:
    """The text in this deploy, with a stand-in for each part that isn't known."""

    def spell(piece: Piece) -> str:
        if isinstance(piece, Choice):
            outcome = scope.condition(piece.condition)
            return stand_in(piece) if outcome is None else spelt(piece.yes if outcome else piece.no, scope, stand_in)
        if isinstance(piece, str):
            return piece
        known = scope.text(piece.node)
        return stand_in(piece) if known is None else known

    return "".join(map(spell, text))


def sketch(text: Text, scope: Scope) -> tuple[str, bool]:
    """An example of the text's form, and whether it is the text itself. It has `x` for each part that isn't known."""

    def example(piece: Opaque | Choice) -> str:
        return spelt(piece.yes, scope, example) if isinstance(piece, Choice) else "x"

    drawn = spelt(text, scope, example)
    return ("x", False) if "{{resolve:" in drawn else (drawn, drawn == spelt(text, scope))


class _Flattener:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._steps = self._characters = 0

    def flatten(self, node: Any) -> Text:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise Invalid(
                f"this value expands to over {MAX_STEPS} parts. Split it into several variables.", code="limit"
            )
        if (text := literal(node)) is not None:
            self._characters += len(text)
            if self._characters > _MOST_CHARACTERS:
                raise Invalid(f"this value expands to over {_MOST_CHARACTERS} characters. Shorten it.", code="limit")
            return (text,)
        match call(node):
            case "Ref", "AWS::NoValue":
                return ()
            case "Ref", str(name):
                return (Opaque(node, self._scope.given(name)),)
            case "Fn::If", [str(condition), yes, no]:
                return (Choice(condition, self.flatten(yes), self.flatten(no)),)
            case "Fn::Sub", argument if sub := as_sub(argument):
                return tuple(piece for part in sub_parts(*sub) for piece in self.flatten(part))
            case "Fn::Join", [str(delimiter), items]:
                return self._join(delimiter, items)
            case "Fn::FindInMap", [first, second, third, *rest]:
                return self._find(node, [first, second, third], section(rest[0]) if rest else {})
        return (Opaque(node, list(node.values()) if isinstance(node, dict) else node),)

    def _join(self, delimiter: str, items: Any) -> Text:
        if choice := as_if(items):
            return (Choice(choice[0], self._join(delimiter, choice[1]), self._join(delimiter, choice[2])),)
        if not isinstance(items, list):
            return (Opaque({"Fn::Join": [delimiter, items]}, [items]),)
        first, *rest = [item for item in items if item != NO_VALUE] or [""]
        # An item with no value takes its delimiter with it, so which item comes first can depend on a condition.
        if delimiter and (choice := as_if(first)) and _may_be_absent(first):
            yes, no = (self._join(delimiter, [branch, *rest]) for branch in choice[1:])
            return (Choice(choice[0], yes, no),)
        return self.flatten(first) + tuple(piece for item in rest for piece in self._after(delimiter, item))

    def _after(self, delimiter: str, item: Any) -> Text:
        if (choice := as_if(item)) and _may_be_absent(item):
            return (Choice(choice[0], self._after(delimiter, choice[1]), self._after(delimiter, choice[2])),)
        return () if item == NO_VALUE else self.flatten(delimiter) + self.flatten(item)

    def _find(self, node: Any, keys: list[Any], options: dict[str, Any]) -> Text:
        """Each entry that may be part of a reference gets a condition, so that parameters still choose."""
        keys = [self._scope.home.region if key == {"Ref": "AWS::Region"} else key for key in keys]
        found = list(_entries(self._scope.mappings, keys))
        default = self.flatten(options.get("DefaultValue", ""))
        rest: Text = (Opaque(node, [value for _, value in found if literal(value) is None]),)
        if any(_has_brace(atom) or (isinstance(atom, Opaque) and atom.inside) for atom in atoms(default)):
            rest = default
        else:
            found = [(tests, value) for tests, value in found if _has_brace(value) or not tests]
        if len(found) > MAX_BRANCHES and any("resolve:" in str(value) for _, value in found):
            raise Invalid(TOO_MANY_BRANCHES, code="limit")
        for tests, value in reversed(found[:MAX_BRANCHES]):
            if not tests:
                return self.flatten(value) if literal(value) is not None else (Opaque(node, value),)
            condition = self._scope.add_condition(tests[0] if len(tests) == 1 else {"Fn::And": tests})
            rest = (Choice(condition, self.flatten(value), rest),)
        return rest


def _entries(level: Any, keys: list[Any]) -> Iterator[tuple[list[Any], Any]]:
    """Each entry that the keys can select, with the tests that they must pass."""
    if not keys:
        yield [], level
        return
    key = literal(keys[0])
    for name, below in section(level).items():
        if key is None or key == name:
            test = [{"Fn::Equals": [keys[0], name]}] if key is None else []
            yield from ((test + tests, value) for tests, value in _entries(below, keys[1:]))


def _has_brace(value: Any) -> bool:
    return isinstance(value, str) and ("{" in value or "}" in value or "resolve:" in value)


def _may_be_absent(node: Any) -> bool:
    choice = as_if(node)
    return any(map(_may_be_absent, choice[1:])) if choice else bool(node == NO_VALUE)
