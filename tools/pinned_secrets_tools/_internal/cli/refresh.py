"""`refresh`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import Standing
from pinned_secrets._internal.model.commands import command_line, suggested
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.errors import EXPECTED, explained
from pinned_secrets_tools._internal.cli.layout import one_line, progress
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, Yes, connect
from pinned_secrets_tools._internal.cli.output import Exit, confirmed, print_json, say
from pinned_secrets_tools._internal.cli.status import OneSecret, pin_as_json, refuse_unknown, secret_meanings
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.refresh import aftermath, prospects
from pinned_secrets_tools._internal.refresh.planning import plans
from pinned_secrets_tools._internal.refresh.releases import runs_user_code
from pinned_secrets_tools._internal.refresh.stack_plan import Placed, RefreshOptions, StackPlan
from pinned_secrets_tools._internal.refresh.update import RefreshState, StackReport, before_any_update, is_done, update
from pinned_secrets_tools._internal.templates import template_file


def refresh(
    context: typer.Context,
    stacks: Annotated[
        list[str] | None, typer.Argument(metavar="STACK", help="They go in this order. By default, every stack.")
    ] = None,
    stack: Annotated[list[str] | None, typer.Option("--stack", metavar="NAME", help="The same as STACK.")] = None,
    secret: OneSecret = None,
    images: Annotated[bool, typer.Option("--images", help="Also take up the image tags that have moved.")] = False,
    template: Annotated[
        Path | None,
        typer.Option("--template", metavar="FILE", help="One stack's template, if it can't be read back."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Examine each change set, and execute none.")] = False,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Go on after an update that fails.")] = False,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Move each stack whose pins are behind onto the current versions. It changes nothing else, or refuses."""
    names = [*(stacks or ()), *(stack or ())]
    if template and len(names) != 1:
        raise UsageError("--template is for one stack. Name it: refresh STACK --template FILE.")
    file = template_file.read(template) if template else None
    inventory = connect(context, profile, region)
    options = RefreshOptions(names, secret_meanings(secret, inventory), images, file, dry_run)
    with progress("Looking at services, stacks and secrets"):
        planned = plans(inventory, options)
        for plan in (each for each in planned if each.goes_ahead):
            prospects.examine(inventory, options, plan)
    if not any(plan.moves or plan.refusals or plan.left_behind for plan in planned):
        refuse_unknown(secret, [inventory])

    run = _Run(inventory, options, planned, ("--secret", secret) if secret else (), as_json=as_json)
    agreed = confirmed(run.described(), "Update?", yes=yes or dry_run or not run.due, as_json=as_json)
    try:
        if agreed:
            run.go(keep_going=keep_going)
    finally:
        if as_json:
            print_json({"stacks": [run.as_data(plan) for plan in planned]})
    if not agreed:
        raise typer.Exit(Exit.NOT_CONFIRMED)
    if not all(is_done(plan, run.reports[plan.root.id]) for plan in planned):
        raise typer.Exit(Exit.NO)


class _Run:
    """Gives the stacks their turns, and tells of each."""

    def __init__(
        self,
        inventory: Inventory,
        options: RefreshOptions,
        planned: list[StackPlan],
        secret: Sequence[str],
        *,
        as_json: bool,
    ) -> None:
        self._inventory, self._options, self._plans, self._secret = inventory, options, planned, secret
        self._as_json = as_json
        self.due = [plan for plan in planned if plan.goes_ahead]
        self.reports = {plan.root.id: before_any_update(plan) for plan in planned}

    def described(self) -> str:
        lines = []
        for plan in self._plans:
            told = [*_planned(plan), *(self._instead(plan) if plan.refusals else ())]
            lines += [plan.root.name, *(f"  {line}" for line in told)] if told else []
        refused = any(plan.refusals for plan in self._plans)
        none = f"{'No stack can be updated' if refused else 'There is no stack to update'} in {invocation.place()}."
        return "\n".join([*map(one_line, lines), f"Stacks to update: {len(self.due)}." if self.due else none])

    def go(self, *, keep_going: bool) -> None:
        try:
            for plan in self.due:
                report = self.reports[plan.root.id] = self._turn(plan, keep_going=keep_going)
                self._say(self._ended(plan, report))
                if report.result is RefreshState.FAILED and not keep_going:
                    break
        finally:
            unreached = [
                each.root.name for each in self.due if self.reports[each.root.id].result is RefreshState.PLANNED
            ]
            if unreached and not self._options.dry_run:
                say(f"Stopped before finishing {', '.join(unreached)}.", stderr=True)
            left = ((plan, self._next(plan)) for plan in self._plans)
            self._say(f"{plan.root.name} is still behind. Run {suggested(*words)}" for plan, words in left if words)

    def as_data(self, plan: StackPlan) -> dict[str, Any]:
        def pins(placed: list[Placed]) -> list[dict[str, Any]]:
            return [{"where": each.where, **pin_as_json(each.pin)} for each in placed]

        report, words = self.reports[plan.root.id], self._next(plan)
        return {
            "stack": plan.root.name,
            "result": report.result,
            "reasons": report.reasons,
            "moves": pins(plan.moves),
            "also_moves": pins(plan.others),
            "images": plan.images,
            "fixed": pins(plan.fixed),
            "labelled": pins(plan.labelled),
            "updates": [str(each) for each in plan.updated],
            "unchecked": plan.unchecked,
            "left_behind": report.left_behind or plan.left_behind,
            "revisions": report.revisions,
            "next": command_line(*words) if words else None,
        }

    def _turn(self, plan: StackPlan, *, keep_going: bool) -> StackReport:
        try:
            with progress(f"{'Examining' if self._options.dry_run else 'Updating'} {plan.root.name}"):
                return update(self._inventory, self._options, plan)
        except BaseException as error:
            self._say(() if self._options.dry_run else aftermath.at_risk(plan))
            if keep_going and isinstance(error, EXPECTED):
                return StackReport(RefreshState.FAILED, [explained(error)])
            raise

    def _ended(self, plan: StackPlan, report: StackReport) -> Iterator[str]:
        result = "would go through" if report.result is RefreshState.PLANNED else report.result
        revisions = f" Confirmed in {', '.join(report.revisions)}." if report.revisions and not report.reasons else ""
        yield f"{plan.root.name}: {result}.{revisions}"
        yield from (f"  {reason}" for reason in report.reasons)
        yield from (f"  {each} (still behind)" for each in report.left_behind)
        yield from (f"  {each}" for each in self._instead(plan) if report.result is RefreshState.REFUSED)

    def _instead(self, plan: StackPlan) -> list[str]:
        return [f"To move the pins of what runs, and nothing else: {suggested('repin', plan.root.name, *self._secret)}"]

    def _next(self, plan: StackPlan) -> Sequence[object]:
        """The command for a stack that is still behind."""
        report, options = self.reports[plan.root.id], self._options
        if report.result is RefreshState.PLANNED and not plan.unmoved:
            flags = [
                *["--images"] * options.images,
                *(("--template", options.template.path) if options.template else ()),
            ]
            return "refresh", plan.root.name, *self._secret, *flags
        return ("repin", plan.root.name, *self._secret) if report.left_behind or not is_done(plan, report) else ()

    def _say(self, lines: Iterable[str]) -> None:
        if text := "\n".join(map(one_line, lines)):
            say(text, stderr=self._as_json)


def _planned(plan: StackPlan) -> Iterator[str]:
    yield from map(_move, plan.moves)
    yield from (f"{_move(each)} (moves too)" for each in plan.others)
    yield from plan.images
    yield from (f"{each} (fixed in the template, so it stays)" for each in plan.fixed)
    yield from (f"{each} (follows a label: name the stack to look it up again)" for each in plan.labelled)
    for each in plan.updated:
        yield f"updates {each} ({each.type}{', which runs your code' if runs_user_code(each) else ''})"
    yield from (f"{each} (it doesn't refer to the definition, so it stays behind)" for each in plan.unmoved)
    yield from (f"{each} (outside the stack, so it stays behind)" for each in plan.left_behind)
    yield from (f"not checked: {each}" for each in plan.unchecked)
    yield from (f"refused: {each}" for each in plan.refusals)


def _move(placed: Placed) -> str:
    return f"{placed} (only as far as its label)" if placed.pin.standing is Standing.LABEL else str(placed)
