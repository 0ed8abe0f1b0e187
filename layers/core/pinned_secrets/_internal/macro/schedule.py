"""When each definition runs: after its role's policies and its secrets' writers, and again when they change."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pinned_secrets._internal.macro.definitions import Definition
from pinned_secrets._internal.macro.triggers import Triggers
from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.macro.waiting import Group, Order
from pinned_secrets._internal.macro.writers import Writers, Written
from pinned_secrets._internal.model.problems import Problem
from pinned_secrets._internal.template.branches import fork
from pinned_secrets._internal.template.scope import Scope


class Rights(NamedTuple):
    """The resources behind a definition's execution role."""

    written: Group
    """The role and its policies, as the user wrote them."""
    awaited: Group
    """What must be in place before the role can read, the macro's own policy included."""


@dataclass
class Schedule:
    """What to add to one definition."""

    depends_on: list[str] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)
    """For the `PinnedSecrets` property."""
    problems: list[Problem] = field(default_factory=list)


def schedules(
    definitions: list[Definition],
    *,
    rights: dict[str, Rights],
    writers: Writers,
    order: Order,
    resources: dict[str, dict[str, Any]],
    scope: Scope,
    request_id: str,
) -> dict[str, Schedule]:
    """Where cycles force a choice, a certain writer comes first, then a policy, then a possible writer."""
    triggers = Triggers(resources, scope, request_id, len(definitions))
    found = {definition.logical_id: Schedule() for definition in definitions}
    by_policies: dict[Group, dict[str, None]] = {}
    by_possible: dict[Group, dict[str, None]] = {}
    for definition in definitions:
        name, schedule = definition.logical_id, found[definition.logical_id]
        sources = [(use, written) for use in definition.uses if not use.unchecked and (written := writers.of(use))]
        later = order.wait(name, sorted({each for _, written in sources for each in written.certain}))
        for use, written in sources:
            if not definition.settings.auto_repin:
                _leave_floating_if_rotated(use, written, order, scope)
            if _pins_at_deploy(use):
                schedule.problems += [_stale(use, each) for each in written.certain if each in later]
            by_possible.setdefault(written.possible, {})[name] = None
        by_policies.setdefault(rights[name].awaited, {})[name] = None
        if rights[name].written:
            schedule.extras["Policies"] = triggers.policies(rights[name].written)
        groups = (group for _, each in sources for group in (each.certain, each.possible, each.upstream) if group)
        if distinct := dict.fromkeys(groups):
            schedule.extras["Writers"] = triggers.writers(distinct)

    unordered = order.wait_together(by_policies)
    order.wait_together(by_possible)
    for definition in definitions:
        name, schedule = definition.logical_id, found[definition.logical_id]
        schedule.depends_on, conditional = order.waits(name)
        deploy = request_id if any(map(_pins_at_deploy, definition.uses)) else None
        extras = {"After": conditional, "Unordered": unordered.get(name), "Deploy": deploy}
        schedule.extras |= {key: value for key, value in extras.items() if value}
    return found


def _pins_at_deploy(use: Use) -> bool:
    return use.pinned and not (use.version or use.declared_by) and use.taken is not False


def _leave_floating_if_rotated(use: Use, written: Written, order: Order, scope: Scope) -> None:
    """The secret's metadata can't tell the resource of a schedule that comes after it."""
    if not written.rotators or use.kind or use.version or not use.pinned:
        return
    conditions = sorted({order.condition(each) for each in written.rotators})
    rotates: Any = "false"
    for condition in conditions:
        rotates = fork(condition, "true", rotates)
    use.entry["Rotates"] = True if "" in conditions else rotates
    use.pinned = not any(not condition or scope.condition(condition) for condition in conditions)


def _stale(use: Use, writer: str) -> Problem:
    otherwise = "move it to Secrets and list it" if use.kind else "list it"
    return use.problem(
        f"{writer} writes this secret but depends on {use.definition}, so the pin would hold the value from before. "
        f"Remove that dependency. Or, to let the variable float, {otherwise} under the setting Unchecked.",
        code="stale-pin",
    )
