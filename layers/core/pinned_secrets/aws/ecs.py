"""ECS."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets.aws.errors import AwsError
from pinned_secrets.aws.session import Aws, chunks, in_parallel
from pinned_secrets.revision import Revision, family_of, number_of

_TOKEN = ("nextToken", "nextToken")


@dataclass(frozen=True)
class Service:
    cluster: str
    name: str
    revision: str | None
    revisions: frozenset[str]
    """Those of every deployment and task set: any of them may start a task."""
    controller: str
    deployments: tuple[dict[str, Any], ...]
    load_balancers: tuple[dict[str, Any], ...]

    def __str__(self) -> str:
        return f"{self.cluster.rpartition('/')[2]}/{self.name}"


def request_shape(aws: Aws) -> Any:
    """botocore's model of RegisterTaskDefinition's input."""
    return aws.client("ecs").meta.service_model.operation_model("RegisterTaskDefinition").input_shape


def register(aws: Aws, request: Mapping[str, Any], tags: Mapping[str, str]) -> str:
    """Not retried after a fault that leaves its outcome unknown, since ECS has no idempotency token."""
    reply = aws.call("ecs:RegisterTaskDefinition", repeatable=False, **request, tags=_tag_list(tags))
    return str(reply["taskDefinition"]["taskDefinitionArn"])


def deregister(aws: Aws, arn: str) -> None:
    aws.call("ecs:DeregisterTaskDefinition", taskDefinition=arn)


def describe(aws: Aws, revision: str) -> Revision | None:
    try:
        reply = aws.call("ecs:DescribeTaskDefinition", taskDefinition=revision, include=["TAGS"])
    except AwsError as error:
        # ECS has no code of its own for this.
        if error.code == "ClientException" and "unable to describe" in error.detail.lower():
            return None
        raise
    return Revision(reply["taskDefinition"], {tag["key"]: tag.get("value", "") for tag in reply.get("tags") or ()})


def describe_all(aws: Aws, revisions: Iterable[str]) -> list[Revision]:
    return [found for found in in_parallel(lambda revision: describe(aws, revision), revisions) if found]


def list_revisions(aws: Aws, family: str | None = None, status: str = "ACTIVE") -> list[str]:
    """ARNs, newest first within a family."""
    only = {"familyPrefix": family} if family else {}
    arns = aws.pages("ecs:ListTaskDefinitions", "taskDefinitionArns", tokens=_TOKEN, status=status, **only)
    return sorted(
        (arn for arn in arns if family in (None, family_of(arn))), key=lambda arn: (family_of(arn), -number_of(arn))
    )


def tag(aws: Aws, arn: str, tags: Mapping[str, str], remove: Iterable[str] = ()) -> None:
    if keys := sorted(remove):
        aws.call("ecs:UntagResource", resourceArn=arn, tagKeys=keys)
    if tags:
        aws.call("ecs:TagResource", resourceArn=arn, tags=_tag_list(tags))


def clusters(aws: Aws) -> list[str]:
    return list(aws.pages("ecs:ListClusters", "clusterArns", tokens=_TOKEN))


def all_services(aws: Aws) -> list[Service]:
    return [
        each for found in in_parallel(lambda cluster: list(services(aws, cluster)), clusters(aws)) for each in found
    ]


def services(aws: Aws, cluster: str, names: list[str] | None = None) -> Iterator[Service]:
    """Those that aren't INACTIVE. By default, all of the cluster's."""
    if names is None:
        names = list(aws.pages("ecs:ListServices", "serviceArns", tokens=_TOKEN, cluster=cluster, maxResults=100))
    for batch in chunks(names, 10):
        for found in _described(aws, "ecs:DescribeServices", "services", cluster=cluster, services=list(batch)):
            if found.get("status") == "INACTIVE":
                continue
            deployments = tuple(found.get("deployments") or ())
            holders = (found, *deployments, *(found.get("taskSets") or ()))
            revisions = frozenset(holder["taskDefinition"] for holder in holders if holder.get("taskDefinition"))
            controller = (found.get("deploymentController") or {}).get("type", "ECS")
            balancers = tuple(found.get("loadBalancers") or ())
            yield Service(
                cluster,
                found["serviceName"],
                found.get("taskDefinition"),
                revisions,
                controller,
                deployments,
                balancers,
            )


def running_revisions(aws: Aws, cluster: str) -> set[str]:
    arns = list(aws.pages("ecs:ListTasks", "taskArns", tokens=_TOKEN, cluster=cluster, desiredStatus="RUNNING"))
    return {
        task["taskDefinitionArn"]
        for batch in chunks(arns, 100)
        for task in _described(aws, "ecs:DescribeTasks", "tasks", cluster=cluster, tasks=list(batch))
    }


def switch(aws: Aws, service: Service, revision: str) -> None:
    aws.call("ecs:UpdateService", cluster=service.cluster, service=service.name, taskDefinition=revision)


def _described(aws: Aws, action: str, key: str, **parameters: Any) -> list[dict[str, Any]]:
    reply = aws.call(action, **parameters)
    for failure in reply.get("failures") or ():
        if failure.get("reason") != "MISSING":
            raise AwsError(action, str(failure.get("reason")), str(failure.get("arn")))
    return list(reply[key])


def _tag_list(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in tags.items()]
