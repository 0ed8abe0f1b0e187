"""`refresh`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from pinned_secrets._internal.account.pins import Standing
from pinned_secrets_tools._internal.cli.layout import one_line, progress
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, Yes, connect
from pinned_secrets_tools._internal.cli.output import Exit, confirmed, print_json, say
from pinned_secrets_tools._internal.cli.status import OneSecret, pin_as_json, refuse_unknown, secret_meanings
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.refresh.planning import Placed, RefreshOptions, StackPlan, chosen, plans
from pinned_secrets_tools._internal.refresh.update import RefreshState, StackReport, before_any_update, update
from pinned_secrets_tools._internal.templates import template_file


def refresh(
    context: typer.Context,
    stacks: Annotated[list[str] | None, typer.Argument(metavar="STACK", help="By default, every stack.")] = None,
    secret: OneSecret = None,
    images: Annotated[bool, typer.Option("--images", help="Also take up the image tags that have moved.")] = False,
    template: Annotated[
        Path | None,
        typer.Option("--template", metavar="FILE", help="One stack's template, if it can't be read back."),
    ] = None,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Move each stack whose pins are behind onto the current versions. It changes nothing else, or refuses."""
    if template and len(stacks or ()) != 1:
        raise UsageError("--template is for one stack. Name it: refresh STACK --template FILE.")
    file = template_file.read(template) if template else None
    inventory = connect(context, profile, region)
    wanted = secret_meanings(secret, inventory)
    request = RefreshOptions(stacks=stacks or (), secret=wanted, images=images, template=file)
    with progress("Looking at services, stacks and secrets"):
        planned = plans(inventory, request, chosen(inventory, request))
    if not any(plan.moves or plan.refusals or plan.left_behind for plan in planned):
        refuse_unknown(secret, [inventory])

    outcomes = {plan.root.name: before_any_update(plan) for plan in planned}
    due = [plan for plan in planned if plan.goes_ahead]
    summary = f"Stacks to update: {len(due)}." if due else "There is no stack to update."
    text = "\n".join([*(one_line(line) for plan in planned for line in _described(plan)), summary])
    agreed = confirmed(text, "Update?", yes=yes or not due, as_json=as_json)
    try:
        for plan in due if agreed else ():
            with progress(f"Updating {plan.root.name}"):
                outcome = outcomes[plan.root.name] = update(inventory, request, plan)
            say("\n".join(map(one_line, _ended(plan, outcome))), stderr=as_json)
            if outcome.result is RefreshState.FAILED:
                break
    finally:
        unreached = [name for name, outcome in outcomes.items() if outcome.result is RefreshState.PLANNED]
        if agreed and unreached:
            say(f"Stopped before finishing {', '.join(unreached)}. Run this again to go on.", stderr=True)
        if as_json:
            print_json({"stacks": [_as_json(plan, outcomes[plan.root.name]) for plan in planned]})
    if not agreed:
        raise typer.Exit(Exit.NOT_CONFIRMED)
    if any(outcome.result in (RefreshState.REFUSED, RefreshState.FAILED) for outcome in outcomes.values()):
        raise typer.Exit(Exit.NO)


def _described(plan: StackPlan) -> Iterator[str]:
    lines = [
        *(_move(each) for each in plan.moves),
        *(f"{_move(each)} (moves too)" for each in plan.others),
        *plan.images,
        *(f"{each} (fixed in the template, so it stays)" for each in plan.fixed),
        *(f"{each} (follows a label: name the stack to look it up again)" for each in plan.labelled),
        *(f"{each} (outside the stack, so it stays behind)" for each in plan.left_behind),
        *(f"refused: {each}" for each in plan.refusals),
    ]
    if lines:
        yield plan.root.name
        yield from (f"  {line}" for line in lines)


def _move(placed: Placed) -> str:
    return f"{placed} (only as far as its label)" if placed.pin.standing is Standing.LABEL else str(placed)


def _ended(plan: StackPlan, outcome: StackReport) -> Iterator[str]:
    revisions = f" Confirmed in {', '.join(outcome.revisions)}." if outcome.revisions and not outcome.reasons else ""
    yield f"{plan.root.name}: {outcome.result}.{revisions}"
    yield from (f"  {reason}" for reason in outcome.reasons)
    yield from (f"  {each} (still behind)" for each in outcome.left_behind)


def _as_json(plan: StackPlan, outcome: StackReport) -> dict[str, Any]:
    def pins(placed: list[Placed]) -> list[dict[str, Any]]:
        return [{"where": each.where, **pin_as_json(each.pin)} for each in placed]

    return {
        "stack": plan.root.name,
        "result": outcome.result,
        "reasons": outcome.reasons,
        "moves": pins(plan.moves),
        "also_moves": pins(plan.others),
        "images": plan.images,
        "fixed": pins(plan.fixed),
        "labelled": pins(plan.labelled),
        "left_behind": outcome.left_behind or plan.left_behind,
        "revisions": outcome.revisions,
    }
