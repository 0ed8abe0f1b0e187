"""`prune`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from pinned_secrets._internal.model.commands import suggested
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.layout import progress
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, Stacks, Yes, connect
from pinned_secrets_tools._internal.cli.output import Exit, confirmed, listing, print_json, say
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.naming import scope
from pinned_secrets_tools._internal.operate.pruning import Kept, Pruning, Reason
from pinned_secrets_tools._internal.operate.retiring import Retention

_SEARCHING = "Searching"
_MOST_KEPT_SHOWN = 20


def prune(
    context: typer.Context,
    min_age: Annotated[
        float,
        typer.Option(
            "--min-age", metavar="DAYS", min=0, help="Keep younger snapshots: a deploy in flight may need them."
        ),
    ] = 7,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
    keep_revisions: Annotated[
        int | None,
        typer.Option(
            "--keep-revisions", metavar="N", min=0, help="Deregister each pinned family's unused revisions beyond N."
        ),
    ] = None,
    families: Annotated[
        list[str] | None, typer.Option("--family", metavar="NAME", help="Deregister only in this family.")
    ] = None,
    stacks: Stacks = None,
) -> None:
    """Delete the snapshots that no ACTIVE revision, no service and no running task uses."""
    if families and keep_revisions is None:
        raise UsageError("--family says whose revisions to deregister. Give --keep-revisions with it.")
    retention = None if keep_revisions is None else Retention(keep_revisions, families or ())
    inventory = connect(context, profile, region)
    pruning = Pruning(inventory, {each.uuid for each in scope(inventory, stacks).stacks} if stacks else None)
    with progress(_SEARCHING) as inventory.progress:
        revisions = pruning.surplus(retention) if retention else []
        names = pruning.unused(min_age, revisions)
    plan = [listing("Revisions to deregister", revisions)] if retention else []
    plan.append(listing("Unused snapshots to delete", names))
    agreed = not (names or revisions) or confirmed("\n".join(plan), "Delete?", yes=yes, as_json=as_json)
    with progress("Deleting") as inventory.progress:
        deregistered = pruning.deregister(revisions, retention) if retention and revisions and agreed else []
        deleted = pruning.delete(names, deregistered) if names and agreed else []
    kept_revisions = pruning.kept_revisions.items()
    result = {
        "unused": names,
        "deleted": deleted,
        "kept": pruning.kept,
        "too_new": pruning.too_new,
        "revisions": revisions,
        "deregistered": deregistered,
        "kept_revisions": [{"revision": name, "reason": why} for name, why in kept_revisions],
    }
    message = f"Revisions deregistered: {len(deregistered)}. " if retention else ""
    nothing = "" if names or revisions else f"There is nothing to delete in {invocation.place()}. "
    if as_json:
        print_json(result)
    else:
        if agreed:
            say(f"{nothing}{message}Snapshots deleted: {len(deleted)}.")
        if kept_revisions:
            say(listing("Old revisions that are kept", _capped([f"{name}: {why}" for name, why in kept_revisions])))
        for text in (*_kept(pruning.kept), *pruning.too_new):
            say(text)
    if overtaken := pruning.overtaken(deleted, deregistered):
        names_of = ", ".join(overtaken)
        say(f"A snapshot of {names_of} was deleted just as it was deployed. Run {suggested('repin')}.", stderr=True)
        raise typer.Exit(Exit.NO)
    raise typer.Exit(Exit.YES if agreed else Exit.NOT_CONFIRMED)


def _kept(kept: list[Kept]) -> Iterator[str]:
    for reason in Reason:
        if group := [each for each in kept if each.reason is reason]:
            lines = [f"{each.snapshot}  {_first(each.held_by, 3)}".rstrip() for each in group]
            yield listing(f"Kept {len(group)}, {reason}", _capped(lines))


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_KEPT_SHOWN
    return [*lines[:_MOST_KEPT_SHOWN], f"and {more} more, which --json lists"] if more > 0 else lines


def _first(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
