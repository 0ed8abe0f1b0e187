"""`where`, `revoke` and `prune`."""

from typing import Annotated

import typer

from pinned_secrets.inspector import Inspector
from pinned_secrets.reference import Parameter, Secret, Source
from pinned_secrets.stored.revocations import marker_name
from pinned_secrets_tools.cli.options import Json, Profile, Region, Yes, connect, source_argument
from pinned_secrets_tools.cli.output import Exit, confirmed, listing, print_json, say, working
from pinned_secrets_tools.errors import UsageError
from pinned_secrets_tools.operate import copies
from pinned_secrets_tools.operate.inventory import Inventory

_SEARCHING = "Searching snapshots, revisions, services and tasks"
_SOURCE_HELP = "A parameter's name or ARN, then :version. For Secrets Manager, the ARN, then :::version-id."


def where(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME[:VERSION]", help=_SOURCE_HELP)],
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """List the snapshots, revisions and services that hold a secret."""
    inventory = connect(context, profile, region)
    source = _source(inventory, name)
    with working(_SEARCHING):
        found = copies.where(inventory, source)
    if as_json:
        print_json(found)
    else:
        say(
            "\n".join(
                [
                    listing("Snapshots", found.snapshots),
                    listing("Revisions", found.revisions),
                    listing("Services", found.services),
                    *_cautions(found),
                ]
            )
        )


def revoke(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME:VERSION", help=_SOURCE_HELP)],
    undo: Annotated[bool, typer.Option("--undo", help="Lift the marker. Deleted copies don't come back.")] = False,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Delete every copy of a version in the region, and keep deploys from pinning it again."""
    inventory = connect(context, profile, region)
    source = _complete(inventory, _source(inventory, name))
    if undo:
        _lift(inventory, source, yes, as_json)
        return
    with working(_SEARCHING):
        found = copies.where(inventory, source, only_copies=True)
    plan = [
        f"Revoke {source} in {inventory.home.region}. No deploy or rollback will take it again.",
        listing("Snapshots to delete", found.snapshots),
        listing("Revisions that can't launch afterwards", found.revisions),
        listing("Services that will fail to start tasks", found.services),
        "Running tasks keep the value until they stop. The source itself is not changed.",
        *_cautions(found),
    ]
    agreed = confirmed("\n".join(plan), "Revoke?", yes=yes, as_json=as_json)
    with working("Deleting"):
        deleted = copies.revoke(inventory, source) if agreed else []
    _finish({**vars(found), "deleted": deleted}, f"Revoked. Snapshots deleted: {len(deleted)}.", agreed, as_json)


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
) -> None:
    """Delete the snapshots that no ACTIVE revision, no service and no running task uses."""
    inventory = connect(context, profile, region)
    with working(_SEARCHING):
        names = copies.unused(inventory, min_age)
    agreed = not names or confirmed(listing("Unused snapshots to delete", names), "Delete?", yes=yes, as_json=as_json)
    with working("Deleting"):
        deleted = copies.prune(inventory, names) if names and agreed else []
    _finish({"unused": names, "deleted": deleted}, f"Snapshots deleted: {len(deleted)}.", agreed, as_json)


def _lift(inventory: Inventory, source: Source, yes: bool, as_json: bool) -> None:
    if marker_name(source) not in inventory.markers:
        _finish({"lifted": False}, f"{source} is not revoked in {inventory.home.region}.", True, as_json)
        return
    agreed = confirmed(
        f"Lift the marker on {source}, so that a deploy can pin it again.", "Lift?", yes=yes, as_json=as_json
    )
    if agreed:
        copies.unrevoke(inventory, source)
    _finish({"lifted": agreed}, "Lifted. Wait 30 seconds after a revoke before you deploy it again.", agreed, as_json)


def _finish(result: dict[str, object], message: str, agreed: bool, as_json: bool) -> None:
    if as_json:
        print_json(result)
    elif agreed:
        say(message)
    if not agreed:
        raise typer.Exit(Exit.NOT_CONFIRMED)


def _source(inventory: Inventory, text: str) -> Source:
    source = source_argument(text, inventory.home, "NAME")
    if not source.version and (source.selector if isinstance(source, Parameter) else source.stage):
        raise UsageError("a label or a stage can move, so snapshots don't record it. Give a version.")
    return source


def _complete(inventory: Inventory, source: Source) -> Source:
    """A marker is found by the exact ARN and version."""
    if not source.version:
        raise UsageError(f"revoke takes one version, as in {source.name}:3. `pinned-secrets where` lists those in use.")
    found = Inspector(inventory.aws).secret(source) if isinstance(source, Secret) else None
    return Secret(source.home, found.arn, version=source.version) if found else source


def _cautions(found: copies.Holders) -> list[str]:
    recreated = "The parameter was recreated, so one version number here stands for several values."
    return [
        *([listing("Revisions with running tasks", found.running)] if found.running else []),
        *([recreated] if found.recreated else []),
        *([listing("Not searched, since their description was changed", found.unreadable)] if found.unreadable else []),
    ]
