"""Printing what `check` finds."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from pinned_secrets._internal.access import Verdict
from pinned_secrets_tools._internal.check.report import Report, Variable
from pinned_secrets_tools._internal.check.run import CheckedStack
from pinned_secrets_tools._internal.cli.layout import one_line
from pinned_secrets_tools._internal.cli.output import badge, indented, say

OUTLOOK = {
    Verdict.ALLOW: "The deploy can go ahead.",
    Verdict.UNKNOWN: "Only the deploy can tell whether it will succeed.",
    Verdict.DENY: "The deploy would be refused.",
}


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


def print_findings(checked: CheckedStack) -> None:
    report = checked.report
    if checked.path and report != Report():
        say(f"\n{title_of(checked)}: ", badge(report.verdict))
    elif report.objections:
        say("\nNot certain to deploy:" if report.verdict is Verdict.UNKNOWN else "\nThe deploy would be refused:")
    print_tree(report, checked.file.path)


def title_of(checked: CheckedStack) -> str:
    return one_line(f"{checked.file.path}" + (f", as {checked.nested_stack}" if checked.path else ""))


def origin_of(checked: CheckedStack) -> dict[str, str | None]:
    return {"template": str(checked.file.path), "nested_stack": checked.nested_stack}


def findings_as_data(stacks: Sequence[CheckedStack]) -> dict[str, list[dict[str, Any]]]:
    return {
        key: [{**asdict(each), **origin_of(stack)} for stack in stacks for each in vars(stack.report)[key]]
        for key in vars(Report())
    }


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
