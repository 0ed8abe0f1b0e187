"""`history`, `verify` and `rollback`."""

import json
from typing import Annotated, Any

import typer

from pinned_secrets.aws import ecs
from pinned_secrets.revision import family_of, number_of
from pinned_secrets_tools.cli.options import Json, Profile, Region, Yes, connect
from pinned_secrets_tools.cli.output import Exit, badge, confirmed, indented, listing, print_json, say, working
from pinned_secrets_tools.operate import history as histories
from pinned_secrets_tools.operate import rollback as switching
from pinned_secrets_tools.operate import verify as verifying
from pinned_secrets_tools.operate.verify import Level, Result

_WAIT_SECONDS = 30 * 60


def history(
    context: typer.Context,
    family: Annotated[str, typer.Argument(help="The task definition family.")],
    limit: Annotated[int | None, typer.Option("--limit", min=1, help="Show only this many of the newest.")] = None,
    references: Annotated[
        int | None,
        typer.Option("--references", metavar="N", min=1, help="Print revision N's pins, to paste into a template."),
    ] = None,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """List a family's revisions: their images and pins, what changed, and who runs them."""
    inventory = connect(context, profile, region)
    if references:
        _print_references(histories.references(inventory, inventory.revision(f"{family}:{references}")), as_json)
        return
    with working("Reading revisions and services"):
        entries = histories.history(inventory, family, limit)
    if as_json:
        print_json({"family": family, "revisions": entries})
        return
    for entry in entries:
        runners = f"run by {', '.join(entry.services)}" if entry.services else ""
        say("  ".join(filter(None, (entry.revision, entry.status, entry.registered_at, runners))))
        for container, image in entry.images.items():
            say(
                "  ".join(
                    [
                        "",
                        container,
                        image,
                        *(f"{pin.variable}={pin}" for pin in entry.pins if pin.container == container),
                    ]
                )
            )
        if entry.changes:
            say(f"  changed: {'; '.join(entry.changes)}")


def verify(
    context: typer.Context,
    revision: Annotated[str, typer.Argument(help="family:number, or an ARN.")],
    fail_on_stale: Annotated[bool, typer.Option("--fail-on-stale", help="Also fail if a source has moved on.")] = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Say whether a revision can still launch."""
    inventory = connect(context, profile, region)
    with working("Checking"):
        found = inventory.revision(revision)
        results = verifying.verify(inventory, found)
    levels = {result.level for result in results}
    launches = False if Level.BROKEN in levels else None if Level.UNKNOWN in levels else True
    if as_json:
        print_json({"revision": found.arn, "can_launch": launches, "stale": Level.STALE in levels, "results": results})
    else:
        _print_results(results)
        say(found.name, {True: " can launch.", False: " can't launch.", None: " may or may not launch."}[launches])
    if launches is False or (fail_on_stale and Level.STALE in levels):
        raise typer.Exit(Exit.NO)
    raise typer.Exit(Exit.YES if launches else Exit.UNKNOWN)


def rollback(
    context: typer.Context,
    cluster: Annotated[str, typer.Option("--cluster", help="The cluster's name or ARN.")],
    service: Annotated[str, typer.Option("--service", help="The service's name or ARN.")],
    to: Annotated[
        str | None, typer.Option("--to", metavar="N", help="Default: the ACTIVE revision before the running one.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the deployment, for up to 30 minutes.")] = False,
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Switch a service to an earlier revision, with the secrets that it had."""
    inventory = connect(context, profile, region)
    with working("Checking the target"):
        found = switching.find_service(inventory.aws, cluster, service)
        running = switching.running_revision(inventory, found)
        target = switching.target(inventory, running, to)
        results = [each for each in verifying.verify(inventory, target) if each.level is not Level.OK]
        changes = histories.changes(running, target, inventory.snapshots_of([running, target]))
    command = switching.instead(found, target)
    summary = {
        "service": str(found),
        "from": running.arn,
        "to": target.arn,
        "changes": changes,
        "results": results,
        "command": command,
    }

    def finish(code: Exit, message: str, *, switched: bool = False) -> typer.Exit:
        if as_json:
            print_json({**summary, "switched": switched, "message": message})
        elif message:
            say(message)
        return typer.Exit(code)

    _print_results(results, stderr=as_json)
    if any(each.level is Level.BROKEN for each in results):
        raise finish(Exit.NO, f"{target.name} can't launch, so nothing was changed. Choose another with --to.")
    if target.arn == running.arn:
        raise finish(Exit.YES, f"{found} already runs {target.name}.")
    plan = listing(f"Switch {found} from {running.name} to {target.name}. What changes", changes)
    if command:
        raise finish(
            Exit.NO,
            f"{plan}\nIts deployment controller is {found.controller}, so nothing was changed. Run:\n  {command}",
        )
    if not confirmed(plan, "Switch?", yes=yes, as_json=as_json):
        raise finish(Exit.NOT_CONFIRMED, "")
    ecs.switch(inventory.aws, found, target.arn)
    with working("Waiting for the deployment"):
        failure = switching.wait(inventory.aws, found, target, _WAIT_SECONDS) if wait else None
    lasting = (
        "Switched. The stack now differs from the service, and its next deploy may undo this. To make it last,\n"
        "deploy the earlier template with the references from: "
        f"pinned-secrets history {family_of(target.arn)} --references {number_of(target.arn)}"
    )
    raise finish(Exit.NO if failure else Exit.YES, failure or lasting, switched=True)


def _print_results(results: list[Result], *, stderr: bool = False) -> None:
    for result in results:
        first, _, rest = result.message.partition("\n")
        say(
            badge(result.level),
            f"  {result.where}  {first}".rstrip(),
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
            print(f"# Container {(container := pin['container'])}")
        name, references = pin["variable"], pin["references"]
        if pin["state"] == "gone":
            print(f"# {name}: its snapshot is gone, and with it the record of its source.")
        elif pin["state"] == "composed" or name.startswith("log:"):
            print(f"# {name}: in its value, use {' and '.join(references)}")
        elif references[0].startswith("{{resolve:ssm:"):
            print(f"# {name}: under Secrets, use ValueFrom: {references[0].removeprefix('{{resolve:ssm:')[:-2]}")
        else:
            print(f"- {{Name: {name}, Value: {json.dumps(references[0])}}}")
