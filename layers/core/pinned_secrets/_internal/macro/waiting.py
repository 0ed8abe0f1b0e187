"""Making each definition wait for other resources, with output that grows only as the template does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pinned_secrets._internal.template.ordering import Graph
from pinned_secrets._internal.template.scope import Scope

FEW = 8
"""Up to this many definitions, or this many resources, each definition names each resource."""

Group = tuple[str, ...]


class Order(Graph):
    """Adds dependencies to the template's own, and never closes a cycle."""

    def __init__(self, resources: dict[str, dict[str, Any]], scope: Scope) -> None:
        super().__init__(resources)
        self._scope = scope
        self._added: dict[str, dict[str, None]] = {}

    def waits(self, definition: str) -> tuple[list[str], list[Any]]:
        """What to add to `DependsOn`, and references that wait for the conditional resources."""
        return self._written(self._added.get(definition, ()))

    def condition(self, resource: str) -> str:
        written = self._resources[resource].get("Condition")
        return written if isinstance(written, str) else ""

    def wait(self, definition: str, group: Collection[str]) -> list[str]:
        """Returns those that it can't wait for, since they depend on it."""
        later = self._downstream({definition}, group)
        self._add(definition, (each for each in group if each not in later))
        return [each for each in group if each in later]

    def wait_together(self, groups: Mapping[Group, Collection[str]]) -> dict[str, list[str]]:
        """Makes the definitions of each group wait for it. Returns, for each, resources that depend on it instead."""
        later: defaultdict[str, list[str]] = defaultdict(list)
        for group, definitions in groups.items():
            if min(len(group), len(definitions)) > FEW:
                found = self._relay(group, definitions)
            else:
                found = {definition: self.wait(definition, group) for definition in definitions}
            for definition, resources in found.items():
                later[definition] += resources
        return later

    def with_upstream(self, group: Group) -> set[str]:
        return self._with_upstream(group)

    def _relay(self, group: Group, definitions: Collection[str]) -> dict[str, list[str]]:
        """Only one definition names each resource, and the others wait for that one. This adds no resource.

        The definitions are put in a line, and each waits only for what is ahead of it, so there can be no cycle.
        """
        needs = {resource: self.upstream(resource).intersection(definitions) for resource in group}
        needed = set().union(*needs.values())
        line = sorted(definitions, key=lambda each: (each not in needed, *self._rank(each)))
        position = {definition: index for index, definition in enumerate(line)}
        ready_at: defaultdict[int, list[str]] = defaultdict(list)
        later: defaultdict[str, list[str]] = defaultdict(list)
        for resource in group:
            ready_at[max((position[each] + 1 for each in needs[resource]), default=0)].append(resource)
            for definition in needs[resource]:
                later[definition].append(resource)

        ready: list[str] = []
        leaders: dict[str, tuple[int, list[str]]] = {}  # By condition: how much of `ready` which definition awaits.
        for index, definition in enumerate(line):
            ready += ready_at[index]
            condition = self._doubt(definition)
            count, leader = max(leaders.get(key, (0, [])) for key in ("", condition))
            self._add(definition, [*leader, *ready[count:]])
            if count < len(ready):
                leaders[condition] = (len(ready), [definition])
        return {definition: resources[:FEW] for definition, resources in later.items()}

    def _rank(self, definition: str) -> tuple[int, bool, bool]:
        """Puts a definition behind those that it depends on, and otherwise the surest to exist first."""
        return len(self.upstream(definition)), bool(self._doubt(definition)), bool(self.condition(definition))

    def _doubt(self, definition: str) -> str:
        """Its condition, unless that is known to hold."""
        condition = self.condition(definition)
        return "" if condition and self._scope.condition(condition) else condition

    def _add(self, definition: str, others: Iterable[str]) -> None:
        added = dict.fromkeys(others)
        self._added.setdefault(definition, {}).update(added)
        self._needs(definition).update(added)
