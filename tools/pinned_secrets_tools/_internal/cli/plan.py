"""`plan`."""

from enum import StrEnum
from typing import Annotated

import typer

from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.options import (
    Json,
    Overrides,
    Profile,
    Region,
    TemplateOrFolder,
    connect,
    parameter_values,
)
from pinned_secrets_tools._internal.cli.output import Exit, lead_with, print_json, say, working
from pinned_secrets_tools._internal.cli.plan_formats import as_data, as_markdown, as_text
from pinned_secrets_tools._internal.cli.reports import OUTLOOK, print_findings
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.naming import nearest_stack
from pinned_secrets_tools._internal.plan.deploy_plan import plan_deploy
from pinned_secrets_tools._internal.templates import finding


class _Format(StrEnum):
    """What `--format` takes."""

    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


def plan(
    context: typer.Context,
    template: TemplateOrFolder,
    stack: Annotated[str, typer.Option("--stack", help="The stack that it would be deployed to.")],
    overrides: Overrides = None,
    output: Annotated[_Format, typer.Option("--format", help="Markdown suits a pull request comment.")] = _Format.TEXT,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Show what a deploy would change, against what the stack's services run. It creates nothing."""
    found, values = finding.of_stack(template, stack), parameter_values(overrides)
    account = connect(context, profile, region or found.region)
    if found.account not in (None, account.home.account):
        raise UsageError(f"{stack} is for account {found.account}. Give --profile for that account.")
    with working("Planning"):
        planned = plan_deploy(account, found.file, found.stack_name or stack, values)
    if as_json or output is _Format.JSON:
        print_json(as_data(planned))
    elif output is _Format.MARKDOWN:
        say(as_markdown(planned), whole=True)
    else:
        lead_with(OUTLOOK[planned.verdict])
        if not planned.exists:
            hint = nearest_stack(account, planned.stack)
            say(f"There is no stack {planned.stack}, so the deploy would create it in {invocation.place()}.{hint}")
        if text := as_text(planned):
            say(text)
        for each in planned.checked:
            print_findings(each)
    raise typer.Exit(Exit.of(planned.verdict))
