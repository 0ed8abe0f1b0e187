"""A plan as text, as Markdown and as data."""

import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from pinned_secrets._internal.access import Verdict
from pinned_secrets_tools._internal.cli.layout import one_line
from pinned_secrets_tools._internal.plan.changes import Change
from pinned_secrets_tools._internal.plan.deploy_plan import Comparison, DeployPlan

_NO_CHANGE = "No secret, image or role would change."
_OUTLOOK = {
    Verdict.ALLOW: "The deploy can go ahead.",
    Verdict.UNKNOWN: "Only the deploy can tell whether it will succeed.",
    Verdict.DENY: "The deploy would be refused.",
}


def as_data(plan: DeployPlan) -> dict[str, Any]:
    found = [
        {"definition": each.definition, "services": each.services, "revision": each.revision, **asdict(change)}
        for each in plan.comparisons
        for change in each.changes
    ]
    report = {**vars(plan.report), "variables": plan.report.objections}
    return {"verdict": plan.report.verdict, "stack": plan.stack, "exists": plan.exists, "changes": found, **report}


def as_text(plan: DeployPlan) -> str:
    lines = [] if plan.exists else [f"There is no stack {plan.stack}, so the deploy would create it."]
    for comparison in (each for each in plan.comparisons if each.changes):
        lines.append(comparison.definition + _against(comparison, str))
        for change in comparison.changes:
            sign = "+" if change.before is None else "-" if change.after is None else "~"
            values = " → ".join(filter(None, (change.before, change.after)))
            note = change.note and f"({change.note})"
            lines.append("  ".join(filter(None, (f"  {sign} {_name(change)}", change.source, values, note))))
    if not any(each.changes for each in plan.comparisons):
        lines.append(_NO_CHANGE)
    return "\n".join(map(one_line, lines))


def as_markdown(plan: DeployPlan) -> str:
    report = plan.report
    blocks = [f"### Pinned Secrets plan for {_code(plan.stack)}", f"**{_OUTLOOK[report.verdict]}**"]
    if not plan.exists:
        blocks.append("The stack doesn't exist, so the deploy would create it.")
    for comparison in (each for each in plan.comparisons if each.changes):
        rows = ["| What | Source | Now | After the deploy |", "|---|---|---|---|"]
        for change in comparison.changes:
            cells = [_cell(_name(change)), _cell(change.source, ""), _cell(change.before, "*none*")]
            after = _cell(change.after, "*removed*") + (f" ({_escaped(change.note)})" if change.note else "")
            rows.append(f"| {' | '.join([*cells, after])} |")
        blocks += [f"#### {_code(comparison.definition)}{_against(comparison, _code)}", "\n".join(rows)]
    if not any(each.changes for each in plan.comparisons):
        blocks.append(_NO_CHANGE)

    findings = [
        (each.verdict.title(), f"{each.definition}/{each.container}/{each.name}", f"{each.reason} {each.fix or ''}")
        for each in report.objections
    ]
    for level, notes in (("Error", report.errors), ("Unknown", report.doubts), ("Warning", report.warnings)):
        findings += [(level, each.where, each.message) for each in notes]
    blocks += [f"**{level}** at {_code(where)}:\n\n{_fenced(text)}" for level, where, text in dict.fromkeys(findings)]
    return "\n\n".join(blocks)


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
