"""Policies as the analysis must see them: whatever isn't known yet is left for it to call unknown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.access import Policy
from pinned_secrets._internal.model.documents import listed, parsed_policy
from pinned_secrets._internal.template.branches import Guards, Place, call, is_object, leaves, section
from pinned_secrets._internal.template.unknown import StandIns
from pinned_secrets_tools._internal.check.values import SNIPPET

UNREAD_SNIPPET = "a loop or an AWS::Include snippet, which wasn't read"


@dataclass(frozen=True)
class Subjects:
    """The names in the calls that are being judged."""

    resources: Sequence[str]
    role: str
    tag_values: Sequence[str] = ()


def written_policy(name: str, document: Any, doubts: Sequence[str] = ()) -> Policy:
    """A policy in the template. `doubts` says what decides whether it is there at all."""
    statements: list[Any] = []
    version = None
    for written, place in leaves(document, Place()):
        parsed = parsed_policy(written)
        version = section(parsed).get("Version", version)
        if SNIPPET in section(parsed):
            statements += _unread()
            continue
        for group, group_place in leaves(section(parsed).get("Statement", "unknown"), place):
            for statement, at in (found for item in listed(group) for found in leaves(item, group_place)):
                if SNIPPET in section(statement):
                    statements += _unread()
                else:
                    statements.append(_depending(statement, [*doubts, *conditions(at.guards)]))
    return Policy(name, {"Version": version, "Statement": statements})


def unread_policy(name: str, *, may_deny: bool = True) -> Policy:
    return Policy(name, {"Statement": _unread()[: 2 if may_deny else 1]})


def conditions(guards: Guards) -> list[str]:
    return [f"the condition {name}" for name, _ in guards]


def settled(policy: Policy, subjects: Subjects, stand_ins: StandIns) -> Policy:
    """Puts `None`, which the analysis takes for unknown, for each text whose outcome depends on a stand-in."""
    names = [*subjects.resources, subjects.role]
    if not stand_ins.origins(f"{policy.document} {names} {subjects.tag_values}"):
        return policy

    def in_doubt(text: str, keys: tuple[str, ...]) -> bool:
        if keys[0] in ("Resource", "NotResource"):
            return stand_ins.in_doubt(text, subjects.resources)
        if keys[0] in ("Principal", "NotPrincipal") and text != subjects.role:
            return stand_ins.is_vague(text) or stand_ins.in_doubt(text, [subjects.role])
        if keys[0] == "Condition":
            compared = subjects.tag_values if "tag/" in keys[-1].lower() else names
            sure = any(stand_ins.match(text, name) for name in compared)
            return not sure and (bool(stand_ins.origins(text)) or stand_ins.in_doubt(text, compared))
        return keys[0] in ("Action", "NotAction") and bool(stand_ins.origins(text))

    return _without(policy, in_doubt)


def without_stand_ins(policy: Policy, stand_ins: StandIns) -> Policy:
    return _without(policy, lambda text, _: bool(stand_ins.origins(text)))


def _without(policy: Policy, in_doubt: Callable[[str, tuple[str, ...]], bool]) -> Policy:
    """`in_doubt` is given each text, and the keys that lead to it within its statement."""

    def walk(node: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [walk(item, keys) for item in node]
        if is_object(node):
            return {key: walk(item, (*keys, key)) for key, item in node.items()}
        return None if keys and isinstance(node, str) and in_doubt(node, keys) else node

    if not isinstance(policy.document, dict):
        return policy
    return Policy(policy.name, {**policy.document, "Statement": walk(policy.document.get("Statement"), ())})


def tags(written: Any, stand_ins: StandIns) -> Mapping[str, str] | None:
    """From a list of Key and Value, or a map. `None` if it isn't known which keys there are."""
    if is_object(written):
        written = [{"Key": key, "Value": value} for key, value in written.items()]
    found = {}
    for items, place in leaves(written, Place()):
        for tag, at in (each for item in listed(items) for each in leaves(item, place)):
            key, value = section(tag).get("Key"), section(tag).get("Value", "")
            if not isinstance(key, str) or stand_ins.origins(key):
                return None
            known = isinstance(value, str) and not at.guards
            found[key] = value if known else stand_ins.of((value, at.guards), "<unknown>")
    return found


def _unread() -> list[dict[str, Any]]:
    anything = {"Principal": "*", "Action": "*", "Resource": "*"}
    return [_depending({"Effect": effect, **anything}, [UNREAD_SNIPPET]) for effect in ("Allow", "Deny")]


def _depending(statement: Any, doubts: Sequence[str]) -> Any:
    """Adds a test of a key that no call has, so that the analysis names the doubt in its reason."""
    if not is_object(statement):
        return None
    if call(statement.get("Principal"))[0]:
        statement = {**statement, "Principal": None}
    if not doubts:
        return statement
    return {**statement, "Condition": {**section(statement, "Condition"), "Unknown": dict.fromkeys(doubts, "")}}
