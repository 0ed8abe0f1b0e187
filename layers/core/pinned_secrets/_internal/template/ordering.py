"""Running the resource after the role's policies, and again when they change."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from pinned_secrets._internal.model.names import digest
from pinned_secrets._internal.template.branches import NO_VALUE, fork, section
from pinned_secrets._internal.template.rename import depends_on, mentions, referenced
from pinned_secrets._internal.template.scope import Scope


class Graph:
    """The resources' dependencies, read as they are needed."""

    def __init__(self, resources: dict[str, dict[str, Any]]) -> None:
        self._resources = resources
        self._edges: dict[str, set[str]] = {}

    def order(self, name: str, after: Iterable[str]) -> tuple[list[str], list[Any]]:
        """What to add to `DependsOn`, and references that wait for the conditional resources. None closes a cycle."""
        group = list(after)
        later = self._downstream({name}, group)
        earlier = [each for each in group if each not in later]
        self._needs(name).update(earlier)
        return self._written(earlier)

    def upstream(self, name: str) -> set[str]:
        return self._with_upstream(self._needs(name))

    def _written(self, others: Iterable[str]) -> tuple[list[str], list[Any]]:
        plain, conditional = [], []
        for other in others:
            if condition := self._resources[other].get("Condition"):
                conditional.append(fork(condition, {"Ref": other}, NO_VALUE))
            else:
                plain.append(other)
        return plain, conditional

    def _with_upstream(self, names: Iterable[str]) -> set[str]:
        return _reached(names, self._needs)

    def _downstream(self, names: set[str], group: Iterable[str]) -> set[str]:
        """Has each resource of the group that depends on one of those names."""
        before = self._with_upstream(group)
        needed_by: defaultdict[str, set[str]] = defaultdict(set)
        for resource in before if names & before else ():
            for needed in self._needs(resource):
                needed_by[needed].add(resource)
        return _reached(names & before, needed_by.__getitem__)

    def _needs(self, name: str) -> set[str]:
        if name not in self._edges:
            resource = self._resources[name]
            names = referenced(resource).union(map(str, depends_on(resource)))
            self._edges[name] = {each for each in names if each in self._resources}
        return self._edges[name]


def _reached(start: Iterable[str], step: Callable[[str], set[str]]) -> set[str]:
    seen = set(start)
    pending = list(seen)
    while pending:
        new = step(pending.pop()) - seen
        seen |= new
        pending += new
    return seen


def fingerprint(names: list[str], resources: dict[str, dict[str, Any]], scope: Scope) -> list[Any]:
    """A property value that changes when those resources do, by an edit or through a parameter."""
    attached = referenced([section(resources[name], "Properties").get(key) for name in names for key in _ATTACHMENTS])
    policies = [
        {key: resources[name].get(key) for key in ("Condition", "Properties")}
        for name in sorted({*names, *attached})
        if name in resources
    ]
    used = sorted(set(mentions(policies)))
    mappings = [scope.mappings.get(name) for function, name in used if function == "Fn::FindInMap"]
    return [
        digest([policies, mappings]),
        *(
            {"Ref": name}
            for by, name in used
            if by == "Ref" and name in scope.parameters and not scope.is_no_echo(name)
        ),
        *(fork(name, "true", "false") for by, name in used if by == "Fn::If"),
    ]


_ATTACHMENTS = ("ManagedPolicyArns", "PermissionsBoundary")
