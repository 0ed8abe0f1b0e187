"""The options that commands share, written as the AWS and SAM command lines take them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws import sts
from pinned_secrets._internal.aws.clock import Clock, Pacer
from pinned_secrets._internal.aws.session import Aws, named_session
from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Location, Source, parse
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.templates.parameter_file import pairs_in, read_parameters

_OVERRIDES = "--parameter-overrides"

Profile = Annotated[str | None, typer.Option("--profile", help="The AWS profile to use.")]
Region = Annotated[str | None, typer.Option("--region", envvar="AWS_REGION", help="The AWS region.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Act without asking.")]
OneStack = Annotated[str | None, typer.Option("--stack", metavar="NAME", help="The stack's name, id or alias.")]
Stacks = Annotated[list[str] | None, typer.Option("--stack", metavar="NAME", help="Only this stack. Give it for each.")]
StackNames = Annotated[
    list[str] | None, typer.Argument(metavar="STACK", help="Stacks, or services as CLUSTER/NAME. By default, all.")
]
OneCluster = Annotated[str | None, typer.Option("--cluster", help="The cluster's name or ARN.")]
OneService = Annotated[
    str | None, typer.Option("--service", metavar="CLUSTER/NAME", help="The service, by name or ARN.")
]
TemplateOrFolder = Annotated[Path, typer.Argument(help="A CloudFormation template, or a cdk.out folder.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(_OVERRIDES, metavar="KEY=VALUE ...", help="Template parameters, or file://FILE with them."),
]


@dataclass(frozen=True)
class Surroundings:
    """What a program that embeds the commands may pass as Typer's `obj`."""

    session: Any = None
    clock: Clock | None = None


def connect(context: typer.Context, profile: str | None, region: str | None) -> Inventory:
    given = context.obj or Surroundings()
    session, clock = given.session or named_session(profile, region), given.clock or Clock()
    if not (region := region or session.region_name):
        raise UsageError("no AWS region is set. Give --region, or set AWS_REGION.")
    aws = Aws(session, region, clock, pacer=Pacer(clock))
    home = sts.home(aws)
    invocation.current().homes = [home]
    return Inventory(aws, home)


def source_argument(text: str, home: Location, name: str) -> Source:
    try:
        return parse(text, home)
    except Invalid as error:
        raise UsageError(f"{name}: {error}") from None


def parameter_values(overrides: list[str] | None) -> dict[str, str]:
    """Takes `A=1`, `ParameterKey=A,ParameterValue=1`, several of either in one quoted argument, and `file://p.json`."""
    values: dict[str, str] = {}
    for argument in overrides or ():
        if argument.startswith("file://"):
            values |= read_parameters(Path(argument.removeprefix("file://")).expanduser())
        elif pairs := pairs_in(argument):
            values |= pairs
        else:
            raise UsageError(f"{_OVERRIDES} takes KEY=VALUE pairs. One of them has no key.")
    return values


def normalised(arguments: list[str]) -> list[str]:
    """Lets --profile, --region and --json come before the command, and --parameter-overrides take many words."""
    rest = list(arguments)
    leading: list[str] = []
    while rest and rest[0].partition("=")[0] in ("--profile", "--region", "--json"):
        count = 2 if rest[0] in ("--profile", "--region") else 1
        leading, rest = leading + rest[:count], rest[count:]
    result: list[str] = []
    for word in [*rest[:1], *leading, *rest[1:]]:
        if result[-2:-1] == [_OVERRIDES] and re.match(r"\w+=|file://", word):
            result.append(_OVERRIDES)
        result.append(word)
    return result
