"""`explain` and `onboard`."""

from typing import Annotated

import typer

from pinned_secrets._internal.access import Role, judge
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws import iam
from pinned_secrets._internal.model import messages
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.preflight.role_rules import usable_role
from pinned_secrets_tools._internal.cli.options import Json, Profile, Region, connect, source_argument
from pinned_secrets_tools._internal.cli.output import Exit, badge, print_json, say, working
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.lookup import nearest_secret
from pinned_secrets_tools._internal.provider import onboard as onboarding
from pinned_secrets_tools._internal.provider.settings import required_settings

_ROLE_HELP = "The execution role's name or ARN."


def explain(
    context: typer.Context,
    role: Annotated[str, typer.Option("--role", help=_ROLE_HELP)],
    secret: Annotated[
        str, typer.Option("--secret", metavar="VALUE_FROM", help="A parameter's name or ARN, or a secret's ARN.")
    ],
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Say whether a role can read a secret, and if not, why."""
    account = connect(context, profile, region)
    source, inspector = source_argument(secret, account.home, "--secret"), Inspector(account.aws)
    with working("Reading policies"):
        found = _role(account, inspector, role)
        target = inspector.target(source, found)
    if target is None:
        hint = "" if secret.startswith("arn:") else " For Secrets Manager, give the secret's ARN."
        raise UsageError(messages.missing(source) + (nearest_secret(account.aws, [source]) or hint))
    finding = judge(found, target, account.home, inspector.now)
    if as_json:
        print_json(finding)
    else:
        say(badge(finding.verdict), f": {finding}")
    raise typer.Exit(Exit.of(finding.verdict))


def onboard(
    context: typer.Context,
    role: Annotated[str, typer.Argument(help=_ROLE_HELP)],
    form: Annotated[
        onboarding.Format, typer.Option("--format", help="The tool that manages the role.")
    ] = onboarding.Format.CLI,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Print the trust statement, tag and grant that an existing role still lacks. It changes nothing."""
    account = connect(context, profile, region)
    provider, inspector = required_settings(account.aws).config, Inspector(account.aws)
    found = _role(account, inspector, role)
    if found.trust.document is None:
        iam.role(account.aws, found.name)  # For AWS's own reason.
        raise UsageError(f"role {found.name} couldn't be read. Try again.")
    _warn_if_out_of_bounds(account, inspector, found, provider)
    lacks = onboarding.lacking(found, provider.role, account.home, inspector.now)
    if as_json:
        print_json({"role": found.arn, **vars(lacks)})
    else:
        say(onboarding.render(found, lacks, form, account.home), whole=True)


def _warn_if_out_of_bounds(account: Inventory, inspector: Inspector, role: Role, bounds: Config) -> None:
    """No change to the role fixes that."""
    try:
        usable_role(role.arn, account.home, inspector, bounds)
    except Invalid as error:
        say(badge("warning"), f": {error}", stderr=True)


def _role(account: Inventory, inspector: Inspector, name: str) -> Role:
    arn = account.home.role_arn(name)
    if not arn.startswith(account.home.role_arn("")):
        raise UsageError(f"{name} is not a role of account {account.home.account}. Use that account's --profile.")
    if found := inspector.role(arn):
        return found
    raise UsageError(messages.missing_role(name))
