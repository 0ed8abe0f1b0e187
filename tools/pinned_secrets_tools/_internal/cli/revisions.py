"""`history`, `verify` and `rollback`."""

import math
import re
from contextlib import suppress
from typing import Annotated, Any

import typer
import yaml

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import too_new
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.commands import command_line
from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets._internal.model.revisions import Revision, family_of, short_name
from pinned_secrets._internal.repin import handover
from pinned_secrets._internal.repin.switching import WAIT_SECONDS
from pinned_secrets_tools._internal.cli.layout import one_line, progress
from pinned_secrets_tools._internal.cli.options import (
    Json,
    OneCluster,
    OneService,
    OneStack,
    Profile,
    Region,
    Yes,
    connect,
)
from pinned_secrets_tools._internal.cli.output import (
    Exit,
    badge,
    confirmed,
    indented,
    lead_with,
    listing,
    print_json,
    say,
    working,
)
from pinned_secrets_tools._internal.cli.repin import handed_over
from pinned_secrets_tools._internal.operate import history as histories
from pinned_secrets_tools._internal.operate import picking
from pinned_secrets_tools._internal.operate import references as pasting
from pinned_secrets_tools._internal.operate import rollback as switching
from pinned_secrets_tools._internal.operate import verify as verifying
from pinned_secrets_tools._internal.operate.picking import Pick
from pinned_secrets_tools._internal.operate.verify import Remark

_YAML_WORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def history(
    context: typer.Context,
    family: Annotated[str | None, typer.Argument(help="A task definition family, a stack or a service.")] = None,
    limit: Annotated[int | None, typer.Option("--limit", min=1, help="Show only this many of the newest.")] = None,
    references: Annotated[
        int | None,
        typer.Option("--references", metavar="N", min=1, help="Print revision N's pins, to paste into a template."),
    ] = None,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
    stack: OneStack = None,
    service: OneService = None,
    cluster: OneCluster = None,
) -> None:
    """List a family's revisions: their images and pins, what changed, and who runs them."""
    inventory = connect(context, profile, region)
    with working("Looking it up"):
        family = picking.family(inventory, Pick(family, stack, cluster, service))
    if references:
        revision = picking.revision_named(inventory, f"{family}:{references}")
        if message := too_new(revision):
            say(badge("warning"), f": {message}", stderr=True)
        _print_references(pasting.references(inventory, revision), as_json)
        return
    with progress("Reading revisions and services") as inventory.progress:
        entries = histories.history(inventory, family, limit)
    if as_json:
        print_json({"family": family, "revisions": entries})
        return
    for entry in entries:
        _print_entry(entry)


def verify(
    context: typer.Context,
    revision: Annotated[str | None, typer.Argument(help="family:number or an ARN. By default, what runs.")] = None,
    fail_on_stale: Annotated[bool, typer.Option("--fail-on-stale", help="Also fail if a source has moved on.")] = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
    stack: OneStack = None,
    service: OneService = None,
    cluster: OneCluster = None,
) -> None:
    """Say whether a revision can still launch."""
    inventory = connect(context, profile, region)
    with working("Checking"):
        found = picking.revision(inventory, Pick(revision, stack, cluster, service))
        results = verifying.verify(inventory, found)
    verified = verifying.Verification(results)
    launches, stale = verified.can_launch, verified.stale
    if as_json:
        print_json({"revision": found.arn, "can_launch": launches, "stale": bool(stale), "results": results})
    else:
        answer = {True: "can launch", False: "can't launch", None: "may or may not launch"}[launches]
        say(f"{found.name} {answer}.", " It holds a revoked version." if verified.revoked and launches else "")
        _print_results(results)
        if verified.revoked:
            _print_way_out(inventory, found)
    if launches is False or verified.revoked or (fail_on_stale and stale):
        raise typer.Exit(Exit.NO)
    raise typer.Exit(Exit.UNKNOWN if launches is None or (fail_on_stale and stale is None) else Exit.YES)


def rollback(
    context: typer.Context,
    cluster: OneCluster = None,
    service: OneService = None,
    to: Annotated[
        str | None, typer.Option("--to", metavar="N", help="Default: what the service last ran successfully.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the deployment, for up to 30 minutes.")] = False,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
    force: Annotated[
        bool, typer.Option("--force", help="Switch although a check fails, unless a version was revoked.")
    ] = False,
    stack: OneStack = None,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A stack, CLUSTER/SERVICE, or the revision to go to.")
    ] = None,
    current_secrets: Annotated[
        bool, typer.Option("--current-secrets", help="Run the earlier code with today's secrets.")
    ] = False,
) -> None:
    """Switch a service to an earlier revision, with the secrets that it had or with today's."""
    inventory = connect(context, profile, region)
    with working("Checking the target"):
        pick, to = picking.with_target(inventory, Pick(name, stack, cluster, service), to)
        planned = switching.plan_rollback(
            inventory, picking.one_service(inventory, pick), to, current_secrets=current_secrets
        )
    found, running, target = planned.service, planned.running, planned.target
    command = None if planned.repin else handover.for_service(inventory.aws, found, target.arn)
    summary: dict[str, Any] = {
        "service": str(found),
        "from": running.arn,
        "to": target.arn,
        "changes": planned.changes,
        "results": planned.remarks,
        "command": command,
        "notes": planned.notes,
    }

    def finish(code: Exit, message: str, *, switched: bool = False) -> typer.Exit:
        if as_json:
            print_json({**summary, "switched": switched, "message": message})
        elif message:
            say(message)
        return typer.Exit(code)

    if refusal := planned.refusal(force=force):
        lead_with(f"{found} can't go to {target.name}.", unless=as_json)
    elif target.arn != running.arn or planned.repin:
        lead_with(f"{found} would go to {'a copy of ' if planned.repin else ''}{target.name}.", unless=as_json)
    for note in planned.notes:
        say(one_line(note), stderr=as_json)
    _print_results(planned.remarks, stderr=as_json)
    if refusal:
        raise finish(Exit.NO, refusal)
    if target.arn == running.arn and not planned.repin:
        raise finish(Exit.YES, f"{found} already runs {target.name}.")
    plan = listing(
        f"Switch {found} from {running.name} to {'a copy of ' if planned.repin else ''}{target.name}. What changes",
        planned.changes,
    )
    if command:
        raise finish(
            Exit.NO,
            f"{plan}\nIts deployment controller is {found.controller}, so nothing was changed. {handed_over(command)}",
        )
    if not confirmed(plan, "Switch?", yes=yes, as_json=as_json):
        raise finish(Exit.NOT_CONFIRMED, "")
    try:
        with working("Moving its pins"):
            arn, warnings = switching.destination(inventory.aws, planned)
    except Refusal as refused:
        raise finish(Exit.NO, f"{refused}\nThe service was not switched.") from None
    for warning in warnings:
        say(badge("warning"), f": {warning}", stderr=True)
    target, summary["to"] = inventory.revision(arn), arn
    if command := handover.for_service(inventory.aws, found, arn):
        summary["command"] = command
        raise finish(Exit.NO, f"{target.name} is registered, and you must switch to it. {handed_over(command)}")
    ecs.switch(inventory.aws, found, arn)
    with working("Waiting for the deployment"):
        failure = switching.wait(inventory.aws, found, target, WAIT_SECONDS) if wait else None
    done = "Switched, and the deployment has finished." if wait else "Switched. The deployment has begun."
    lasting = f"{done} {switching.outlook(inventory, target)}"
    raise finish(Exit.NO if failure else Exit.YES, failure or lasting, switched=True)


def _print_way_out(inventory: Inventory, revoked: Revision) -> None:
    """For each service of its family, the command that runs its code with today's secrets."""
    commands = []
    with suppress(AwsError):  # It is only advice.
        for service in (each for each in inventory.services if family_of(each.running or "") == family_of(revoked.arn)):
            back = ["--to", revoked.name, "--current-secrets"] * (short_name(service.running or "") != revoked.name)
            commands.append(command_line("rollback" if back else "repin", "--service", service, *back))
    if commands:
        say(listing("To run its code with today's secrets", commands))


def _print_entry(entry: histories.Entry) -> None:
    runners = f"run by {', '.join(entry.services)}" if entry.services else ""
    lines = ["  ".join(filter(None, (entry.revision, entry.status, entry.registered_at, runners)))]
    if entry.cannot_launch:
        lines.append(f"  can't launch: {'; '.join(entry.cannot_launch)}")
    if entry.revoked:
        lines.append(f"  revoked: {', '.join(entry.revoked)}")
    for container, image in entry.shown_images.items():
        pins = [f"{pin.variable}={pin}" for pin in entry.pins if pin.container == container]
        lines.append("  " + "  ".join([container, image, *pins]))
    if entry.changes:
        lines.append(f"  changed: {'; '.join(entry.changes)}")
    lines += [f"  {message}" for message in entry.too_new]
    say("\n".join(map(one_line, lines)))


def _print_results(results: list[Remark], *, stderr: bool = False) -> None:
    for result in results:
        first, _, rest = result.message.partition("\n")
        say(
            badge(result.level),
            f"  {one_line(result.where)}  {first}".rstrip(),
            "\n" + indented(rest, 4) if rest else "",
            stderr=stderr,
        )


def _print_references(pins: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json({"pins": pins})
        return
    container = None
    for pin in pins:
        if pin["container"] != container:
            container = pin["container"]
            say(one_line(f"# Container {container}"), whole=True)
        for warning in pin["warnings"]:
            say(one_line(f"# Warning: {pin['variable']}: {warning}"), whole=True)
        if pin["references"]:
            say(
                one_line(_to_paste(pin["variable"], pin["references"], composed=pin["state"] == "composed")), whole=True
            )
    if count := sum(bool(pin["warnings"]) for pin in pins):
        say(badge("warning"), f": {count} of these may not deploy the same value. See the comments.", stderr=True)


def _to_paste(name: str, references: list[str], *, composed: bool) -> str:
    if composed or name.startswith("log:"):
        return f"# {name}: in its value, use {' and '.join(references)}"
    if references[0].startswith("{{resolve:ssm:"):
        value_from = references[0].removeprefix("{{resolve:ssm:").removesuffix("}}")
        return f"# {name}: under Secrets, use ValueFrom: {value_from}"
    return f"- {{Name: {_scalar(name)}, Value: {_scalar(references[0])}}}"


def _scalar(text: str) -> str:
    """Quoted, unless every version of YAML reads it as that string."""
    if re.fullmatch(r"[A-Za-z]\w*", text, re.ASCII) and text.lower() not in _YAML_WORDS:
        return text
    return yaml.safe_dump(text, default_style='"', width=math.inf).strip()
