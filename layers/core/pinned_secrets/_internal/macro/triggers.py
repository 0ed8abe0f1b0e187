"""Property values that make CloudFormation run a definition again when its policies or its writers change."""

from collections.abc import Iterable
from typing import Any

from pinned_secrets._internal.macro.waiting import FEW, Group, Order
from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.template.branches import fork, section
from pinned_secrets._internal.template.ordering import fingerprint
from pinned_secrets._internal.template.rename import mentions
from pinned_secrets._internal.template.scope import Scope

_MOST_INPUTS = 500
"""For all the definitions together."""


class Triggers:
    """Each value is a digest of the template's text, and then the parameters and conditions that it depends on.

    Those inputs also work in a deploy that doesn't run the macro. A NoEcho parameter or a resource's attribute is
    never one, since it may be a secret.
    """

    def __init__(self, resources: dict[str, dict[str, Any]], scope: Scope, request_id: str, definitions: int) -> None:
        self._resources, self._scope, self._request_id = resources, scope, request_id
        self._order = Order(resources, scope)
        self._most = max(FEW, _MOST_INPUTS // definitions)
        self._policies: dict[Group, list[Any]] = {}
        self._writers: dict[Group, list[Any]] = {}
        self._mentions: dict[str, set[tuple[str, str]]] = {}

    def policies(self, group: Group) -> list[Any]:
        if group not in self._policies:
            value = fingerprint(list(group), self._resources, self._scope)
            if len(group) > FEW:  # The definition may wait for these through another, and so not name them.
                value += self._inputs(("Fn::If", self._order.condition(each)) for each in group)
            self._policies[group] = self._short(value)
        return list(self._policies[group])

    def writers(self, groups: Iterable[Group]) -> list[Any]:
        values = [self._of_writers(group) for group in groups]
        inputs = {repr(each): each for value in values for each in value[1:]}
        return self._short([digest([value[0] for value in values]), *inputs.values()])

    def _of_writers(self, group: Group) -> list[Any]:
        if group not in self._writers:
            written = [{**section(self._resources[name], "Properties"), "SecretString": None} for name in group]
            # A writer's value may be an attribute of another resource, which changes with that one's inputs.
            used = set().union(*map(self._mentioned_by, self._order.with_upstream(group)))
            self._writers[group] = self._short([digest(written), *self._inputs(used)])
        return self._writers[group]

    def _mentioned_by(self, name: str) -> set[tuple[str, str]]:
        if name not in self._mentions:
            properties = self._resources[name].get("Properties")
            self._mentions[name] = {*mentions(properties), ("Fn::If", self._order.condition(name))}
        return self._mentions[name]

    def _inputs(self, used: Iterable[tuple[str, str]]) -> list[Any]:
        scope = self._scope
        return [
            {"Ref": name} if by == "Ref" else fork(name, "true", "false")
            for by, name in sorted(set(used))
            if (by == "Ref" and name in scope.parameters and not scope.is_no_echo(name)) or (by == "Fn::If" and name)
        ]

    def _short(self, value: list[Any]) -> list[Any]:
        """Too many inputs go into the digest instead. One that isn't known yet makes every deploy differ."""
        if len(value) - 1 <= self._most:
            return value
        known = [self._scope.value(each) for each in value]
        return [digest([known, self._request_id if None in known else ""])]
