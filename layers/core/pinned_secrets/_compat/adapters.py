"""Released functions and classes whose successors take other arguments. Only the table of names leads here."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.access import Role
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets._internal.model.references import Location, Source
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.model.value import Value
from pinned_secrets._internal.preflight import TaskSpec, preflight, read_spec
from pinned_secrets._internal.preflight.bindings import Binding
from pinned_secrets._internal.preflight.findings import EXECUTION_ROLE
from pinned_secrets._internal.preflight.held import Held, recipe_of
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.pins import Chooser, Pin
from pinned_secrets._internal.preflight.spec import secret_entries, with_secrets
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.reply import Answer, reply_body
from pinned_secrets._internal.resources.task_definition.function import TASK_DEFINITION
from pinned_secrets._internal.resources.task_definition.invocation import Invocation
from pinned_secrets._internal.resources.task_definition.role_session import RoleSession
from pinned_secrets._internal.stored import snapshots


def reply(raw: Mapping[str, Any], physical_id: str | None, failure: str | None) -> bytes:
    return reply_body(TASK_DEFINITION, raw, Answer(physical_id), failure)


def family_of(event: Event, properties: Mapping[str, Any]) -> str:
    return event.family(properties)


@dataclass(frozen=True)
class Definition:
    """Now `TaskSpec`."""

    name: str
    request: dict[str, Any]
    settings: Settings
    needs: dict[int, Binding]

    def bound(self, value_from: Mapping[Binding, str], roles: Mapping[str, str]) -> dict[str, Any]:
        needs = {path: self.needs.get(id(entry)) for path, _, _, entry in secret_entries(self.request)}
        by_path = {path: value_from[need] for path, need in needs.items() if need and need in value_from}
        return {**with_secrets(self.request, by_path), **roles}


def read_definition(event: Event, shape: Any, problems: list[Problem]) -> Definition:
    spec = read_spec(event.properties, event.owner, shape, {})
    problems += spec.problems
    entries = {path: entry for path, _, _, entry in secret_entries(spec.request)}
    needs = {id(entries[path]): binding for path, binding in spec.bindings.items()}
    return Definition(spec.name, spec.request, spec.settings, needs)


@dataclass
class Checked:
    """Now `Findings`."""

    inspector: Inspector
    role: Role
    needs: dict[Binding, Binding] = field(default_factory=dict)
    folder: str = ""
    problems: list[Problem] = field(default_factory=list)


def check(job: Invocation, definition: Definition, role_arn: str, needs: list[Binding]) -> Checked:
    bindings: dict[Path, Binding] = {(number,): need for number, need in enumerate(needs)}
    spec = TaskSpec(definition.name, job.event.owner, {EXECUTION_ROLE: role_arn}, definition.settings, bindings)
    inspector = Inspector(job.aws)
    found = preflight(spec, inspector, job.config)
    passed = {bindings[path]: binding for path, binding in found.passed.items()}
    return Checked(inspector, found.role or Role.unreadable(role_arn), passed, found.folder, list(found.problems))


class Reader(RoleSession):
    """Now `RoleSession`."""

    def __init__(self, job: Invocation, checked: Checked, role_arn: str) -> None:
        super().__init__(job, checked.inspector, role_arn)


@dataclass(frozen=True)
class Pinner:
    """Now `decide`."""

    home: Location
    folder: str
    values: Mapping[Source, Value]
    held: Collection[str]
    markers: Mapping[str, int]

    def pin(self, need: Binding, descriptions: Mapping[str, snapshots.Description]) -> Pin | None:
        held = Held({("", name): name for name in self.held}, descriptions=descriptions)
        return Chooser(self.home, self.folder, self.values, held, self.markers).pin(need)

    def stand_in(self, need: Binding) -> str:
        name = snapshots.name(self.folder, recipe_of(need, self.values))
        found = Held({("", each): each for each in self.held}).same_pin(need, name)
        return found if need.copied and found and found != name else ""
