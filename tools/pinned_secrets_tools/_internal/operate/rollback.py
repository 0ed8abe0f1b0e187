"""Switching a service to an earlier revision."""

from dataclasses import dataclass, replace

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of
from pinned_secrets._internal.account.pins import Standing
from pinned_secrets._internal.account.stacks import stack_of
from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.commands import command_line
from pinned_secrets._internal.model.images import can_move
from pinned_secrets._internal.model.problems import Problem, Refusal
from pinned_secrets._internal.model.revisions import Revision, family_of, number_of, short_name
from pinned_secrets._internal.repin import handover, switching
from pinned_secrets._internal.repin.client import ask
from pinned_secrets._internal.repin.plan import Target, plan_users
from pinned_secrets._internal.repin.protocol import REPIN, RepinRequest
from pinned_secrets._internal.stored.repins import repin_on
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.history import changes_between
from pinned_secrets_tools._internal.operate.target import choose
from pinned_secrets_tools._internal.operate.verify import Level, Remark, verify


@dataclass(frozen=True)
class RollbackPlan:
    """A switch of one service, and all that speaks against it."""

    service: ecs.Service
    running: Revision
    target: Revision
    notes: list[str]
    """On how the target was chosen."""
    remarks: list[Remark]
    changes: list[str]
    repin: Target | None = None
    """The target's pins, if they are to move first."""

    def refusal(self, *, force: bool) -> str | None:
        refusal = f"{self.target.name} can't launch, so nothing was changed. Choose another with --to"
        if any(each.revoked for each in self.remarks):
            words = ["--service", str(self.service), "--to", self.target.name, "--current-secrets"]
            return (
                f"{self.target.name} has a revoked secret, so nothing was changed: --force doesn't override a "
                f"revocation. To run its code with today's secrets:\n  {command_line('rollback', *words)}"
            )
        if not force and any(each.level is Level.BROKEN for each in self.remarks):
            return f"{refusal}, or give --force if you know that the check is wrong."
        return None


def plan_rollback(
    inventory: Inventory, service: ecs.Service, to: str | None, *, current_secrets: bool = False
) -> RollbackPlan:
    running = running_revision(inventory, service)
    choice = choose(inventory, service, running, to, other_code=current_secrets)
    chosen = choice.revision
    remarks = [each for each in verify(inventory, chosen) if each.level is not Level.OK] + _moving_tags(chosen)
    plan = RollbackPlan(service, running, chosen, choice.notes, remarks, changes_between(inventory, running, chosen))
    if current_secrets:
        return _with_current_secrets(inventory, plan)
    if any(each.code == Standing.BEHIND for each in remarks):
        note = f"{chosen.name} holds a version that is no longer current. For today's secrets, add --current-secrets."
        return replace(plan, notes=[*plan.notes, note])
    return plan


def _with_current_secrets(inventory: Inventory, plan: RollbackPlan) -> RollbackPlan:
    """What is wrong with a pin that is about to move doesn't count. The function proves the new one."""
    user = User(UserKind.SERVICE, str(plan.service), plan.target.name)
    repin = next(iter(plan_users(inventory, [user]).targets), None)
    if repin is None or not (repin.moves or repin.doubts):
        return plan
    moved = {f"{pin.slot.container}/{pin.slot.variable}": pin for pin in repin.moves}
    changes = [each for each in plan.changes if each.partition(": ")[0] not in moved]
    changes += [f"{where}: takes today's version ({pin})" for where, pin in moved.items()]
    remarks = [each for each in plan.remarks if each.where not in moved]
    return replace(plan, remarks=remarks, changes=changes, repin=repin)


def destination(aws: Aws, plan: RollbackPlan) -> tuple[str, list[str]]:
    """The ARN to switch to, and what else to tell. It registers the copy if there is to be one. Raises `Refusal`."""
    if plan.repin is None:
        return plan.target.arn, []
    if plan.repin.definition.stack is None:
        message = "its stack has been deleted, so nothing tells which of its pins follow."
        raise Refusal([Problem(plan.target.name, message, code="stack-gone")])
    reply = ask(aws, RepinRequest(REPIN, plan.repin.owner, (plan.target.arn,)))
    if problems := reply.problems_of(plan.target.arn):
        raise Refusal(problems)
    behind = [
        f"{short_name(arn)}, the latest, is still behind: {Refusal(each)}" for arn, each in reply.problems.items()
    ]
    return reply.copies[plan.target.arn], behind


def running_revision(inventory: Inventory, service: ecs.Service) -> Revision:
    if name := service.running:
        return inventory.revision(name)
    raise UsageError(f"service {service} has no task set, so there is nothing to roll back.")


def target(inventory: Inventory, running: Revision, to: str | None) -> Revision:
    """By default the same resource's previous revision. The command also asks what the service has run."""
    return choose(inventory, None, running, to).revision


def instead(service: ecs.Service, revision: Revision) -> str | None:
    """What to run, if UpdateService can't switch this service."""
    return handover.service_command(service, revision.arn)


def wait(aws: Aws, service: ecs.Service, revision: Revision, seconds: float) -> str | None:
    """Returns why the switch didn't complete, or `None` once it has."""
    return switching.wait(aws, service.cluster, service.name, revision.name, seconds)


def outlook(inventory: Inventory, revision: Revision) -> str:
    """What the stack's next deploy does to a service that was switched to that revision."""
    if _is_the_stacks_own(inventory, revision):
        return "That is the stack's own revision, so the stack and the service agree."
    if repin_on(revision):
        return "The stack now differs from the service. To make this last, deploy the earlier template."
    references = command_line("history", family_of(revision.arn), "--references", number_of(revision.arn))
    return (
        "The stack now differs from the service, and its next deploy may undo this. "
        f"To make it last, deploy the earlier template with the references from:\n  {references}"
    )


def _is_the_stacks_own(inventory: Inventory, revision: Revision) -> bool:
    try:
        stack = stack_of(inventory.aws, owner_of(revision))
        return stack is not None and any(each.physical_id == revision.arn for each in stack.resources().values())
    except (AwsError, OutOfTime):  # The switch has been made, and this only chooses the advice.
        return False


def _moving_tags(revision: Revision) -> list[Remark]:
    advice = "names a tag that can move, so this may not bring back the code that it ran. The setting PinImages does."
    return [
        Remark(f"{container}/Image", Level.WARNING, f"{image} {advice}", code="moving-tag")
        for container, image in revision.images.items()
        if can_move(image)
    ]
