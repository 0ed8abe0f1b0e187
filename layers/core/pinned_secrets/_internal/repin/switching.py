"""Switching a service to another revision, and waiting for it."""

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.revisions import short_name

WAIT_SECONDS = 30 * 60
_POLL_SECONDS = 10
_START_SECONDS = 60
"""ECS is eventually consistent, so a deployment may take a moment to show."""


def find_service(aws: Aws, cluster: str, name: str) -> ecs.Service:
    for service in ecs.services(aws, cluster, [name]):
        return service
    raise UsageError(f"cluster {cluster} has no service {name}. Check --cluster, --service and --region.")


def switch_unless_released(aws: Aws, service: ecs.Service, revision: str) -> bool:
    """UpdateService takes no condition. So if its reply shows a release since that look, the release is put back."""
    known = {(each.get("id"), each["taskDefinition"]) for each in service.deployments}
    after = ecs.switch(aws, service, revision).deployments
    new = [each for each in after if (each.get("id"), each["taskDefinition"]) not in known]
    released = [each for each in new if each["taskDefinition"] not in (revision, service.running)]
    if released:
        ecs.switch(aws, service, max(released, key=lambda each: each["createdAt"])["taskDefinition"])
    return not released


def settled(service: ecs.Service) -> bool:
    """Whether its latest deployment has completed. Behind a Classic Load Balancer, ECS gives no state."""
    primary = service.primary
    steady = len(service.deployments) == 1 and primary.get("runningCount") == primary.get("desiredCount")
    return primary.get("rolloutState") == "COMPLETED" or (steady and "rolloutState" not in primary)


def wait(aws: Aws, cluster: str, name: str, revision: str, seconds: float = WAIT_SECONDS) -> str | None:
    """Returns why the switch to that `family:number` didn't complete, or `None` once it has."""
    shows_by = aws.clock.now() + _START_SECONDS
    for _ in aws.clock.attempts(aws.clock.now() + seconds, _POLL_SECONDS):
        service = find_service(aws, cluster, name)
        ours = [each for each in service.deployments if short_name(each["taskDefinition"]) == revision]
        primary = next((each for each in ours if each["status"] == "PRIMARY"), None)
        if primary is None:
            if aws.clock.now() > shows_by:
                return "ECS has moved the service to another revision. See its events."
            continue
        shows_by = 0
        if primary.get("rolloutState") == "FAILED":
            return f"The deployment failed: {primary.get('rolloutStateReason', 'see the service events')}"
        if settled(service):
            return None
    return "The deployment is still in progress. See the service's events."
