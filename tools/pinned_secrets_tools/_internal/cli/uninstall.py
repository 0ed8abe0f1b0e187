"""`uninstall`."""

from collections.abc import Iterator

import typer

from pinned_secrets._internal.model.names import PROVIDER_STACK
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.errors import EXPECTED, explained
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, Yes
from pinned_secrets_tools._internal.cli.output import Exit, complain, confirmed, listing, print_json, say, working
from pinned_secrets_tools._internal.cli.regions import Regions, connect_all
from pinned_secrets_tools._internal.provider.uninstall import Removal, plan_removal, remove

_EXITS = {"error": Exit.ERROR, "refused": Exit.NO, "failed": Exit.NO, "not-confirmed": Exit.NOT_CONFIRMED}
"""By a region's state. The gravest comes first."""


def uninstall(
    context: typer.Context,
    regions: Regions = None,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Remove the provider, unless a stack still needs it. It never deletes a key or a declared secret."""
    inventories = connect_all(context, regions, profile, region)
    with working("Looking for what needs the provider"):
        removals = [plan_removal(each) for each in inventories]
    due = [(inventory, each) for inventory, each in zip(inventories, removals, strict=True) if not each.empty]
    states = {each.region: "absent" if each.empty else "not-confirmed" for each in removals}

    if any(each.refused for each in removals):
        states = {each.region: "refused" if each.refused else "unchanged" for each in removals}
        reasons = [line for each in removals for line in _why_not(each)]
        say("\n".join([f"Nothing was changed in {invocation.place()}.", *reasons]), stderr=as_json)
    elif not due:
        say("\n".join([f"There is nothing to remove in {invocation.place()}.", *_staying(removals)]), stderr=as_json)
    elif confirmed("\n".join([*map(_going, removals), *_staying(removals)]), "Remove?", yes=yes, as_json=as_json):
        for inventory, removal in due:
            try:
                with working(f"Removing the provider from {removal.region}"):
                    failure = remove(inventory, removal)
                states[removal.region] = "failed" if failure else "removed"
            except EXPECTED as error:
                failure, states[removal.region] = f"{explained(error)} Run this again to go on.", "error"
            if failure:
                complain(f"{removal.region}: {failure}")
            else:
                say(f"{removal.region}: Removed.", stderr=as_json)
    if as_json:
        print_json({"regions": [{"state": states[each.region], **vars(each)} for each in removals]})
    raise typer.Exit(next((code for state, code in _EXITS.items() if state in states.values()), Exit.YES))


def _why_not(removal: Removal) -> Iterator[str]:
    if removal.needed_by:
        stacks = (f"{name}: {reason}" for name, reason in removal.needed_by.items())
        yield listing(f"These stacks in {removal.region} still need the provider", stacks)
        yield "Delete them, or take Pinned Secrets out of their templates as docs/adopting.md shows."
    if removal.refusal:
        yield f"{removal.region}: {removal.refusal}"


def _going(removal: Removal) -> str:
    found = [
        removal.stack and f"Stack {PROVIDER_STACK}, with its functions, roles and logs",
        removal.snapshots and f"Unused snapshots: {len(removal.snapshots)}",
        *(f"Layer version {arn.partition(':layer:')[2]}" for arn in removal.layer_versions),
        removal.objects and f"Our files in the bucket: {len(removal.objects)}",
        removal.bucket and f"Bucket {removal.bucket}",
    ]
    return listing(f"To remove from {removal.region}", (str(each) for each in found if each))


def _staying(removals: list[Removal]) -> Iterator[str]:
    for removal in (each for each in removals if each.stays):
        yield f"What stays in {removal.region}, with the command that deletes it:"
        yield from (f"  {each.what}:\n    {each.command}" for each in removal.stays)
