"""Switching a service to an earlier revision."""

import json
import shlex
from dataclasses import dataclass
from typing import Any

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import owner_of
from pinned_secrets._internal.account.stacks import stack_of
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.commands import command_line
from pinned_secrets._internal.model.images import can_move
from pinned_secrets._internal.model.revisions import Revision, family_of, number_of, short_name
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.operate.history import changes_between
from pinned_secrets_tools._internal.operate.naming import runs
from pinned_secrets_tools._internal.operate.target import choose
from pinned_secrets_tools._internal.operate.verify import Level, Remark, verify

_POLL_SECONDS = 10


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


def plan_rollback(inventory: Inventory, service: ecs.Service, to: str | None) -> RollbackPlan:
    running = running_revision(inventory, service)
    choice = choose(inventory, service, running, to)
    chosen = choice.revision
    remarks = [each for each in verify(inventory, chosen) if each.level is not Level.OK] + _moving_tags(chosen)
    found = changes_between(inventory, running, chosen)
    return RollbackPlan(service, running, chosen, choice.notes, remarks, found)


def find_service(aws: Aws, cluster: str, name: str) -> ecs.Service:
    for service in ecs.services(aws, cluster, [name]):
        return service
    raise UsageError(f"cluster {cluster} has no service {name}. Check --cluster, --service and --region.")


def running_revision(inventory: Inventory, service: ecs.Service) -> Revision:
    if name := runs(service):
        return inventory.revision(name)
    raise UsageError(f"service {service} has no task set, so there is nothing to roll back.")


def target(inventory: Inventory, running: Revision, to: str | None) -> Revision:
    """By default the same resource's previous revision. The command also asks what the service has run."""
    return choose(inventory, None, running, to).revision


def instead(service: ecs.Service, revision: Revision) -> str | None:
    """What to run, if UpdateService can't switch this service."""
    if service.controller == "ECS":
        return None
    if service.controller != "CODE_DEPLOY":
        arguments = ["--cluster", service.cluster, "--service", service.name, "--task-definition", revision.arn]
        return shlex.join(["aws", "ecs", "create-task-set", *arguments])
    properties: dict[str, Any] = {"TaskDefinition": revision.arn}
    for balancer in service.load_balancers[:1]:
        properties["LoadBalancerInfo"] = {
            "ContainerName": balancer["containerName"],
            "ContainerPort": balancer["containerPort"],
        }
    spec = {"version": 0.0, "Resources": [{"TargetService": {"Type": "AWS::ECS::Service", "Properties": properties}}]}
    content = json.dumps({"revisionType": "AppSpecContent", "appSpecContent": {"content": json.dumps(spec)}})
    placeholders = ["--application-name", "APPLICATION", "--deployment-group-name", "GROUP"]
    return shlex.join(["aws", "deploy", "create-deployment", *placeholders, "--revision", content])


def wait(aws: Aws, service: ecs.Service, revision: Revision, seconds: float) -> str | None:
    """Returns why the switch didn't complete, or `None` once it has."""
    started = False
    for _ in aws.clock.attempts(aws.clock.now() + seconds, _POLL_SECONDS):
        deployments = find_service(aws, service.cluster, service.name).deployments
        ours = [each for each in deployments if short_name(each["taskDefinition"]) == revision.name]
        primary = next((each for each in ours if each["status"] == "PRIMARY"), None)
        if primary is None:
            if started:
                return "ECS has moved the service to another revision. See its events."
            continue  # ECS is eventually consistent.
        started = True
        if primary.get("rolloutState") == "FAILED":
            return f"The deployment failed: {primary.get('rolloutStateReason', 'see the service events')}"
        steady = len(deployments) == 1 and primary.get("runningCount") == primary.get("desiredCount")
        if primary.get("rolloutState") == "COMPLETED" or (steady and "rolloutState" not in primary):
            return None
    return "The deployment is still in progress. See the service's events."


def outlook(inventory: Inventory, revision: Revision) -> str:
    """What the stack's next deploy does to a service that was switched to that revision."""
    if _is_the_stacks_own(inventory, revision):
        return "That is the stack's own revision, so the stack and the service agree."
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
