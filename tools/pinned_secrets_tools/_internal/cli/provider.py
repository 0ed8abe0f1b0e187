"""`install`, `package` and `doctor`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.errors import EXPECTED, explained
from pinned_secrets_tools._internal.cli.options import Json, Overrides, Profile, Region, Yes, connect, parameter_values
from pinned_secrets_tools._internal.cli.output import (
    Exit,
    badge,
    complain,
    confirmed,
    indented,
    lead_with,
    print_json,
    say,
    working,
)
from pinned_secrets_tools._internal.cli.regions import Regions, region_names
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.provider import archives, source, templates
from pinned_secrets_tools._internal.provider.doctor import examine
from pinned_secrets_tools._internal.provider.doctor.diagnosis import Status
from pinned_secrets_tools._internal.provider.install import Installation, Installer, State
from pinned_secrets_tools._internal.templates import template_file

_BUILDING = "Downloading the layer's dependencies"
_TEMPLATE = "template.json"
_EXITS = {
    State.ERROR: Exit.ERROR,
    State.REFUSED: Exit.NO,
    State.FAILED: Exit.NO,
    Status.BROKEN: Exit.NO,
    Status.UNKNOWN: Exit.UNKNOWN,
    State.NOT_CONFIRMED: Exit.NOT_CONFIRMED,
}
"""The gravest comes first."""


def install(
    context: typer.Context,
    regions: Regions = None,
    overrides: Overrides = None,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Install or upgrade the provider stack. It shows the change set first, and keeps the stack's parameters."""
    template, values = source.template(), parameter_values(overrides)
    _check_overrides(values, template["Parameters"])
    names = region_names(context, regions, profile, region)

    def agrees(plan: str) -> bool:
        if agreed := confirmed(plan, "Go ahead?", yes=yes, as_json=as_json):
            say("Waiting for AWS. This can take a few minutes.", stderr=True)
        return agreed

    with working(_BUILDING):
        installer = Installer(template, archives.build(template), values, agrees)
    results = {}
    for name in names:
        try:
            account = connect(context, profile, name)
            result = installer.install(account.aws, account.home)
        except EXPECTED as error:
            result = Installation(State.ERROR, explained(error))
        results[name] = result
        if _EXITS.get(result.state) in (Exit.ERROR, Exit.NO):
            complain(f"{name}: {result.message}")
        elif not as_json:
            say(f"{name}: {result.message}")
    if as_json:
        reports = [{"region": name, **vars(result)} for name, result in results.items()]
        print_json({"version": installer.version, "regions": reports})
    _exit(result.state for result in results.values())


def package(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write. It is made if it is missing.")],
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Write the provider's archives and a template with no transform, for StackSets or a pipeline. It calls no AWS."""
    template = source.template()
    with working(_BUILDING):
        built = archives.build(template)
    text = template_file.dump(templates.for_any_bucket(template, built), as_json=True)
    files = {folder / archive.name: archive.zipped for archive in built} | {folder / _TEMPLATE: text.encode()}
    try:
        if (folder / _TEMPLATE).exists() and b"ArtifactBucketPerRegion" not in (folder / _TEMPLATE).read_bytes():
            raise UsageError(f"{folder / _TEMPLATE} is not the provider's, and would be lost. Give another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, data in files.items():
            path.write_bytes(data)
    except OSError as error:
        raise UsageError(
            f"{error.filename or folder}: {error.strerror}. Give a folder that you can write to."
        ) from None
    if as_json:
        *zipped, written = map(str, files)
        print_json({"version": source.version_of(template), "template": written, "archives": zipped})
    else:
        say("\n".join(map(str, files)), whole=True)
        say("Upload the archives to a bucket in the stack's region, and give it as ArtifactBucket.", stderr=True)


def doctor(
    context: typer.Context,
    regions: Regions = None,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Check the provider's stack, functions and key, the parameter quota, left-over snapshots and stale trust."""
    template, reports = source.template(), []
    for name in region_names(context, regions, profile, region):
        report: dict[str, Any] = {"region": name, "checks": [], "error": None}
        reports.append(report)
        try:
            with working(f"Checking {name}"):
                for check, diagnosis in examine(connect(context, profile, name), template):
                    report["checks"].append({"check": check, **vars(diagnosis)})
        except EXPECTED as error:
            report["error"] = explained(error)
            complain(f"{name}: {report['error']}")
        if report["checks"] and not as_json:
            _show(name, report["checks"])
    if as_json:
        print_json({"version": source.version_of(template), "regions": reports})
    errors = [State.ERROR for report in reports if report["error"]]
    _exit([*errors, *(check["status"] for report in reports for check in report["checks"])])


def _show(region: str, checks: list[dict[str, Any]]) -> None:
    faults = dict.fromkeys(each["check"] for each in checks if each["status"] is not Status.OK)
    lead_with(f"To look at: {', '.join(faults)}." if faults else "The provider is sound.")
    say(f"{region}, in account {invocation.current().homes[0].account}")
    for each in checks:
        say("  ", badge(each["status"]), " " * (8 - len(each["status"])), f"{each['check']:<10} {each['message']}")
        if each["fix"]:
            say(indented(each["fix"], 21))


def _check_overrides(values: Mapping[str, str], declared: Mapping[str, Any]) -> None:
    if unknown := sorted(values.keys() - declared.keys()):
        raise UsageError(f"the provider has no parameter {', '.join(unknown)}. It has {', '.join(declared)}.")


def _exit(found: Iterable[State | Status]) -> None:
    present = set(found)
    raise typer.Exit(next((code for each, code in _EXITS.items() if each in present), Exit.YES))
