"""`--regions`."""

import re
from typing import Annotated

import typer

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.aws.session import named_session
from pinned_secrets_tools._internal.cli import invocation
from pinned_secrets_tools._internal.cli.options import connect
from pinned_secrets_tools._internal.errors import UsageError

Regions = Annotated[str | None, typer.Option("--regions", metavar="A,B", help="Several regions, in place of --region.")]


def region_names(context: typer.Context, regions: str | None, profile: str | None, region: str | None) -> list[str]:
    """Those of `--regions`, or else the one region that any command would use."""
    if regions is None:
        session = (context.obj and context.obj.session) or named_session(profile, region)
        if not (only := region or session.region_name):
            raise UsageError("no AWS region is set. Give --region or --regions, or set AWS_REGION.")
        return [only]
    names = list(dict.fromkeys(filter(None, map(str.strip, regions.split(",")))))
    if not names:
        raise UsageError("--regions takes names with commas between them, as in us-east-1,eu-west-1.")
    if wrong := [name for name in names if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", name)]:
        raise UsageError(f"'{wrong[0]}' is no region's name. Give names as in --regions eu-west-1,us-east-1.")
    if len(names) == 1:
        invocation.current().flags["--region"] = names[0]
    return names


def connect_all(
    context: typer.Context, regions: str | None, profile: str | None, region: str | None
) -> list[Inventory]:
    """For a command that gives one answer, or asks one question, for all of its regions."""
    found = [connect(context, profile, name) for name in region_names(context, regions, profile, region)]
    invocation.current().homes = [each.home for each in found]
    return found
