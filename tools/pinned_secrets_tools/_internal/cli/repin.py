"""`repin`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated, Any

import typer

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.model.revisions import short_name
from pinned_secrets._internal.repin.handover import UNKNOWN_GROUP
from pinned_secrets._internal.repin.moving import Ending, Move, move_all, wait_for_earlier
from pinned_secrets._internal.repin.plan import RegionPlan, Target
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.layout import one_line, progress
from pinned_secrets_tools._internal.cli.options import Json, OneService, Profile, Region, StackNames, Stacks, Yes
from pinned_secrets_tools._internal.cli.output import Exit, confirmed, indented, print_json, say
from pinned_secrets_tools._internal.cli.regions import Regions, connect_all
from pinned_secrets_tools._internal.cli.status import OneSecret, pin_as_json, refuse_unknown, secret_meanings
from pinned_secrets_tools._internal.operate.repinning import plan_repin

_CUT_SHORT = "It has older code: an earlier repin was cut short."
_STUCK = {
    Standing.REVOKED: "revoked: write a new version, and if the template fixes this one, change it",
    Standing.GONE: "its source has been deleted",
    Standing.DROPPED: "Secrets Manager has dropped the version that the template fixes",
}


def repin(
    context: typer.Context,
    names: StackNames = None,
    stacks: Stacks = None,
    secret: OneSecret = None,
    cluster: Annotated[str | None, typer.Option("--cluster", help="Only the services of this cluster.")] = None,
    service: OneService = None,
    regions: Regions = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and change nothing.")] = False,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Go on with the others after a failure.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for each deployment, for up to 30 minutes.")] = False,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Move what is running onto the current versions of its secrets. Images and settings stay as they are."""
    inventories = connect_all(context, regions, profile, region)
    wanted = {each: secret_meanings(secret, each) for each in inventories}
    with progress("Looking at services, stacks and secrets"):
        plans = plan_repin(wanted, [*(names or ()), *(stacks or ())], cluster, service)
    targets = [target for plan in plans.values() for target in plan.targets]
    if not any(target.pins for target in targets):
        refuse_unknown(secret, inventories)

    due = {target for target in targets if target.due}
    lines = [line for each, plan in plans.items() for line in _described(plan, _prefix(each, inventories))]
    summary = f"To repin: {len(due)}." if due else f"There is nothing to repin in {invocation.place()}."
    text = "\n".join([*map(one_line, lines), summary])
    agreed = confirmed(text, "Repin?", yes=yes or dry_run or not due, as_json=as_json)
    moves: dict[Target, Move] = {}
    try:
        for inventory, plan in plans.items() if agreed and not dry_run else ():
            if not keep_going and any(move.ending.stops for move in moves.values()):
                break
            earlier = wait_for_earlier(inventory.aws, plan.targets, inventory.services) if wait else ()
            for move in chain(move_all(inventory.aws, plan.families, keep_going=keep_going, wait=wait), earlier):
                moves[move.target] = move
                say(_ended(move, inventory, inventories), stderr=as_json)
    finally:
        if agreed and not dry_run and (unreached := len(due - moves.keys())):
            say(
                f"Stopped with {unreached} to go. Run this again, or with --keep-going to pass over failures.",
                stderr=True,
            )
        if as_json:
            rows = [
                _as_json(each, target, moves.get(target)) for each, plan in plans.items() for target in plan.targets
            ]
            print_json({"targets": rows, "unseen": [line for plan in plans.values() for line in plan.unseen]})
    raise typer.Exit(_exit(list(plans.values()), list(moves.values())) if agreed else Exit.NOT_CONFIRMED)


def _exit(plans: Sequence[RegionPlan], moves: Sequence[Move]) -> Exit:
    targets = [target for plan in plans for target in plan.targets]
    if any(move.ending is Ending.ERROR for move in moves):
        return Exit.ERROR
    if any(move.problems or move.command for move in moves) or any(target.left_behind for target in targets):
        return Exit.NO
    return Exit.UNKNOWN if any(plan.unseen for plan in plans) or any(each.doubts for each in targets) else Exit.YES


def _prefix(inventory: Inventory, inventories: Sequence[Inventory]) -> str:
    return f"{inventory.home.region}: " if len(inventories) > 1 else ""


def _described(plan: RegionPlan, prefix: str) -> Iterator[str]:
    for target in plan.targets:
        stack = target.definition.stack
        gone = "" if stack else " (it stays: its stack has been deleted, so nothing tells whether it follows)"
        lines = [
            *(_pin(pin) + (gone or _why_it_moves(pin)) for pin in target.moves),
            *(f"{_pin(pin)} (it stays: the version is fixed)" for pin in target.fixed),
            *(f"{_pin(pin)} (it stays: {_STUCK.get(pin.standing, pin.standing)})" for pin in target.stuck),
            *(f"unknown: {each}" for each in target.doubts),
        ]
        if lines or target.due:
            yield f"{prefix}{target} is on {target.revision.name}" + (f", from stack {stack.name}" if stack else "")
            yield from (f"  {line}" for line in dict.fromkeys(lines or [_CUT_SHORT]))
    yield from (f"{prefix}unknown: {line}" for line in plan.unseen)


def _pin(pin: Pin) -> str:
    return f"{pin.slot.container}/{pin.slot.variable}: {pin}"


def _why_it_moves(pin: Pin) -> str:
    guess = " (the template no longer has it, so it is taken to follow the latest version)" if pin.unwritten else ""
    return {Standing.LOST: " (its snapshot is lost)", Standing.REVOKED: " (revoked)"}.get(pin.standing, "") + guess


def _ended(move: Move, inventory: Inventory, inventories: Sequence[Inventory]) -> str:
    name = short_name(move.revision)
    words = {
        Ending.REPINNED: f"repinned, and now on {name}.",
        Ending.IN_PLACE: f"stays on {name}, whose pins are now in order.",
        Ending.HANDED_OVER: f"{name} is registered, and you must switch to it.",
        Ending.FAILED: f"switched to {name}, which failed.",
    }
    lines = [one_line(f"{_prefix(inventory, inventories)}{move.target}: {words.get(move.ending, f'{move.ending}.')}")]
    if move.command:
        lines[0] += f" {handed_over(move.command)}"
    if move.target.secrets and any(each.code == "revoked" for each in move.problems):
        lines[0] += " Without --secret, its other pins would move too."
    return "\n".join([*lines, *(indented(reason, 2) for reason in move.reasons)])


def handed_over(command: str) -> str:
    unknown = f"--application-name {UNKNOWN_GROUP[0]} " in command
    fill_in = f"Its deployment group wasn't found, so fill in {' and '.join(UNKNOWN_GROUP)}. " if unknown else ""
    hooks = "Add any lifecycle hooks to its AppSpec. " if command.startswith("aws deploy ") else ""
    return f"{fill_in}{hooks}Run:\n  {command}"


def _as_json(inventory: Inventory, target: Target, move: Move | None) -> dict[str, Any]:
    untouched = (
        "planned" if target.due else "behind" if target.left_behind else "unknown" if target.doubts else "current"
    )
    return {
        "region": inventory.home.region,
        "stack": target.definition.stack and target.definition.stack.name,
        "definition": target.definition.name,
        "kind": target.user and target.user.kind,
        "name": target.user and target.user.name,
        "from": target.revision.arn,
        "to": (move and move.revision) or None,
        "result": move.ending if move else untouched,
        "moves": list(map(pin_as_json, target.moves)),
        "fixed": list(map(pin_as_json, target.fixed)),
        "stuck": list(map(pin_as_json, target.stuck)),
        "problems": [
            {"where": each.where, "message": each.message, "code": each.code}
            for each in (move.problems if move else ())
        ],
        "command": (move and move.command) or None,
    }
