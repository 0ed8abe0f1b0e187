"""Reading a stack's processed template, whichever release's macro wrote it. No AWS."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.problems import Invalid, Path
from pinned_secrets._internal.model.references import Kind, Location, Parameter, Source, parse
from pinned_secrets._internal.model.revisions import Slot
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.preflight.spec import settings_of
from pinned_secrets._internal.template.branches import Place, as_if, objects, section
from pinned_secrets._internal.template.existence import exists
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import flatten, spelt
from pinned_secrets._internal.template.unknown import UNKNOWN

REFERENCE = re.compile(r"\{\{resolve:([\w-]+):(.*?)\}\}")


@dataclass(frozen=True)
class Selection:
    """How the template chooses one source's version."""

    source: Source | None
    """`None` if only CloudFormation knows its name or its version."""
    fixed: bool
    """Whether the template gives the version: in so many words, by a parameter or by a declared secret."""
    alias: str = ""
    """The label or stage that it follows."""
    of_variable: bool = True
    """Whether the template has that variable. A pipeline, or a later template, may have renamed it."""


def definitions_in(template: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The pinned task definitions, by logical id."""
    resources = section(template, "Resources")
    return {name: each for name, each in resources.items() if section(each).get("Type") == RESOURCE_TYPE}


def strings(node: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Every key and text, with its place."""
    if isinstance(node, str):
        yield path, node
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from strings(key, path)
        yield from strings(child, (*path, key))


class Processed:
    """The template, with the values that `Ref` has in the stack."""

    def __init__(self, template: dict[str, Any], home: Location, values: Mapping[str, str | None]) -> None:
        self.template, self._home = template, home
        known = {name: value for name, value in values.items() if value is not None}
        written = section(template, "Parameters")
        types = {name: str(section(written, name).get("Type")) for name in known}
        declared = {
            name: {"Type": "CommaDelimitedList" if "List" in kind else "String"} for name, kind in types.items()
        }
        self.scope = Scope({**template, "Parameters": declared}, home, known)

    @property
    def definitions(self) -> list[str]:
        """Without those whose condition is false."""
        return [name for name, each in definitions_in(self.template).items() if exists(each, self.scope) is not False]

    def properties(self, logical_id: str) -> dict[str, Any]:
        return section(self.template, "Resources", logical_id, "Properties")

    def settings(self, logical_id: str) -> Settings:
        return settings_of(self.properties(logical_id))

    def containers(self, logical_id: str, name: str) -> list[dict[str, Any]]:
        """Those that may have that name."""
        return self._named(self.properties(logical_id).get("ContainerDefinitions"), name)

    def selections(self, logical_id: str, slot: Slot) -> list[Selection]:
        """One for each source of the variable. For a variable that it doesn't have, those of all the others."""
        if own := [part for part in self.parts(logical_id, slot) if isinstance(part, Selection)]:
            return own
        parts = self._parts_of(self._entries(self._all_containers(logical_id), log=False))
        parts += self._parts_of(self._entries(self._all_containers(logical_id), log=True))
        return [replace(part, of_variable=False) for part in parts if isinstance(part, Selection) and part.source]

    def parts(self, logical_id: str, slot: Slot) -> list[str | Selection]:
        """Its sources, and the text around them. A container of another name may have the variable."""
        log, variable = slot.variable.startswith("log:"), slot.variable.removeprefix("log:")

        def entries(containers: list[dict[str, Any]]) -> list[dict[str, Any]]:
            return [entry for each in containers for entry in self._named(self._entries([each], log=log), variable)]

        own = entries(self.containers(logical_id, slot.container))
        return self._parts_of(own or entries(self._all_containers(logical_id)))

    def text(self, node: Any) -> str:
        """The node's value, with `UNKNOWN` for what can't be told."""
        try:
            return spelt(flatten(node, self.scope), self.scope)
        except Invalid:
            return UNKNOWN

    def in_effect(self, path: Path) -> bool:
        """Whether the place is certain to be in a resource that exists, and in no branch that is passed over."""
        if len(path) < 3 or path[0] != "Resources":
            return False
        node = self.template["Resources"][path[1]]
        if not exists(node, self.scope):
            return False
        for key, following in zip(path[2:], (*path[3:], None), strict=True):
            if choice := as_if(node):
                outcome, in_true_branch = self.scope.condition(choice[0]), following == 1
                if outcome is None or outcome != in_true_branch:
                    return False
            node = node[key]
        return True

    def _all_containers(self, logical_id: str) -> list[dict[str, Any]]:
        return self._taken(self.properties(logical_id).get("ContainerDefinitions"))

    def _entries(self, containers: list[dict[str, Any]], *, log: bool) -> list[dict[str, Any]]:
        lists = (
            section(self.scope.chosen(each.get("LogConfiguration"))).get("SecretOptions")
            if log
            else each.get("Secrets")
            for each in containers
        )
        return [entry for each in lists for entry in self._taken(each)]

    def _parts_of(self, entries: list[dict[str, Any]]) -> list[str | Selection]:
        parts = (part for entry in entries for part in self._taken(entry.get("Parts", [entry])))
        read = (self._selection(part) if "ValueFrom" in part else self.text(part.get("Text", "")) for part in parts)
        return [part for part in read if part]

    def _taken(self, items: Any) -> list[dict[str, Any]]:
        return [item for item, place in objects(items, Place()) if self.scope.holds(place.guards) is not False]

    def _named(self, items: Any, name: str) -> list[dict[str, Any]]:
        named = [(self.text(item.get("Name")), item) for item in self._taken(items)]
        return [item for text, item in named if text == name] or [item for text, item in named if UNKNOWN in text]

    def _selection(self, part: dict[str, Any]) -> Selection | None:
        text = REFERENCE.sub(UNKNOWN, self.text(part["ValueFrom"]))
        kind = Kind(part["Type"]) if part.get("Type") in tuple(Kind) else None
        guess = text.replace(UNKNOWN, "1")  # It reads as a name where a name belongs, and elsewhere as a version.
        if kind is None and not guess.startswith("arn:") and guess.count(":") > 1:
            guess = self._home.arn("secretsmanager", f"secret:{guess}")
        try:
            source = parse(guess, replace(self._home, account="") if UNKNOWN in text else self._home, kind)
        except Invalid:
            return None
        return Selection(
            source=None if UNKNOWN in text else source,
            fixed=bool(source.version) and "LookedUp" not in part,
            alias="" if source.version else source.selector if isinstance(source, Parameter) else source.stage,
        )
