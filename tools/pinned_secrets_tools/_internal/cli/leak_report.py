"""What `where` and `revoke` say of a secret's holders."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.usage import UserKind
from pinned_secrets._internal.model.commands import command_line
from pinned_secrets._internal.model.references import Location, Parameter, Source
from pinned_secrets._internal.stored.revocations import Revocation
from pinned_secrets_tools._internal.cli.layout import table
from pinned_secrets_tools._internal.cli.output import indented, listing
from pinned_secrets_tools._internal.operate import lookup
from pinned_secrets_tools._internal.operate.holders import Holders, Use
from pinned_secrets_tools._internal.operate.leaks import Sighting

_STILL_LAUNCH = "Revisions that can still launch with it, since Secrets Manager keeps the version"


def place_of(home: Location) -> str:
    return f"account {home.account}, {home.region}"


def sighting_text(name: str, home: Location, sighting: Sighting) -> str:
    found = sighting.holders
    counts = f"Users: {len(found.users)}. Revisions: {len(found.revisions)}. Snapshots: {len(found.snapshots)}."
    lines = [
        f"{name} in {place_of(home)}. {counts}",
        *(f"{each.version} was revoked at {moment(each)}." for each in sighting.revoked),
        _users(found),
        listing("Revisions", found.revisions),
        listing("Snapshots", found.snapshots),
        *_cautions(found, revoked=bool(sighting.revoked)),
    ]
    return "\n".join(lines)


def effects(inventory: Inventory, source: Source, found: Holders, snapshots_title: str, region: str) -> str:
    """`region` goes into the suggested commands."""
    lines = [
        "No deploy or rollback will take it again. The source itself is not changed.",
        listing("Services that will fail to start tasks", found.services),
        listing("Revisions that can't launch afterwards", found.revisions),
        *([listing(_STILL_LAUNCH, found.native)] if found.native else ()),
        _users(found),
        "Running tasks keep the value until they stop.",
        listing(snapshots_title, found.snapshots),
        *_cautions(found, revoked=True),
        *_advice(inventory, source, found.users, region),
    ]
    return "\n".join(lines)


def revocations_table(found: Sequence[tuple[Location, Revocation]]) -> str:
    """An earlier release's marker names its version only in its value."""
    rows = [[written(each.version, home) if each.version else "?", moment(each), home.region] for home, each in found]
    reads = [
        command_line("ssm", "get-parameter", "--name", each.marker, program="aws", region=home.region)
        for home, each in found
        if each.version is None
    ]
    unnamed = [listing("To read which version a ? stands for", reads)] if reads else []
    return "\n".join([table(["REVOKED", "AT", "REGION"], rows), *unnamed])


def written(version: Source, home: Location) -> str:
    """As `where` and `revoke` take it."""
    if isinstance(version, Parameter) or version.home != home:
        return version.value_from(home)
    return f"{version.name}:{version.version}" if version.version else version.name


def moment(revocation: Revocation) -> str:
    return datetime.fromtimestamp(revocation.at // 1000, UTC).isoformat()


def _users(found: Holders) -> str:
    def row(use: Use) -> list[str]:
        version = (use.version or "floating") + (" (snapshot gone)" if use.snapshot_gone else "")
        return [f"{use.kind} {use.name}", use.stack or "-", use.revision, use.source, version, ", ".join(use.variables)]

    if not found.users:
        return "Users: none found"
    header = ["USER", "STACK", "REVISION", "SOURCE", "VERSION", "VARIABLES"]
    return "Users:\n" + indented(table(header, map(row, found.users)), 2)


def _cautions(found: Holders, *, revoked: bool) -> Iterator[str]:
    if any(use.version is None for use in found.users):
        yield "A floating user's task holds the version that was current when it started, which may be this one."
    if found.running:
        yield listing("Revisions with running tasks", found.running)
    if found.untraced and revoked:
        yield listing("May have held it, in a composed value whose snapshot is gone", found.untraced)
    if found.recreated:
        yield "The parameter was recreated, so one version number here stands for several values."
    if found.unreadable:
        yield listing("Not searched, since their description can't be read", found.unreadable)
    yield from found.too_new
    if found.incomplete:
        yield listing("This report is incomplete", found.incomplete)


def _advice(inventory: Inventory, source: Source, users: Sequence[Use], region: str) -> Iterator[str]:
    name = written(lookup.any_version(source), inventory.home)
    commands = [command_line("repin", "--secret", name, region=region)] if any(use.version for use in users) else []
    for floating in dict.fromkeys(use.name for use in users if use.kind == UserKind.SERVICE and not use.version):
        cluster, _, service = floating.partition("/")
        words = ["--cluster", cluster, "--service", service, "--force-new-deployment"]
        commands.append(command_line("ecs", "update-service", *words, program="aws", region=region))
    if lookup.is_latest(inventory.aws, source):
        yield f"It is still the current version of {name}. Write a new one first."
    if commands:
        yield listing("To move the users off it", commands)
