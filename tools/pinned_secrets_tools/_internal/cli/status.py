"""`status`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from pinned_secrets._internal.account.drift import Relation
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import Pin, Standing
from pinned_secrets._internal.account.survey import Definition, survey
from pinned_secrets._internal.account.usage import User
from pinned_secrets._internal.model.images import shown_images
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Source
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.layout import progress, table
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, StackNames, Stacks
from pinned_secrets_tools._internal.cli.output import Exit, print_json, say
from pinned_secrets_tools._internal.cli.regions import Regions, connect_all
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate import lookup
from pinned_secrets_tools._internal.operate.naming import scopes

OneSecret = Annotated[
    str | None, typer.Option("--secret", metavar="NAME", help="Only the users of this parameter or secret.")
]

_NOTES = {
    Standing.BEHIND: "behind",
    Standing.FIXED: "fixed in the template",
    Standing.LABEL: "follows a label",
    Standing.REVOKED: "revoked",
    Standing.GONE: "source gone",
    Standing.DROPPED: "version dropped",
    Standing.LOST: "snapshot gone",
    Standing.UNKNOWN: "unknown",
}


@dataclass(frozen=True)
class _Row:
    """One user of a definition, or a definition that has none."""

    region: str
    definition: Definition
    user: User | None
    revision: Revision
    pins: list[Pin]

    @property
    def stale(self) -> bool:
        return any(pin.stale for pin in self.pins)

    @property
    def stack(self) -> str | None:
        return self.definition.stack.name if self.definition.stack else None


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
) -> None:
    """List each service, schedule and rule on a pinned revision, with the pins that aren't current."""
    rows: list[_Row] = []
    inventories, names = connect_all(context, regions, profile, region), [*(names or ()), *(stacks or ())]
    with progress("Looking at services, stacks and secrets") as step:
        for inventory, scope in zip(inventories, scopes(inventories, names), strict=True):
            step(f"Looking at {inventory.home.region}")
            wanted = secret_meanings(secret, inventory)
            for definition in survey(inventory, scope.stacks, orphans=not names):
                found = _rows(inventory.home.region, definition, wanted)
                rows += [row for row in found if scope.includes(definition.stack, row.user)]
    if not rows:
        refuse_unknown(secret, inventories)
    rows.sort(key=lambda row: (row.region, row.stack or "", row.definition.name, str(row.user)))
    if as_json:
        print_json({"rows": [_as_json(row) for row in rows], "stale": any(row.stale for row in rows)})
    else:
        nothing = f"Nothing {'there ' if names else ''}pins {secret or 'a secret'} in {invocation.place()}."
        say(_as_table(rows, with_region=len(inventories) > 1) if rows else nothing)
    if fail_on_stale and any(row.stale for row in rows):
        raise typer.Exit(Exit.NO)
    if fail_on_stale and any(pin.standing is Standing.UNKNOWN for row in rows for pin in row.pins):
        raise typer.Exit(Exit.UNKNOWN)


def secret_meanings(text: str | None, inventory: Inventory) -> list[Source]:
    try:
        return [] if text is None else lookup.meanings(text, inventory.home)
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
        "state": pin.standing,
        "follows": pin.follows,
    }


def _rows(region: str, definition: Definition, wanted: list[Source]) -> Iterator[_Row]:
    users: list[tuple[User | None, Revision | None]] = [*definition.users.items()]
    for user, revision in users or [(None, definition.own)]:
        pins = [pin for pin in definition.pins[revision.name] if pin.is_of(wanted)] if revision else []
        if revision and (pins or not wanted):
            yield _Row(region, definition, user, revision, pins)


def _as_json(row: _Row) -> dict[str, Any]:
    own = row.definition.own
    return {
        "region": row.region,
        "stack": row.stack,
        "definition": row.definition.name,
        "kind": row.user and row.user.kind,
        "name": row.user and row.user.name,
        "revision": row.revision.name,
        "stack_revision": own and own.name,
        "relation": row.stack and row.definition.drift_of(row.revision).relation,
        "images": shown_images(row.revision),
        "pins": [pin_as_json(pin) for pin in row.pins],
        "stale": row.stale,
    }


def _as_table(rows: list[_Row], *, with_region: bool) -> str:
    lines = [["REGION", "STACK", "RUN BY", "REVISION", "IMAGES", "PINS"]]
    for row in rows:
        images = ", ".join(image.rpartition("/")[2] for image in shown_images(row.revision).values())
        pins = dict.fromkeys(f"{pin} ({_NOTES[pin.standing]})" for pin in row.pins if pin.standing in _NOTES)
        user = str(row.user or f"nothing ({row.definition.name})")
        summary = "; ".join(pins) or ("current" if row.pins else "none")
        lines.append([row.region, row.stack or "(deleted)", user, _revision(row), images, summary])
    header, *body = (line if with_region else line[1:] for line in lines)
    return table(header, body)


def _revision(row: _Row) -> str:
    relation, own = row.definition.drift_of(row.revision).relation, row.definition.own
    if relation is Relation.OWN or row.stack is None:
        return row.revision.name
    kind = "a clone" if relation is Relation.CLONE else "older"
    return f"{row.revision.name} ({kind}; " + (f"the stack has {own.name})" if own else "differs from the stack's)")
