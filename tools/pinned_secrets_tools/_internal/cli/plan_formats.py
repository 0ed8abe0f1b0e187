"""A plan as text, as Markdown and as data."""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from pinned_secrets._internal.access import Verdict
from pinned_secrets_tools._internal.check.declared import Action, SecretChange
from pinned_secrets_tools._internal.check.report import Report
from pinned_secrets_tools._internal.cli.layout import one_line
from pinned_secrets_tools._internal.cli.reports import findings_as_data
from pinned_secrets_tools._internal.plan.changes import Change
from pinned_secrets_tools._internal.plan.deploy_plan import Comparison, DeployPlan

_NO_CHANGE = "No secret, image or role would change."
_OUTLOOK = {
    Verdict.ALLOW: "The deploy can go ahead.",
    Verdict.UNKNOWN: "Only the deploy can tell whether it will succeed.",
    Verdict.DENY: "The deploy would be refused.",
}
_ACTIONS = {
    Action.DELETED: ("-", "is DELETED, with all its versions"),
    Action.REPLACED: ("~", "is created with a new value"),
    Action.UNKNOWN: ("?", "may get a new value, or be replaced"),
    Action.NEW_VALUE: ("~", "gets a new value"),
    Action.CREATED: ("+", "is created"),
    Action.RETAINED: ("-", "leaves the stack, and is kept"),
}


def as_data(plan: DeployPlan) -> dict[str, Any]:
    found = [
        {**{key: value for key, value in vars(each).items() if key != "changes"}, **asdict(change)}
        for each in plan.comparisons
        for change in each.changes
    ]
    data = {"verdict": plan.verdict, "stack": plan.stack, "exists": plan.exists}
    declared = [{"nested_stack": nested_stack, **asdict(each)} for nested_stack, each in plan.secrets]
    return data | {"declared_secrets": declared, "changes": found} | findings_as_data(plan.checked)


def as_text(plan: DeployPlan) -> str:
    lines = ["Declared secrets"] if plan.secrets else []
    for nested_stack, each in plan.secrets:
        lines.append(f"  {_ACTIONS[each.action][0]} {_within(nested_stack, each.resource)}  {_fate(each, str)}")
    for comparison in (each for each in plan.comparisons if each.changes):
        lines.append(_within(comparison.nested_stack, comparison.definition) + _against(comparison, str))
        for change in comparison.changes:
            sign = "+" if change.before is None else "-" if change.after is None else "~"
            values = " → ".join(filter(None, (change.before, change.after)))
            note = change.note and f"({change.note})"
            lines.append("  ".join(filter(None, (f"  {sign} {_name(change)}", change.source, values, note))))
    return "\n".join(map(one_line, [*lines, *_if_unchanged(plan)]))


def as_markdown(plan: DeployPlan) -> str:
    blocks = [f"### Pinned Secrets plan for {_code(plan.stack)}", f"**{_OUTLOOK[plan.verdict]}**"]
    if not plan.exists:
        blocks.append("The stack doesn't exist, so the deploy would create it.")
    if plan.secrets:
        items = (f"- {_code(_within(stack, each.resource))}: {_fate(each, _code)}" for stack, each in plan.secrets)
        blocks += ["#### Declared secrets", "\n".join(items)]
    for comparison in (each for each in plan.comparisons if each.changes):
        rows = ["| What | Source | Now | After the deploy |", "|---|---|---|---|"]
        for change in comparison.changes:
            cells = [_cell(_name(change)), _cell(change.source, ""), _cell(change.before, "*none*")]
            after = _cell(change.after, "*removed*") + (f" ({_escaped(change.note)})" if change.note else "")
            rows.append(f"| {' | '.join([*cells, after])} |")
        blocks += [
            f"#### {_code(_within(comparison.nested_stack, comparison.definition))}{_against(comparison, _code)}",
            "\n".join(rows),
        ]
    blocks += _if_unchanged(plan)
    for checked in plan.checked:
        blocks += (
            f"**{level}** at {_code(_within(checked.nested_stack, where))}:\n\n{_fenced(text)}"
            for level, where, text in dict.fromkeys(_findings(checked.report))
        )
    return "\n\n".join(blocks)


def _findings(report: Report) -> Iterator[tuple[str, str, str]]:
    for each in report.variables:
        yield each.verdict.title(), f"{each.definition}/{each.container}/{each.name}", f"{each.reason} {each.fix or ''}"
    for level, notes in (("Error", report.errors), ("Unknown", report.doubts), ("Warning", report.warnings)):
        yield from ((level, note.where, note.message) for note in notes)


def _if_unchanged(plan: DeployPlan) -> list[str]:
    if plan.changes_something or plan.verdict is Verdict.DENY:
        return []
    return [_NO_CHANGE if plan.verdict is Verdict.ALLOW else "No change was found, but not everything could be judged."]


def _within(nested_stack: str | None, name: str) -> str:
    return f"{nested_stack}/{name}" if nested_stack else name


def _fate(secret: SecretChange, name: Callable[[str], str]) -> str:
    told = f"{name(secret.name)} {_ACTIONS[secret.action][1]}"
    if secret.replaces:
        return f"{name(secret.replaces)} {_ACTIONS[Action.DELETED if secret.loses else Action.RETAINED][1]}; {told}"
    return told


def _against(comparison: Comparison, name: Callable[[str], str]) -> str:
    if comparison.revision is None:
        return ", which is new"
    runners = f", which runs in {', '.join(map(name, comparison.services))}" if comparison.services else ""
    return f", against {name(comparison.revision)}{runners}"


def _name(change: Change) -> str:
    return (
        f"{change.container}/{change.name}"
        if change.kind == "secret"
        else f"{change.container or ''} {change.name}".strip()
    )


def _code(text: str) -> str:
    """Nothing in a code span is read as Markdown, as HTML or as a mention."""
    text = one_line(text)
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text or ' '}`"


def _cell(text: str | None, otherwise: str = "") -> str:
    """A table is split at each bar before its code spans are read."""
    return re.sub(r"(\\*)\|", r"\1\1\\|", _code(text)) if text else otherwise


def _escaped(text: str) -> str:
    return re.sub(r"[^\w ,]|_", lambda found: f"&#{ord(found[0])};", text)


def _fenced(text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}text\n{text.strip()}\n{fence}"


def _ticks(text: str, least: int) -> str:
    """More backticks than the text has in a row."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
