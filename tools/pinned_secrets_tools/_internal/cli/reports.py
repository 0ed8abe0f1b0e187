"""Printing what `check` finds."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pinned_secrets._internal.access import Verdict
from pinned_secrets_tools._internal.check.report import Report, Variable
from pinned_secrets_tools._internal.cli.layout import one_line
from pinned_secrets_tools._internal.cli.output import badge, indented, say


def print_tree(report: Report, path: Path) -> None:
    for definition, in_definition in groupby(report.variables, lambda each: each.definition):
        say(one_line(definition))
        for container, variables in groupby(in_definition, lambda each: each.container):
            say(f"  {one_line(container)}")
            for each in variables:
                _print_variable(each, path)
    for level, notes in (("error", report.errors), ("unknown", report.doubts), ("warning", report.warnings)):
        for note in notes:
            say(badge(level), f": {path}:{note.line}: {one_line(note.where)}: {note.message}")


def print_findings(report: Report, path: Path) -> None:
    """Without the variables that are in order."""
    if report.objections:
        say("\nNot certain to deploy:" if report.verdict is Verdict.UNKNOWN else "\nThe deploy would be refused:")
    print_tree(replace(report, variables=report.objections), path)


def _print_variable(variable: Variable, path: Path) -> None:
    version = (
        f"version {variable.version}" if variable.version else "pinned at deploy" if variable.pinned else "floating"
    )
    verdict = badge("unchecked" if variable.unchecked else variable.verdict)
    say(f"    {one_line(variable.name)}  ", verdict, f"  {variable.source or '?'} ({version})  {path}:{variable.line}")
    if variable.floats_because:
        say(indented(f"PinAll leaves it floating, because {variable.floats_because}.", 6))
    if variable.verdict is not Verdict.ALLOW:
        say(indented(f"{variable.reason} {variable.fix or ''}".rstrip(), 6))
