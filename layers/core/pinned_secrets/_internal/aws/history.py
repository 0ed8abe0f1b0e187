"""What only the command line asks: the past deployments of a service, and the names of stacks."""

from collections.abc import Collection
from dataclasses import dataclass

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.ecs import Service
from pinned_secrets._internal.aws.session import Aws, chunks
from pinned_secrets._internal.model.revisions import short_name

_ENDED_BADLY = ("STOPPED", "ROLLBACK_SUCCESSFUL", "ROLLBACK_FAILED")


@dataclass(frozen=True)
class Deployment:
    """A deployment of a service that has ended."""

    revision: str
    """As `family:number`."""
    succeeded: bool


def deployments(aws: Aws, service: Service) -> list[Deployment]:
    """Oldest first. AWS doesn't say in which order it lists them."""
    client = clients.ecs(aws)
    listed = pages(client.list_service_deployments, cluster=service.cluster, service=service.name, maxResults=100)
    ended = [
        each
        for page in listed
        for each in page.get("serviceDeployments", ())
        if each.get("status") in ("SUCCESSFUL", *_ENDED_BADLY) and each.get("targetServiceRevisionArn")
    ]
    ended.sort(key=lambda each: each.get("createdAt") or each["startedAt"])
    definitions = {
        each["serviceRevisionArn"]: short_name(each["taskDefinition"])
        for batch in chunks(sorted({each["targetServiceRevisionArn"] for each in ended}), 20)
        for each in client.describe_service_revisions(serviceRevisionArns=list(batch))["serviceRevisions"]
    }
    return [
        Deployment(definitions[each["targetServiceRevisionArn"]], succeeded=each["status"] == "SUCCESSFUL")
        for each in ended
        if each["targetServiceRevisionArn"] in definitions
    ]


def stack_names(aws: Aws, uuids: Collection[str]) -> dict[str, str]:
    """By the last part of a stack's id. CloudFormation lists a deleted stack for 90 days."""
    names: dict[str, str] = {}
    for page in pages(clients.cloudformation(aws).list_stacks) if uuids else ():
        listed = {each["StackId"].rpartition("/")[2]: each["StackName"] for each in page["StackSummaries"]}
        names |= {uuid: name for uuid, name in listed.items() if uuid in uuids}
        if len(names) == len(uuids):
            break
    return names
