"""`status`."""

from typing import Annotated, Any

import typer

from pinned_secrets._internal.account.drift import Relation
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.model.images import shown_images
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Source
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.layout import one_line, progress, table
from pinned_secrets_tools._internal.cli.options import Json, OneService, Profile, Region, StackNames, Stacks
from pinned_secrets_tools._internal.cli.output import Exit, lead_with, print_json, say
from pinned_secrets_tools._internal.cli.regions import Regions, connect_all
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate import lookup
from pinned_secrets_tools._internal.operate.naming import scopes
from pinned_secrets_tools._internal.operate.picking import Pick, one_service
from pinned_secrets_tools._internal.operate.status import Row, region_status

OneSecret = Annotated[
    str | None, typer.Option("--secret", metavar="NAME", help="Only the users of this parameter or secret.")
]

_NOTES = {
    Standing.BEHIND: "behind",
    Standing.FIXED: "fixed in the template",
    Standing.LABEL: "unknown: follows a label",
    Standing.ROLLED_BACK: "its rotation was rolled back",
    Standing.FLOATING: "not pinned",
    Standing.REVOKED: "revoked",
    Standing.GONE: "source gone",
    Standing.DROPPED: "version dropped",
    Standing.LOST: "snapshot gone",
    Standing.UNKNOWN: "unknown",
}
_RELATIONS = {Relation.REPINNED: "repinned", Relation.ROLLBACK: "older", Relation.CLONE: "a clone"}


def status(
    context: typer.Context,
    stacks: Stacks = None,
    secret: OneSecret = None,
    regions: Regions = None,
    fail_on_stale: Annotated[
        bool, typer.Option("--fail-on-stale", help="Exit 1 if a pin is behind, revoked or gone.")
    ] = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
    names: StackNames = None,
    service: OneService = None,
) -> None:
    """List each service, schedule and rule on a pinned revision, with the pins that aren't current."""
    rows: list[Row] = []
    incomplete: list[str] = []
    inventories, names = connect_all(context, regions, profile, region), [*(names or ()), *(stacks or ())]
    if service:
        if len(names) > 1 or len(inventories) > 1:
            raise UsageError("--service goes with one stack and region. Name several services as CLUSTER/NAME.")
        names = [str(one_service(inventories[0], Pick(stack=next(iter(names), None), service=service)))]
    with progress("Looking at services, stacks and secrets") as step:
        for inventory, scope in zip(inventories, scopes(inventories, names), strict=True):
            step(f"Looking at {inventory.home.region}")
            wanted = secret_meanings(secret, inventory)
            found = region_status(inventory, scope, wanted, whole_region=not names)
            rows += found.rows
            incomplete += found.incomplete
    if not rows:
        refuse_unknown(secret, inventories)
    rows.sort(key=lambda row: row.region)
    stale = any(row.stale for row in rows)
    notes = [*dict.fromkeys(note for row in rows for note in row.notes()), *incomplete]
    if as_json:
        print_json({"rows": [_as_json(row) for row in rows], "stale": stale, "notes": notes})
    else:
        among = f" of {', '.join(names)}" if names else ""
        nothing = f"Nothing{among} pins {secret or 'a secret'} in {invocation.place()}."
        if rows:
            lead_with(_tally(rows, len(incomplete)))
        say(_as_table(rows, with_region=len(inventories) > 1) if rows else nothing)
        for note in notes:
            say("\n", one_line(note))
    if fail_on_stale and (stale or incomplete or any(row.uncertain for row in rows)):
        raise typer.Exit(Exit.NO if stale else Exit.UNKNOWN)


def secret_meanings(text: str | None, inventory: Inventory) -> list[Source]:
    try:
        return [] if text is None else lookup.resolved(inventory, text)
    except Invalid as error:
        raise UsageError(f"--secret: {error}") from None


def refuse_unknown(text: str | None, inventories: list[Inventory]) -> None:
    """For a secret that nothing pins. A misspelt name must not read as an all-clear."""
    if text is not None and not any(lookup.is_known(each, secret_meanings(text, each)) for each in inventories):
        raise lookup.nothing_matches(inventories[0], secret_meanings(text, inventories[0]))


def pin_as_json(pin: Pin) -> dict[str, Any]:
    return {
        "container": pin.slot.container,
        "variable": pin.slot.variable,
        "source": pin.name,
        "pinned": pin.pinned or None,
        "current": pin.current or None,
        "state": Standing.UNKNOWN if pin.standing.uncertain else pin.standing,
        "follows": pin.follows,
        "rolled_back": str(pin.rolled_back.last) if pin.rolled_back else None,
    }


def _as_json(row: Row) -> dict[str, Any]:
    own, drift = row.definition and row.definition.own, row.drift
    return {
        "region": row.region,
        "stack": row.stack,
        "definition": row.definition and row.definition.name,
        "kind": row.user and row.user.kind,
        "name": row.user and row.user.name,
        "revision": row.revision.name,
        "stack_revision": own and own.name,
        "relation": drift and drift.relation,
        "repinned": bool(drift and drift.repinned),
        "stack_behind": bool(row.stack_behind),
        "images": shown_images(row.revision),
        "missing_images": list(map(str, row.missing_images)),
        "pins": [pin_as_json(pin) for pin in row.pins],
        "stale": row.stale,
        "auto_repin": row.automatic and {"state": row.automatic.state, "why": row.automatic.why},
    }


def _tally(rows: list[Row], unseen: int) -> str:
    unknown = unseen + sum(row.uncertain and not row.stale for row in rows)
    tally = f"Stale in {invocation.place()}: {sum(row.stale for row in rows)} of {len(rows)}."
    return f"{tally} Unknown: {unknown}." if unknown else tally


def _as_table(rows: list[Row], *, with_region: bool) -> str:
    lines = [["REGION", "STACK", "RUN BY", "REVISION", "IMAGES", "PINS"]]
    for row in rows:
        images = ", ".join(image.rpartition("/")[2] for image in shown_images(row.revision).values())
        user = str(row.user or f"nothing ({row.definition and row.definition.name})")
        stack = row.stack or ("(deleted)" if row.definition else "-")
        lines.append([row.region, stack, user, _revision(row), images, _summary(row)])
    header, *body = (line if with_region else line[1:] for line in lines)
    return table(header, body)


def _summary(row: Row) -> str:
    found = [*dict.fromkeys(f"{pin} ({_NOTES[pin.standing]})" for pin in row.pins if pin.standing in _NOTES)]
    if row.missing_images:
        found.append("image gone")
    summary = "; ".join(found) or ("unknown" if row.uncertain else "current" if row.pins else "none")
    if row.automatic and row.automatic.why:
        summary += f"; AutoRepin: {row.automatic.state}"
    return summary + (" (its stack is behind)" if row.stack_behind else "")


def _revision(row: Row) -> str:
    drift, own = row.drift, row.definition and row.definition.own
    if drift is None or drift.relation is Relation.OWN:
        return row.revision.name
    kind = _RELATIONS[drift.relation] + (
        ", repinned" if drift.repinned and drift.relation is not Relation.REPINNED else ""
    )
    return f"{row.revision.name} ({kind}; " + (f"the stack has {own.name})" if own else "differs from the stack's)")
