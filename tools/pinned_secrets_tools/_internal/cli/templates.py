"""`expand` and `check`."""

import difflib
import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pinned_secrets._internal.aws import ecr, ssm
from pinned_secrets._internal.macro import Lookup, Request, plan
from pinned_secrets._internal.model.references import Location
from pinned_secrets_tools._internal.check.report import Note, worst
from pinned_secrets_tools._internal.check.several import check_all
from pinned_secrets_tools._internal.cli.options import (
    Json,
    Overrides,
    Profile,
    Region,
    TemplateOrFolder,
    connect,
    parameter_values,
)
from pinned_secrets_tools._internal.cli.output import Exit, badge, complain, lead_with, print_json, say, working
from pinned_secrets_tools._internal.cli.reports import OUTLOOK, findings_as_data, origin_of, print_tree, title_of
from pinned_secrets_tools._internal.templates import extensions, finding, preview, template_file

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
    images = None
    provider, home = (
        preview.OFFLINE_PROVIDER,
        Location.in_region(region or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1", ""),
    )
    if not offline:
        account = connect(context, profile, region)
        provider, home = preview.required_provider(account.aws, ", or give --offline"), account.home
        lookup = partial(ssm.current_versions, account.aws)
        images = partial(ecr.known_digests, account.aws)
    before = preview.as_the_macro_gets_it(file, home.region, values, account=home.account)
    with working("Expanding"):
        expansion = plan(Request(before, home, values, preview.PLACEHOLDER), provider, lookup, images=images)

    if problems := [*dict.fromkeys(expansion.problems), *preview.snippets(before)]:
        notes = [Note(each.where, file.line(each.path), each.message, each.code) for each in problems]
        if as_json:
            print_json({"errors": notes})
        for note in notes:
            complain(f"{template}:{note.line}: {note.where}: {note.message}")
        raise typer.Exit(Exit.NO)
    changed = expansion.template != before
    if misspelt := extensions.misspelt(before):
        say(badge("warning"), f": {template}: {misspelt}", stderr=True)
    elif not changed or not preview.declares_macro(before):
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
    template: TemplateOrFolder,
    overrides: Overrides = None,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
    more: Annotated[list[Path] | None, typer.Argument(metavar="MORE", help="More of them.")] = None,
) -> None:
    """Show what a deploy would pin, and whether the execution role can read it."""
    templates, values = finding.find([template, *(more or ())]), parameter_values(overrides)
    account = connect(context, profile, region)
    with working("Reading policies"):
        checked = check_all(templates, values, account, lambda other: connect(context, profile, other))
    verdict = worst([each.report.verdict for each in checked])
    if as_json:
        verdicts = [{**origin_of(each), "verdict": each.report.verdict} for each in checked]
        print_json({"verdict": verdict, **findings_as_data(checked), "templates": verdicts})
    else:
        lead_with(OUTLOOK[verdict])
    for each in () if as_json else checked:
        if len(checked) > 1:
            say(f"{title_of(each)}: ", badge(each.report.verdict))
        print_tree(each.report, each.file.path)
    raise typer.Exit(Exit.of(verdict))
