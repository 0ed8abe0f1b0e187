"""Running the resource after the role's policies, and again when they change."""

from collections.abc import Iterable
from typing import Any

from pinned_secrets.macro.branches import NO_VALUE, fork, section
from pinned_secrets.macro.rename import depends_on, mentions, referenced
from pinned_secrets.macro.scope import Scope
from pinned_secrets.names import digest


class Graph:
    """The resources' dependencies, read as they are needed."""

    def __init__(self, resources: dict[str, dict[str, Any]]) -> None:
        self._resources = resources
        self._edges: dict[str, set[str]] = {}

    def order(self, name: str, after: Iterable[str]) -> tuple[list[str], list[Any]]:
        """What to add to `DependsOn`, and references that wait for the conditional resources. None closes a cycle."""
        plain, conditional = [], []
        for other in after:
            if name in self.upstream(other):
                continue
            self._needs(name).add(other)
            if condition := self._resources[other].get("Condition"):
                conditional.append(fork(condition, {"Ref": other}, NO_VALUE))
            else:
                plain.append(other)
        return plain, conditional

    def upstream(self, name: str) -> set[str]:
        seen: set[str] = set()
        pending = [name]
        while pending:
            new = self._needs(pending.pop()) - seen
            seen |= new
            pending += new
        return seen

    def _needs(self, name: str) -> set[str]:
        if name not in self._edges:
            resource = self._resources[name]
            names = referenced(resource).union(map(str, depends_on(resource)))
            self._edges[name] = {each for each in names if each in self._resources}
        return self._edges[name]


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
