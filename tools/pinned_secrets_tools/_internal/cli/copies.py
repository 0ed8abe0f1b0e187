"""`where`, `revoke` and `prune`."""

from collections.abc import Iterator, Mapping
from typing import Annotated

import typer

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.model.names import SNAPSHOT_ROOT
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Parameter, Secret, Source
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets_tools._internal.cli.layout import progress, table
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, Yes, connect
from pinned_secrets_tools._internal.cli.output import Exit, confirmed, indented, listing, print_json, say
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate import copies, lookup, revoking
from pinned_secrets_tools._internal.operate.holders import Holders, Search, Use
from pinned_secrets_tools._internal.operate.pruning import Kept, Pruning, Reason
from pinned_secrets_tools._internal.operate.retiring import Retention

_SEARCHING = "Searching"
_SOURCE_HELP = "A parameter's name or ARN, then :version. For Secrets Manager, a name or ARN, then :::version-id."
_ONLY_THE_REPORT = "The marker is written and the copies are deleted. The search that follows only reports."
_MOST_KEPT_SHOWN = 20


def where(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME[:VERSION]", help=_SOURCE_HELP)],
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """List the snapshots and revisions that hold a secret, and what runs or starts them."""
    inventory = connect(context, profile, region)
    sources = _sources(inventory, name)
    with progress(_SEARCHING) as inventory.progress:
        search = Search(inventory, sources, inventory.all_snapshots())
        found = search.holders()
        if not search.matched and not lookup.is_known(inventory, sources):
            raise lookup.nothing_matches(inventory, sources)
    if as_json:
        print_json(found)
    else:
        lists = [listing("Snapshots", found.snapshots), listing("Revisions", found.revisions)]
        say("\n".join([*lists, _users(found), *_cautions(found)]))
    raise typer.Exit(_certainty(found))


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
    source = _one_version(inventory, _sources(inventory, name)[0])
    if undo:
        _lift(inventory, source, yes, as_json)
        return
    heading = f"{source} in {inventory.home.region}"
    if yes:
        with progress("Revoking") as inventory.progress:
            found = revoking.revoke_at_once(inventory, source, done=lambda: say(_ONLY_THE_REPORT, stderr=True))
        say(f"Marked {heading}. {_effects(found, 'Deleted')}", stderr=as_json)
    else:
        with progress(_SEARCHING) as inventory.progress:
            found = revoking.preview(inventory, source)
        plan = f"Revoke {heading}. {_effects(found, 'Snapshots to delete')}"
        if not confirmed(plan, "Revoke?", yes=False, as_json=as_json):
            _finish({**vars(found), "deleted": []}, "", agreed=False, as_json=as_json)
        with progress("Revoking") as inventory.progress:
            found = revoking.revoke_previewed(inventory, source, found)
    outcome = "Revoked." if _certainty(found) is Exit.YES else "Revoked, but copies that are too new may remain."
    message = f"{outcome} Snapshots deleted: {len(found.snapshots)}."
    _finish({**vars(found), "deleted": found.snapshots}, message, agreed=True, as_json=as_json)
    raise typer.Exit(_certainty(found))


def prune(
    context: typer.Context,
    min_age: Annotated[
        float,
        typer.Option(
            "--min-age", metavar="DAYS", min=0, help="Keep younger snapshots: a deploy in flight may need them."
        ),
    ] = 7,
    keep_revisions: Annotated[
        int | None,
        typer.Option(
            "--keep-revisions", metavar="N", min=0, help="Deregister each pinned family's unused revisions beyond N."
        ),
    ] = None,
    families: Annotated[
        list[str] | None, typer.Option("--family", metavar="NAME", help="Deregister only in this family.")
    ] = None,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Delete the snapshots that no ACTIVE revision, no service and no running task uses."""
    if families and keep_revisions is None:
        raise UsageError("--family says whose revisions to deregister. Give --keep-revisions with it.")
    retention = None if keep_revisions is None else Retention(keep_revisions, families or ())
    inventory = connect(context, profile, region)
    pruning = Pruning(inventory)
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
    if not as_json:
        if kept_revisions:
            say(listing("Old revisions that are kept", _capped([f"{name}: {why}" for name, why in kept_revisions])))
        for text in (*_kept(pruning.kept), *pruning.too_new):
            say(text)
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
    _finish(result, f"{message}Snapshots deleted: {len(deleted)}.", agreed=agreed, as_json=as_json)


def _lift(inventory: Inventory, source: Source, yes: bool, as_json: bool) -> None:
    if not lookup.is_marked(inventory, [source], patiently=True):
        if not lookup.exists(inventory.aws, source):
            with progress(_SEARCHING) as inventory.progress:
                revoking.preview(inventory, source)  # It refuses a name that matches nothing.
        message = f"{source} is not revoked in {inventory.home.region}."
        _finish({"lifted": False}, message, agreed=True, as_json=as_json)
        return
    plan = f"Lift the marker on {source}, so that a deploy can pin it again."
    agreed = confirmed(plan, "Lift?", yes=yes, as_json=as_json)
    if agreed:
        copies.unrevoke(inventory, source)
    message = "Lifted. Wait 30 seconds after a revoke before you deploy it again."
    _finish({"lifted": agreed}, message, agreed=agreed, as_json=as_json)


def _finish(result: Mapping[str, object], message: str, *, agreed: bool, as_json: bool) -> None:
    if as_json:
        print_json(result)
    elif agreed:
        say(message)
    if not agreed:
        raise typer.Exit(Exit.NOT_CONFIRMED)


def _sources(inventory: Inventory, text: str) -> list[Source]:
    try:
        sources = lookup.meanings(text, inventory.home)
    except Invalid as error:
        raise UsageError(f"NAME: {error}") from None
    source = sources[0]
    selector = source.selector if isinstance(source, Parameter) else source.stage
    if selector and not source.version:
        raise UsageError("a label or a stage can move, so snapshots don't record it. Give a version.")
    return sources


def _one_version(inventory: Inventory, source: Source) -> Source:
    """A marker is found by the exact ARN and version."""
    if not source.version:
        raise UsageError(
            "revoke takes one version, as in NAME:3, or NAME:::version-id for Secrets Manager. "
            "`pinned-secrets where NAME` lists those in use."
        )
    found = Inspector(inventory.aws).secret(source) if isinstance(source, Secret) else None
    return Secret(source.home, found.arn, version=source.version) if found else source


def _certainty(found: Holders) -> Exit:
    """A snapshot that is too new to read may be a copy."""
    unread = any(message.startswith(SNAPSHOT_ROOT) for message in found.too_new)
    return Exit.UNKNOWN if unread else Exit.YES


def _effects(found: Holders, snapshots_title: str) -> str:
    lines = [
        "No deploy or rollback will take it again.",
        listing(snapshots_title, found.snapshots),
        listing("Revisions that can't launch afterwards", found.revisions),
        listing("Services that will fail to start tasks", found.services),
        "Running tasks keep the value until they stop. The source itself is not changed.",
        _users(found),
        *_cautions(found),
    ]
    return "\n".join(lines)


def _users(found: Holders) -> str:
    def row(use: Use) -> list[str]:
        version = (use.version or "floating") + (" (snapshot gone)" if use.snapshot_gone else "")
        return [f"{use.kind} {use.name}", use.stack or "-", use.revision, use.source, version, ", ".join(use.variables)]

    if not found.users:
        return "Users: none found"
    header = ["USER", "STACK", "REVISION", "SOURCE", "VERSION", "VARIABLES"]
    return "Users:\n" + indented(table(header, map(row, found.users)), 2)


def _cautions(found: Holders) -> Iterator[str]:
    if found.running:
        yield listing("Revisions with running tasks", found.running)
    if found.recreated:
        yield "The parameter was recreated, so one version number here stands for several values."
    if found.unreadable:
        yield listing("Not searched, since their description can't be read", found.unreadable)
    yield from found.too_new
    if found.incomplete:
        yield listing("This report is incomplete", found.incomplete)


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
