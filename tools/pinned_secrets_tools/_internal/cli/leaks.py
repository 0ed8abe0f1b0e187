"""`where` and `revoke`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.model.commands import suggested
from pinned_secrets._internal.model.references import Source
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli import leak_report as report
from pinned_secrets_tools._internal.cli.errors import EXPECTED, explained
from pinned_secrets_tools._internal.cli.layout import progress
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, Stacks, Yes
from pinned_secrets_tools._internal.cli.output import Exit, complain, confirmed, print_json, say, working
from pinned_secrets_tools._internal.cli.regions import Regions, connect_all
from pinned_secrets_tools._internal.operate import copies, leaks, lookup, revoking
from pinned_secrets_tools._internal.operate.holders import Holders
from pinned_secrets_tools._internal.operate.lookup import NoMatch
from pinned_secrets_tools._internal.operate.naming import scopes

_SOURCE_HELP = (
    "A parameter's or a secret's name or ARN, then :version. The first 8 characters of a version's id will do."
)
_ONLY_THE_REPORT = "The marker is written and the copies are deleted. The search that follows only reports."
_WHOLE_REGION = "A revocation holds for every stack of the region, so revoke takes no --stack."


def where(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME[:VERSION]", help=_SOURCE_HELP)],
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
    regions: Regions = None,
    stacks: Stacks = None,
) -> None:
    """List the snapshots and revisions that hold a secret, what runs or starts them, and whether it is revoked."""
    inventories = connect_all(context, regions, profile, region)
    own = {each: leaks.meanings(each, name) for each in inventories}
    everywhere = list(dict.fromkeys(source for sources in own.values() for source in sources))
    narrowed = dict(zip(inventories, scopes(inventories, stacks), strict=True)) if stacks else {}
    found = {}
    for inventory in inventories:
        with progress(f"Searching {inventory.home.region}") as inventory.progress:
            found[inventory] = leaks.look(inventory, own[inventory], everywhere, narrowed.get(inventory))
    if not any(each.known for each in found.values()):
        raise lookup.nothing_matches(inventories[0], own[inventories[0]], invocation.place())
    results, among = [], f", within {', '.join(stacks)}," if stacks else ""
    for inventory, each in found.items():
        revoked = [report.written(one.version, inventory.home) for one in each.revoked if one.version]
        results.append((inventory.home.region, {**vars(each.holders), "revoked": revoked}))
        if not as_json:
            say(report.sighting_text(name + among, inventory.home, each))
    if as_json:
        print_json(_by_region(results) if regions else results[0][1])
    raise typer.Exit(max(_certainty(each.holders) for each in found.values()))


def revoke(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="NAME:VERSION", help=_SOURCE_HELP)] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Lift the marker. Deleted copies don't come back.")] = False,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
    regions: Regions = None,
    listing: Annotated[bool, typer.Option("--list", help="List the revocations, and change nothing.")] = False,
    stack: Annotated[str | None, typer.Option("--stack", hidden=True)] = None,
) -> None:
    """Delete every copy of a version in the region, and keep deploys from pinning it again."""
    if stack:
        raise UsageError(
            _WHOLE_REGION + (f" To see its users: {suggested('where', name, '--stack', stack)}." if name else "")
        )
    if listing == bool(name) or (listing and undo):
        raise UsageError("give either one version, as in NAME:3, or --list.")
    inventories = connect_all(context, regions, profile, region)
    if not name:
        _list(inventories, as_json)
        return
    run = _Run(inventories, name, yes, as_json)
    if undo:
        run.lift()
    elif yes:
        run.revoke_at_once()
    else:
        run.revoke_after_asking()
    if run.unmatched and not run.results and not run.failed:
        first = inventories[0]
        raise lookup.nothing_matches(first, [run.versions[first]], invocation.place())
    for inventory in run.unmatched:
        say(f"Nothing in {report.place_of(inventory.home)} matches {name}.", stderr=as_json)
    if as_json:
        print_json({**_by_region(run.results), "errors": run.failed} if regions else run.results[0][1])
    raise typer.Exit(Exit.ERROR if run.failed else run.exit)


class _Run:
    """One `revoke`. A region that fails, or has no such secret, doesn't keep it from the others."""

    def __init__(self, inventories: Sequence[Inventory], name: str, yes: bool, as_json: bool) -> None:
        self._yes, self._as_json, self._several = yes, as_json, len(inventories) > 1
        self.results: list[tuple[str, Mapping[str, object]]] = []
        self.unmatched: list[Inventory] = []
        self.failed: dict[str, str] = {}
        self.exit = Exit.YES
        self.versions: dict[Inventory, Source] = {}
        for inventory in inventories:
            with self._in(inventory):
                self.versions[inventory] = leaks.meanings(inventory, name)[0]
        if not all(each.version for each in self.versions.values()):
            raise UsageError(f"revoke takes one version, as in NAME:3. {suggested('where', name)} lists those in use.")

    def revoke_at_once(self) -> None:
        for inventory, source in self._targets():
            with self._in(inventory):
                found = revoking.revoke_at_once(inventory, source, done=lambda: say(_ONLY_THE_REPORT, stderr=True))
                say(self._effects("Marked", inventory, source, found, "Deleted"), stderr=self._as_json)
                self._revoked(inventory, found)

    def revoke_after_asking(self) -> None:
        previews = {}
        for inventory, source in self._targets():
            with self._in(inventory):
                previews[inventory, source] = revoking.preview(inventory, source)
        plans = [self._effects("Revoke", *target, found, "Snapshots to delete") for target, found in previews.items()]
        agreed = self._agrees(plans, "Revoke?")
        for (inventory, source), found in previews.items():
            if agreed:
                with self._in(inventory):
                    self._revoked(inventory, revoking.revoke_previewed(inventory, source, found))
            else:
                self._done(inventory, {**vars(found), "deleted": []})

    def lift(self) -> None:
        marked = []
        for inventory, own in self.versions.items():
            with self._in(inventory):
                found = leaks.marked(inventory, own, list(self.versions.values()))
                marked += [(inventory, source) for source in found]
                if not found:
                    self._done(
                        inventory, {"lifted": False}, f"{own} is not revoked in {report.place_of(inventory.home)}."
                    )
        plans = [
            f"Lift the marker on {source} in {each.home.region}, so that a deploy can pin it again."
            for each, source in marked
        ]
        agreed = self._agrees(plans, "Lift?")
        for inventory, source in marked:
            with self._in(inventory):
                if agreed:
                    copies.unrevoke(inventory, source)
                name = source.name if source.home == inventory.home else source.arn
                repin = suggested("repin", "--secret", name, region=inventory.home.region if self._several else "")
                message = f"Lifted. To write the deleted copies again, run {repin}."
                self._done(inventory, {"lifted": agreed}, message if agreed else "")

    def _targets(self) -> Iterator[tuple[Inventory, Source]]:
        """Each region's own version first."""
        yield from self.versions.items()
        for inventory, own in self.versions.items():
            found = []
            with self._in(inventory):
                found = leaks.copied_from_elsewhere(inventory, list(set(self.versions.values()) - {own}))
            if found and inventory in self.unmatched:
                self.unmatched.remove(inventory)
            yield from ((inventory, each) for each in found)

    @contextmanager
    def _in(self, inventory: Inventory) -> Iterator[None]:
        try:
            with progress(f"Working in {inventory.home.region}") as inventory.progress:
                yield
        except EXPECTED as error:
            if not self._several:
                raise
            if isinstance(error, NoMatch):
                self.unmatched.append(inventory)
            else:
                self.failed[inventory.home.region] = explained(error)
                complain(f"{inventory.home.region}: {explained(error)}")

    def _agrees(self, plans: list[str], question: str) -> bool:
        agreed = not plans or confirmed("\n".join(plans), question, yes=self._yes, as_json=self._as_json)
        self.exit = self.exit if agreed else Exit.NOT_CONFIRMED
        return agreed

    def _effects(self, verb: str, inventory: Inventory, source: Source, found: Holders, title: str) -> str:
        effects = report.effects(inventory, source, found, title, inventory.home.region if self._several else "")
        return f"{verb} {source} in {report.place_of(inventory.home)}. {effects}"

    def _revoked(self, inventory: Inventory, found: Holders) -> None:
        self.exit = max(self.exit, _certainty(found))
        outcome = "Revoked." if _certainty(found) is Exit.YES else "Revoked, but copies that are too new may remain."
        message = f"{outcome} Snapshots deleted: {len(found.snapshots)}."
        self._done(inventory, {**vars(found), "deleted": found.snapshots}, message)

    def _done(self, inventory: Inventory, result: Mapping[str, object], message: str = "") -> None:
        self.results.append((inventory.home.region, result))
        if message and not self._as_json:
            say(f"{inventory.home.region}: " if self._several else "", message)


def _by_region(results: Sequence[tuple[str, Mapping[str, object]]]) -> dict[str, Any]:
    return {"regions": [{"region": region, **result} for region, result in results]}


def _list(inventories: Sequence[Inventory], as_json: bool) -> None:
    with working("Listing revocations"):
        found = [(each.home, one) for each in inventories for one in lookup.all_revocations(each)]
    if as_json:
        rows = [
            {
                "region": home.region,
                "version": each.version and report.written(each.version, home),
                "at": report.moment(each),
                "marker": each.marker,
            }
            for home, each in found
        ]
        print_json({"revocations": rows})
    else:
        say(report.revocations_table(found) if found else f"Nothing is revoked in {invocation.place()}.")


def _certainty(found: Holders) -> Exit:
    """A snapshot that is too new to read may be a copy."""
    return Exit.UNKNOWN if found.possible_copies else Exit.YES
