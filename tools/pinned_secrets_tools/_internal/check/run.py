"""One template's way through the macro and the resource, and the report on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from pinned_secrets._internal.access import Verdict
from pinned_secrets._internal.aws import ecr, ssm
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.macro import Request, limits, plan
from pinned_secrets._internal.macro.definitions import Definition, read_definition
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.macro.writers import Writers
from pinned_secrets._internal.model.names import RESOURCE_TYPE
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.model.settings import Settings
from pinned_secrets._internal.template.branches import Guards, section
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.unknown import StandIns
from pinned_secrets_tools._internal.check import template_notes
from pinned_secrets_tools._internal.check.images import image_doubts
from pinned_secrets_tools._internal.check.overlay import Overlay
from pinned_secrets_tools._internal.check.provider import Installed
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal, rehearse
from pinned_secrets_tools._internal.check.report import Note, Report, Variable
from pinned_secrets_tools._internal.check.values import AssumingScope, Deployed
from pinned_secrets_tools._internal.check.variables import Variables
from pinned_secrets_tools._internal.check.verdicts import warnings_of
from pinned_secrets_tools._internal.templates import preview
from pinned_secrets_tools._internal.templates.template_file import TemplateFile

_MOST_BRANCHES = 16
"""Of one definition, under conditions that aren't decided. Each takes a rehearsal of its own."""


@dataclass
class Outcome:
    """The report, and each definition's rehearsal by its logical id as it is written."""

    report: Report = field(default_factory=Report)
    rehearsals: dict[str, Rehearsal] = field(default_factory=dict)
    writers: dict[str, set[str]] = field(default_factory=dict)
    """The resources that may write each variable's sources, by its place in the resource's words."""


def run(
    aws: Aws,
    home: Location,
    file: TemplateFile,
    parameters: Mapping[str, str],
    provider: Installed,
    stack: Deployed | None = None,
) -> Outcome:
    """Without `stack`, it is the deploy of a new one."""
    try:
        return _Run(aws, home, file, parameters, provider, stack).outcome()
    except RecursionError:  # Conditions and references can chain without nesting.
        return Outcome(Report(errors=[Note(limits.TOO_DEEP.where, 1, limits.TOO_DEEP.message)]))


class _Run:
    """The state of one run."""

    def __init__(
        self,
        aws: Aws,
        home: Location,
        file: TemplateFile,
        parameters: Mapping[str, str],
        provider: Installed,
        stack: Deployed | None,
    ) -> None:
        self._aws, self._file, self._parameters, self._provider, self._stack = aws, file, parameters, provider, stack
        self._template = preview.as_the_macro_gets_it(file, home.region, parameters)
        self._scope = Scope(self._template, home, parameters)
        request = Request(self._template, home, parameters)
        self._expansion = plan(
            request, provider.macro, partial(ssm.current_versions, aws), images=partial(ecr.known_digests, aws)
        )
        self._refusals, self._excused = template_notes.split_by_snippets(self._expansion.problems, self._template)
        self._stand_ins = StandIns()
        self._variables = Variables(
            file, self._template, Writers(self._template, self._scope), self._refusals, provider.config
        )
        self._overlays: dict[Guards, Overlay] = {}

    def outcome(self) -> Outcome:
        outcome, definitions = Outcome(writers=self._variables.writers), dict(self._definitions())
        errors = [*self._refusals, *template_notes.errors(self._template, self._expansion)]
        warnings = list(template_notes.warnings(self._template, self._expansion, self._excused, idle=not definitions))
        for resource_id, definition in definitions.items():
            condition = self._template["Resources"][definition.logical_id].get("Condition")
            guards: Guards = ((condition, True),) if isinstance(condition, str) else ()
            if self._scope.holds(guards) is False:
                continue
            rehearsal = outcome.rehearsals[definition.logical_id] = self._rehearse(resource_id, guards)
            outcome.report.variables += self._all_variables(resource_id, definition, rehearsal, self._open(guards))
            placed = partial(self._variables.placed, definition, rehearsal)
            errors += map(placed, self._variables.other_problems(rehearsal))
            warnings += map(placed, warnings_of(rehearsal))
            outcome.report.doubts += self._notes(list(map(placed, image_doubts(rehearsal))))
        if definitions and self._provider.warning:
            warnings.append(Problem("Provider", self._provider.warning, ("Transform",)))

        outcome.report.errors += [each for each in self._notes(errors) if not _is_told(each, outcome.report.variables)]
        outcome.report.warnings += self._notes(warnings)
        return outcome

    def _definitions(self) -> Iterator[tuple[str, Definition]]:
        """Each after the logical id of its custom resource."""
        output = section(self._expansion.template, "Resources")
        for each in self._expansion.definitions:
            if each.taken_over and section(output, each.new_id).get("Type") == RESOURCE_TYPE:
                yield each.new_id, each
        for name, resource in self._template["Resources"].items():
            if section(resource).get("Type") == RESOURCE_TYPE and section(output, name):
                # The macro leaves it alone. It is read only to find the places of its secrets.
                read = read_definition(name, {**resource, "Metadata": {}}, Settings(), self._scope)
                yield name, replace(read, taken_over=False)

    def _open(self, guards: Guards) -> Guards:
        """Those whose condition isn't decided."""
        return tuple(sorted({guard for guard in guards if self._scope.condition(guard[0]) is None}))

    def _rehearse(self, resource_id: str, guards: Guards) -> Rehearsal:
        assumed, output = self._open(guards), self._expansion.template
        if assumed not in self._overlays:
            scope = AssumingScope(output, self._scope.home, self._parameters, dict(assumed))
            self._overlays[assumed] = Overlay(self._aws, output, scope, self._stand_ins, self._stack)
        return rehearse(self._aws, self._overlays[assumed], resource_id, self._provider.config)

    def _all_variables(self, resource_id: str, definition: Definition, main: Rehearsal, own: Guards) -> list[Variable]:
        """A variable under a condition that isn't decided is judged as if its branch were taken."""
        branches: dict[Guards, list[Use]] = {}
        for use in definition.uses:
            if use.taken is not False:
                branches.setdefault(self._open(use.place.guards), []).append(use)
        certain = branches.pop(own, [])
        found = self._variables.of(
            definition, main, certain, elsewhere=[use for uses in branches.values() for use in uses]
        )
        for number, (guards, uses) in enumerate(branches.items()):
            if number < _MOST_BRANCHES:
                found += (
                    _if_taken(each, guards)
                    for each in self._variables.of(definition, self._rehearse(resource_id, guards), uses)
                )
            else:
                found += self._variables.unjudged(definition, uses)
        containers = list(dict.fromkeys(each.container for each in found))
        return sorted(found, key=lambda each: containers.index(each.container))

    def _notes(self, problems: list[Problem]) -> list[Note]:
        shown = self._stand_ins.shown
        notes = (Note(shown(each.where), self._file.line(each.path), shown(each.message)) for each in problems)
        return list(dict.fromkeys(notes))


def _if_taken(variable: Variable, guards: Guards) -> Variable:
    if variable.verdict is not Verdict.DENY:
        return variable
    when = " and ".join(f"{name} is {str(outcome).lower()}" for name, outcome in guards)
    reason = f"If {when}, which depends on a parameter whose value isn't known, it is refused: {variable.reason}"
    return replace(variable, verdict=Verdict.UNKNOWN, action=None, reason=reason)


def _is_told(error: Note, variables: list[Variable]) -> bool:
    """Whether a variable's row has it already."""
    here = (each for each in variables if each.line == error.line and each.verdict is Verdict.DENY)
    return any(error.message in each.reason and error.where.startswith(f"{each.definition}/") for each in here)
