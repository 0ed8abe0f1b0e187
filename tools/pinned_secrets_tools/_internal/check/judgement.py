"""The last step: the report, with each variable's verdict in the template's own names and with its line."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.access import Finding, Verdict
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.model.problems import Path, Problem
from pinned_secrets._internal.model.references import Location, Parameter, Source
from pinned_secrets._internal.preflight.bindings import Mode
from pinned_secrets._internal.template.branches import Guards, Place, objects, section
from pinned_secrets_tools._internal.check.application import Application, StackPath
from pinned_secrets_tools._internal.check.characters import character_warnings
from pinned_secrets_tools._internal.check.entries import UNNAMED, Entry, entries, names_of, rotation_warnings
from pinned_secrets_tools._internal.check.evaluation import Evaluation
from pinned_secrets_tools._internal.check.families import taken_family
from pinned_secrets_tools._internal.check.images import image_problems
from pinned_secrets_tools._internal.check.rehearsal import Rehearsal, Rehearsals
from pinned_secrets_tools._internal.check.report import Report, Variable, finding_of, with_problems
from pinned_secrets_tools._internal.check.writers import StackWriters


def judge(
    application: Application, rehearsals: Rehearsals, more: Mapping[StackPath, Sequence[Problem]]
) -> dict[StackPath, Report]:
    """`more` has the problems that other rules found. A stack's verdict covers those that are nested in it."""
    reports: dict[StackPath, Report] = {}
    of_children: dict[StackPath, list[Problem]] = {path: [] for path in application.stacks}
    for path, evaluation in reversed(list(application.stacks.items())):
        problems = [*evaluation.problems, *more.get(path, ()), *reversed(of_children[path])]
        if path or any(rehearsals.values()):
            problems = [each for each in problems if each.code != "nothing-to-pin"]
        reports[path] = _report(application, evaluation, rehearsals[path], problems)
        if path and (problem := _of_parent(path, reports[path].verdict)):
            of_children[path[:-1]].append(problem)
    return reports


def _of_parent(path: StackPath, verdict: Verdict) -> Problem | None:
    place = ("Resources", path[-1])
    if verdict is Verdict.DENY:
        return Problem(path[-1], "this nested stack would be refused.", place, code="nested-refused")
    if verdict is Verdict.UNKNOWN:
        return Problem(path[-1], "this nested stack isn't certain to deploy.", place, code="nested-unknown")
    return None


def _report(
    application: Application,
    evaluation: Evaluation,
    rehearsals: Mapping[str, Sequence[Rehearsal]],
    problems: list[Problem],
) -> Report:
    variables, in_rows, writers = list[Variable](), set[Problem](), StackWriters(application, evaluation)
    of_stack = tuple((each.condition, True) for each in application.holders(evaluation.values.path) if each.condition)
    for name, branches in evaluation.definitions.items():
        rows, main = list[Variable](), rehearsals[name][0]
        for number, (guards, uses) in enumerate(branches.uses.items()):
            rehearsed = rehearsals[name][number : number + 1]
            judged = [each for one in rehearsed for each in entries(evaluation, branches, guards, one, writers)]
            for entry in judged:
                rows += _rows(evaluation, entry, _if_taken(entry.finding(), of_stack + (guards if number else ())))
                in_rows.update(() if number else entry.refusals)
            rows += _unjudged(evaluation, uses, judged)
        containers = list(dict.fromkeys(each.container for each in rows))
        variables += sorted(rows, key=lambda each: containers.index(each.container))
        found = (
            *_of_no_variable(evaluation, main),
            *taken_family(main),
            *image_problems(main),
            *rotation_warnings(main),
            *character_warnings(main),
        )
        problems += (replace(each, path=_place(evaluation, main, each.where)) for each in found)

    def told(problem: Problem) -> Problem:
        shown, finding = evaluation.values.stand_ins.shown, finding_of(problem.message, code=problem.code)
        finding = _if_taken(finding, of_stack)
        return Problem(shown(problem.where), shown(finding.reason), problem.path, finding.code)

    return with_problems(
        Report(variables), (told(each) for each in problems if each not in in_rows), evaluation.file.line
    )


def _unjudged(evaluation: Evaluation, uses: Sequence[Use], judged: Sequence[Entry]) -> Iterator[Variable]:
    """The rows for uses that the resource's stages weren't shown."""
    seen = {id(use) for entry in judged for use in entry.uses}
    left = {names_of(use, evaluation.template, evaluation.values): use for use in uses if id(use) not in seen}
    for use in left.values():
        row = _row(evaluation, use.definition, (use.container, use.variable), use.place.path, UNNAMED)
        yield replace(row, pinned=use.pinned)


def _if_taken(finding: Finding, guards: Guards) -> Finding:
    """What is under a condition that isn't decided is judged as if its branch were taken."""
    if finding.verdict is not Verdict.DENY or not guards:
        return finding
    when = " and ".join(f"{name} is {str(outcome).lower()}" for name, outcome in guards)
    reason = f"If {when}, which depends on a parameter whose value isn't known, it is refused: {finding.reason}"
    return Finding(Verdict.UNKNOWN, None, reason, finding.fix, code="known-at-deploy")


def _rows(evaluation: Evaluation, entry: Entry, finding: Finding) -> Iterator[Variable]:
    spec, binding, uses = entry.rehearsal.spec, entry.binding, entry.uses
    place = uses[0].place.path if uses else _place(evaluation, entry.rehearsal, entry.where)
    row = _row(evaluation, spec.name, entry.names, place, finding)
    if binding is None:
        yield replace(
            row,
            source=next((_source(use.source, spec.home) for use in uses if use.exact and use.source), None),
            pinned=any(use.pinned for use in uses),
            unchecked=finding.code == "unchecked",
        )
        return
    for position, read in enumerate(binding.reads):
        yield replace(
            row,
            source=evaluation.values.stand_ins.shown(_source(read.source, spec.home)),
            pinned=binding.mode is not Mode.FLOATING,
            version=entry.version(binding, position),
            floats_because=binding.floats_because or None,
        )


def _row(evaluation: Evaluation, definition: str, names: tuple[str, str], place: Path, finding: Finding) -> Variable:
    shown = evaluation.values.stand_ins.shown
    return Variable(
        definition=definition,
        container=shown(names[0]),
        name=shown(names[1]),
        line=evaluation.file.line(place),
        source=None,
        pinned=False,
        version=None,
        verdict=finding.verdict,
        action=finding.action,
        reason=shown(finding.reason),
        fix=finding.fix and shown(finding.fix),
        code=finding.code or None,
    )


def _of_no_variable(evaluation: Evaluation, rehearsal: Rehearsal) -> Iterator[Problem]:
    """The stages' problems that have no row, and that the macro hasn't told already."""
    rows = {"/".join((rehearsal.spec.name, *names)) for names, _, _ in rehearsal.entries}
    refused = tuple(f"{each.where}/" for each in evaluation.refusals.get(rehearsal.spec.name, ()) if "/" in each.where)
    if rehearsal.too_new:
        yield Problem(rehearsal.spec.name, rehearsal.too_new, code="newer-format")
    for stage in (rehearsal.spec, rehearsal.findings, rehearsal.forecast.plan):
        yield from (
            each for each in stage.problems if each.where not in rows and not f"{each.where}/".startswith(refused)
        )


def _place(evaluation: Evaluation, rehearsal: Rehearsal, where: str) -> Path:
    """The resource knows a place only by its names, such as `Task/web/DB_PASSWORD`."""
    path: Path = ("Resources", rehearsal.spec.name, "Properties")
    node: Any = section(evaluation.template, "Resources", rehearsal.spec.name, "Properties")
    for name in where.split("/")[1:]:
        listed = (found for key in node for found in objects(node[key], Place((*path, key))))
        named = ((item, at.path) for item, at in listed if rehearsal.values.text(item.get("Name")) == name)
        node, path = (section(node, name), (*path, name)) if name in node else next(named, (node, path))
    return path


def _source(source: Source, home: Location) -> str:
    return source.at("").value_from(home) if isinstance(source, Parameter) else source.id
