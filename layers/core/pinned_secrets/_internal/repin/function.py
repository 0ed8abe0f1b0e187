"""The repin function. It registers copies of revisions, and updates no service."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pinned_secrets._internal.account.difference import role_names
from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory, Stored
from pinned_secrets._internal.account.ownership import owner_of
from pinned_secrets._internal.account.stacks import DeployedStack, find_stack
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.log import logger, report_bug
from pinned_secrets._internal.aws.session import Aws, default_session
from pinned_secrets._internal.model.problems import Invalid, Problem, Refusal
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.model.revisions import Revision, family_of
from pinned_secrets._internal.preflight import Plan
from pinned_secrets._internal.preflight.config import Config
from pinned_secrets._internal.preflight.inspector import Inspector
from pinned_secrets._internal.repin.copying import Copier, Copy, as_it_is
from pinned_secrets._internal.repin.family import Family, Overtaken
from pinned_secrets._internal.repin.job import RepinJob
from pinned_secrets._internal.repin.protocol import FUNCTION, LABELS, RepinReply, RepinRequest
from pinned_secrets._internal.resources.task_definition.apply import refuse_if_revoked, store_snapshots
from pinned_secrets._internal.resources.task_definition.role_session import RoleSession
from pinned_secrets._internal.stored.snapshots import Owner

_UNDO_SECONDS = 60
_MOST_ATTEMPTS = 3


def handle(event: Any, context: Any, *, session: Any = None, clock: Clock | None = None) -> dict[str, Any]:
    """Never raises: Lambda would log the exception, whose text may hold a secret."""
    clock = clock or Clock()
    seconds = context.get_remaining_time_in_millis() / 1000
    try:
        request = RepinRequest.read(event)
        aws = Aws(session or default_session(), request.owner.home.region, clock, deadline=clock.now() + seconds - 1)
        reply = _serve(request, aws.within(max(seconds / 2, seconds - _UNDO_SECONDS)), aws)
    except Refusal as refusal:
        reply = RepinReply(problems={"": refusal.problems})
    except Exception as error:
        reply = RepinReply(problems={"": [_problem(error)]})
    logger().info("Answering", reply=reply.as_json())
    return reply.as_json()


def _serve(request: RepinRequest, aws: Aws, for_undoing: Aws) -> RepinReply:
    stack = _stack(aws, request.owner, idle=request.action != LABELS)
    job = RepinJob(aws, Config.from_environment(os.environ), request.owner, stack, Inspector(aws))
    inventory = Inventory(aws, request.owner.home)
    revisions = [inventory.revision(arn) for arn in request.revisions]
    if foreign := [each.name for each in revisions if not _belongs(job, each)]:
        raise Invalid(f"{', '.join(foreign)} was not made from {job.name} of stack {stack.name}.", code="bad-event")
    if request.action == LABELS:
        stored = _snapshots(job, inventory, revisions)
        found = (Copier(job, each, stored, ()).labels() for each in revisions)
        return RepinReply(labels={name: version for labels in found for name, version in labels.items()})

    for _ in range(_MOST_ATTEMPTS):
        family = Family(inventory, family_of(revisions[0].arn))
        try:
            return _repin(job, inventory, family, revisions, request)
        except Exception as error:
            if not family.undo(for_undoing):
                raise _left_unfinished(revisions[0], error) from None
            if not isinstance(error, Overtaken):
                raise
        inventory = Inventory(aws, request.owner.home)
    raise Invalid("something else keeps registering revisions in its family. Run this again.", code="overtaken")


def _repin(
    job: RepinJob, inventory: Inventory, family: Family, revisions: list[Revision], request: RepinRequest
) -> RepinReply:
    """All that can be refused comes before the first registration, so that the copies follow each other closely."""
    latest = family.latest
    stored = _snapshots(job, inventory, [*revisions, *filter(None, [latest])])
    plans: list[Plan] = []
    proved: set[tuple[RoleSession, Parameter]] = set()
    copies: dict[str, Copy] = {}
    problems: dict[str, list[Problem]] = {}

    def prepare(revision: Revision) -> None:
        try:
            if not any(slot.snapshot or (slot.source and slot.source.version) for slot in revision.slots):
                copies[revision.arn] = as_it_is(job, revision)  # Its role need never have heard of the provider.
                return
            copier = Copier(job, revision, stored, request.secrets)
            plans.append(plan := copier.plan())
            new = {
                path: each for path, each in plan.snapshots.items() if (copier.session, each.parameter) not in proved
            }
            store_snapshots(job, replace(plan, pins=new), copier.session)
            proved.update((copier.session, each.parameter) for each in new.values())
            copies[revision.arn] = Copy(revision, plan.request)
        except Refusal as refusal:
            problems[revision.arn] = refusal.problems

    try:
        for revision in revisions:
            prepare(revision)
        if not copies:
            return RepinReply(problems=problems)
        if latest and latest.arn not in request.revisions and _belongs(job, latest):
            prepare(latest)
        on_top = (copies.get(latest.arn) or as_it_is(job, latest)) if latest else None
        arns = family.register(job.owner.path, [each for each in copies.values() if each is not on_top], on_top)
    finally:
        _refuse_if_revoked(job, plans)
    if _stack(job.aws, job.owner, idle=True).details.updated != job.stack.details.updated:
        raise Invalid(f"stack {job.stack.name} was deployed meanwhile. Run this again.", code="stack-state")
    family.seal()
    return RepinReply({arn: arns[arn] for arn in copies}, problems)


def _snapshots(job: RepinJob, inventory: Inventory, revisions: list[Revision]) -> dict[str, Stored]:
    """Those that exist, by name. The same search finds their likely sources: the account gets three a second."""
    slots, template = [slot for each in revisions for slot in each.slots], job.stack.processed()
    named = (each.source for slot in slots for each in template.selections(job.owner.logical_id, slot))
    job.inspector.describe_parameters(filter(None, [*(slot.source for slot in slots), *named]))
    found = (job.inspector.parameters.get(slot.snapshot.arn) for slot in slots if slot.snapshot)
    return {each.name: inventory.stored(each) for each in found if each}


def _refuse_if_revoked(job: RepinJob, plans: list[Plan]) -> None:
    """One look for all of them, as after a deploy's writes, whether or not those succeeded."""
    bindings = {(number, *path): each for number, plan in enumerate(plans) for path, each in plan.bindings.items()}
    pins = {(number, *path): each for number, plan in enumerate(plans) for path, each in plan.pins.items()}
    refuse_if_revoked(job, Plan({}, bindings, pins, (), ()))


def _stack(aws: Aws, owner: Owner, *, idle: bool) -> DeployedStack:
    stack = find_stack(aws, owner.stack_id)
    if stack is None:
        raise Invalid(f"stack {owner.stack_name} doesn't exist, so nothing tells which pins follow.", code="stack-gone")
    if idle and stack.busy:
        message = f"stack {stack.name} is {stack.details.status}. Run this again when CloudFormation has finished."
        raise Invalid(message, code="stack-state")
    return stack


def _belongs(job: RepinJob, revision: Revision) -> bool:
    """A clone with neither tags nor snapshots is known by its family or its roles."""
    if owner := owner_of(revision):
        return owner == job.owner.path
    own = job.own
    return own is not None and (
        family_of(own.arn) == family_of(revision.arn) or role_names(own) == role_names(revision)
    )


def _left_unfinished(revision: Revision, error: Exception) -> Refusal:
    family = family_of(revision.arn)
    message = "its copies couldn't be deregistered, so its latest revision may have older code. Run this again now."
    causes = error.problems if isinstance(error, Refusal) else [] if isinstance(error, Overtaken) else [_problem(error)]
    return Refusal([*causes, Problem(f"family {family}", message, code="unfinished")])


def _problem(error: Exception) -> Problem:
    codes: Mapping[type, str] = {AwsError: "aws-error", OutOfTime: "aws-error", UsageError: "bad-event"}
    if isinstance(error, Invalid):
        return error.at(FUNCTION)
    for kind, code in codes.items():
        if isinstance(error, kind):
            return Problem(FUNCTION, str(error), code=code)
    return Problem(FUNCTION, report_bug(error), code="bug")
