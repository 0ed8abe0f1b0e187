"""Finding the secure dynamic references in a string expression."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind
from pinned_secrets._internal.template.branches import Guards
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import (
    MAX_BRANCHES,
    TOO_MANY_BRANCHES,
    Choice,
    Opaque,
    Piece,
    Text,
    atoms,
    flatten,
    settle,
)

_KINDS = {"ssm-secure": Kind.SSM_SECURE, "secretsmanager": Kind.SECRETS_MANAGER}
_REFERENCE = re.compile(r"\{\{resolve:(ssm-secure|secretsmanager):([^{}]*)\}\}")
# Looser than CloudFormation, which would hand a near miss to the container as literal text.
_OPENING = re.compile(r"\{\s*resolve\s*:\s*(ssm-secure|secretsmanager)", re.IGNORECASE | re.ASCII)
_UNFINISHED_OPENING = re.compile(r"\{[\s\w-]{0,12}(:[\s\w-]{0,16})?\Z")
_LONGEST_OPENING = 30
_HIDDEN = (
    "the macro can't move a reference out of a parameter's value, a list or this function. "
    "Write it in a string, Fn::Sub, Fn::Join, Fn::If or Fn::FindInMap."
)
_NONE: frozenset[Kind] = frozenset()


@dataclass(frozen=True)
class Reference:
    """One secure dynamic reference."""

    kind: Kind
    body: Text
    """What stands between `{{resolve:<service>:` and `}}`."""


@dataclass(frozen=True)
class Secure:
    """A value of one or more references, and the text around them."""

    parts: tuple[Reference | Text, ...]


def kinds_in(node: Any, scope: Scope) -> frozenset[Kind]:
    """The kinds of reference that can occur anywhere in the node, in any branch."""
    if isinstance(node, str):
        return _opened(node)
    if isinstance(node, list):
        return _NONE.union(*(kinds_in(item, scope) for item in node))
    if not isinstance(node, dict):
        return _NONE
    text = flatten(node, scope)
    return _kinds_in_text(text) | _hidden(text, scope)


def split(node: Any, guards: Guards, scope: Scope) -> Any:
    """The expression as a tree of `Fn::If` whose leaves are `Secure`, or `Text` without references."""
    text = flatten(node, scope)
    forks = iter(range(MAX_BRANCHES - 1))

    def branch(outcomes: dict[str, bool]) -> Any:
        settled = settle(text, outcomes)
        hidden = _hidden(settled, scope)
        if not hidden and not _kinds_in_text(settled):
            return settled
        hiding = (each.condition for each in settled if isinstance(each, Choice) and _hidden((each,), scope))
        condition = next(hiding if hidden else _deciding_conditions(settled), None)
        if condition is None:
            try:
                if hidden:
                    raise Invalid(_HIDDEN, code="bad-reference")
                return _parse(settled)
            except Invalid:
                if scope.holds(tuple(outcomes.items())) is not False:
                    raise
                return Secure((Reference(Kind.SSM_SECURE, ()),))  # The resource refuses it, if it is ever taken.
        if next(forks, None) is None:
            raise Invalid(TOO_MANY_BRANCHES, code="limit")
        return {"Fn::If": [condition, branch({**outcomes, condition: True}), branch({**outcomes, condition: False})]}

    return branch(dict(guards))


def _opened(string: str) -> frozenset[Kind]:
    return frozenset(_KINDS[name.lower()] for name in _OPENING.findall(string)) if "{" in string else _NONE


def _hidden(text: Text, scope: Scope) -> frozenset[Kind]:
    return _NONE.union(*(kinds_in(atom.inside, scope) for atom in atoms(text) if isinstance(atom, Opaque)))


def _kinds_in_text(text: Text) -> frozenset[Kind]:
    """Follows all branches at once, remembering only how a reference may have begun, so it takes linear time."""
    found: set[Kind] = set()

    def read(pieces: Text, begun: set[str]) -> set[str]:
        for piece in pieces:
            if isinstance(piece, Choice):
                begun = read(piece.yes, begun) | read(piece.no, begun)
            elif isinstance(piece, Opaque):
                begun = {""}
            else:
                found.update(*(_opened(start + piece) for start in begun))
                begun = {_unfinished(start + piece) for start in begun}
        return begun

    read(text, {""})
    return frozenset(found)


def _unfinished(string: str) -> str:
    match = _UNFINISHED_OPENING.search(string[-_LONGEST_OPENING:])
    begun = "".join(match[0].split()).lower() if match else ""
    return begun if any(f"{{resolve:{name}".startswith(begun) for name in _KINDS) else ""


def _deciding_conditions(text: Text) -> Iterator[str]:
    """The choices that decide where references begin and end. The others stay inside the text."""
    for before, piece in zip(("", *text), text, strict=False):
        if not isinstance(piece, Choice):
            continue
        mid_brace = isinstance(before, str) and (_unfinished(before) or _ends_in_one_brace(before))
        if mid_brace or any(isinstance(atom, str) and ("{" in atom or "}" in atom) for atom in atoms((piece,))):
            yield piece.condition


def _parse(text: Text) -> Secure:
    # One item for each character or intrinsic, so that positions in `flat` are positions in `items`.
    items: list[Piece] = [item for piece in text for item in (piece if isinstance(piece, str) else [piece])]
    flat = "".join(item if isinstance(item, str) else "\0" for item in items)
    if _opened(_REFERENCE.sub("\0", flat)):
        raise Invalid(
            "this reference is malformed. Write {{resolve:ssm-secure:name:version}} or "
            "{{resolve:secretsmanager:secret-id}}: in lower case, closed, and with no spaces or braces inside.",
            code="bad-reference",
        )
    parts: list[Reference | Text] = []
    position = 0
    for match in _REFERENCE.finditer(flat):
        body = settle(tuple(items[match.start(2) : match.end(2)]), {})
        parts += [settle(tuple(items[position : match.start()]), {}), Reference(_KINDS[match[1]], body)]
        position = match.end()
    parts.append(settle(tuple(items[position:]), {}))
    return Secure(tuple(part for part in parts if part))


def _ends_in_one_brace(text: str) -> bool:
    return text.endswith("}") and not text.endswith("}}")
