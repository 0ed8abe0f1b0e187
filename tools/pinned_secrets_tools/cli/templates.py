"""`expand` and `check`."""

import difflib
import os
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from pinned_secrets.access import Verdict
from pinned_secrets.aws import ssm
from pinned_secrets.macro import Lookup, Request, plan
from pinned_secrets.reference import Location
from pinned_secrets_tools import check as checking
from pinned_secrets_tools import preview, template_file
from pinned_secrets_tools.cli.options import Json, Overrides, Profile, Region, connect, parameter_values
from pinned_secrets_tools.cli.output import Exit, badge, complain, indented, print_json, say, working

Template = Annotated[Path, typer.Argument(help="A CloudFormation template, in YAML or JSON.")]


def expand(
    context: typer.Context,
    template: Template,
    offline: Annotated[bool, typer.Option("--offline", help="Use placeholders instead of AWS.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Show only what the macro changes.")] = False,
    overrides: Overrides = None,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Print the template as the macro would return it."""
    file, values = template_file.read(template), parameter_values(overrides)
    lookup: Lookup = preview.offline_lookup
    provider, home = (
        preview.OFFLINE_PROVIDER,
        Location.in_region(region or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1", ""),
    )
    if not offline:
        account = connect(context, profile, region)
        provider, home = preview.required_provider(account.aws, ", or give --offline"), account.home
        lookup = partial(ssm.current_versions, account.aws)
    before = preview.as_the_macro_gets_it(file, home.region, values)
    with working("Expanding"):
        expansion = plan(Request(before, home, values, preview.PLACEHOLDER), provider, lookup)

    if problems := [*dict.fromkeys(expansion.problems), *preview.snippets(before)]:
        notes = [checking.Note(each.where, file.line(each.path), each.message) for each in problems]
        if as_json:
            print_json({"errors": notes})
        for note in notes:
            complain(f"{template}:{note.line}: {note.where}: {note.message}")
        raise typer.Exit(Exit.NO)
    changed = expansion.template != before
    if not changed or not preview.declares_macro(before):
        say(
            badge("warning"),
            f": {template}: {preview.NO_TRANSFORM if changed else preview.NOTHING_TO_PIN}",
            stderr=True,
        )
    if offline and changed:
        say(
            f"Offline, for {home.region}: {preview.PLACEHOLDER} marks what only AWS can tell. Don't deploy this.",
            stderr=True,
        )
    dump = partial(template_file.dump, as_json=as_json or file.is_json)
    text = dump(expansion.template)
    if diff:
        text = "".join(
            difflib.unified_diff(dump(before).splitlines(True), text.splitlines(True), str(template), "expanded")
        )
    print(text, end="")


def check(
    context: typer.Context,
    template: Template,
    overrides: Overrides = None,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Show what a deploy would pin, and whether the execution role can read it."""
    file, values = template_file.read(template), parameter_values(overrides)
    account = connect(context, profile, region)
    with working("Reading policies"):
        report = checking.check(account.aws, account.home, file, values)
    if as_json:
        print_json({"verdict": report.verdict, **vars(report)})
    else:
        _print_tree(report, template)
    raise typer.Exit(Exit.of(report.verdict))


def _print_tree(report: checking.Report, path: Path) -> None:
    for definition, in_definition in groupby(report.variables, lambda each: each.definition):
        say(definition)
        for container, variables in groupby(in_definition, lambda each: each.container):
            say(f"  {container}")
            for each in variables:
                version = (
                    f"version {each.version}" if each.version else "pinned at deploy" if each.pinned else "floating"
                )
                say(
                    f"    {each.name}  ", badge(each.verdict), f"  {each.source or '?'} ({version})  {path}:{each.line}"
                )
                if each.verdict is not Verdict.ALLOW:
                    say(indented(f"{each.reason} {each.fix or ''}".rstrip(), 6))
    for level, notes in (("error", report.errors), ("warning", report.warnings)):
        for note in notes:
            say(badge(level), f": {path}:{note.line}: {note.where}: {note.message}")
