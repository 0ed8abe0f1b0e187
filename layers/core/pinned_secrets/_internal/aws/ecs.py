"""ECS."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pinned_secrets._internal.aws import clients
from pinned_secrets._internal.aws.clients import pages
from pinned_secrets._internal.aws.clock import milliseconds
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws, chunks, in_parallel
from pinned_secrets._internal.model.revisions import Revision, family_of, number_of, short_name

if TYPE_CHECKING:
    from types_boto3_ecs.type_defs import FailureTypeDef, ServiceTypeDef, TagTypeDef


_LAUNCH = (
    "launchType",
    "capacityProviderStrategy",
    "platformVersion",
    "networkConfiguration",
    "loadBalancers",
    "serviceRegistries",
)
_ENDED_BADLY = ("STOPPED", "ROLLBACK_SUCCESSFUL", "ROLLBACK_FAILED")


@dataclass(frozen=True)
class Service:
    """A service, and the revisions that it runs."""

    cluster: str
    name: str
    revision: str | None
    revisions: frozenset[str]
    """Those of every deployment and task set: any of them may start a task."""
    controller: str
    deployments: tuple[dict[str, Any], ...]
    load_balancers: tuple[dict[str, Any], ...]
    desired_count: int | None = None
    launch: Mapping[str, Any] = field(default_factory=dict)
    """How its tasks are launched, as CreateTaskSet takes it."""
    external_id: str = ""
    """What its primary task set's controller calls that deployment."""

    @property
    def running(self) -> str | None:
        """The ARN of the revision that it runs. `None` if it has no task set."""
        return self.revision or max(self.revisions, key=number_of, default=None)

    @property
    def primary(self) -> Mapping[str, Any]:
        """Its latest deployment. Empty unless ECS itself deploys it."""
        return next((each for each in self.deployments if each.get("status") == "PRIMARY"), {})

    @property
    def changed(self) -> float:
        """When a deployment last began or changed, in milliseconds. Without one, it may have been at any time."""
        times = (each.get(key) for each in self.deployments for key in ("createdAt", "updatedAt"))
        return max(map(milliseconds, filter(None, times)), default=math.inf)

    def __str__(self) -> str:
        return f"{self.cluster.rpartition('/')[2]}/{self.name}"


@dataclass(frozen=True)
class Deployment:
    """A deployment of a service that has ended."""

    revision: str
    """As `family:number`."""
    succeeded: bool
    rolled_back: bool = False
    """By ECS itself."""


def request_shape(aws: Aws) -> Any:
    """botocore's model of RegisterTaskDefinition's input."""
    return aws.client("ecs").meta.service_model.operation_model("RegisterTaskDefinition").input_shape


def register(aws: Aws, request: Mapping[str, Any], tags: Mapping[str, str]) -> str:
    """Not retried after a fault that leaves its outcome unknown, since ECS has no idempotency token."""
    reply = aws.call("ecs:RegisterTaskDefinition", repeatable=False, **request, tags=_tag_list(tags))
    return str(reply["taskDefinition"]["taskDefinitionArn"])


def deregister(aws: Aws, arn: str) -> None:
    clients.ecs(aws).deregister_task_definition(taskDefinition=arn)


def describe(aws: Aws, revision: str) -> Revision | None:
    try:
        reply = clients.ecs(aws).describe_task_definition(taskDefinition=revision, include=["TAGS"])
    except AwsError as error:
        # ECS has no code of its own for this.
        if error.code == "ClientException" and "unable to describe" in error.detail.lower():
            return None
        raise
    tags = {tag["key"]: tag.get("value", "") for tag in reply.get("tags") or ()}
    return Revision(dict(reply["taskDefinition"]), tags)


def describe_all(aws: Aws, revisions: Iterable[str]) -> list[Revision]:
    return [found for found in in_parallel(lambda revision: describe(aws, revision), revisions) if found]


def list_revisions(
    aws: Aws, family: str | None = None, status: Literal["ACTIVE", "INACTIVE"] = "ACTIVE", *, enough: float = math.inf
) -> list[str]:
    """ARNs, newest first within a family. With `enough`, it stops at the page on which it has that many."""
    only: dict[str, Any] = {"familyPrefix": family} if family else {}
    arns: list[str] = []
    for page in pages(clients.ecs(aws).list_task_definitions, status=status, sort="DESC", **only):
        arns += [arn for arn in page.get("taskDefinitionArns", ()) if family in (None, family_of(arn))]
        if len(arns) >= enough:
            break
    return sorted(arns, key=lambda arn: (family_of(arn), -number_of(arn)))


def tag(aws: Aws, arn: str, tags: Mapping[str, str], remove: Iterable[str] = ()) -> None:
    if keys := sorted(remove):
        clients.ecs(aws).untag_resource(resourceArn=arn, tagKeys=keys)
    if tags:
        clients.ecs(aws).tag_resource(resourceArn=arn, tags=_tag_list(tags))


def clusters(aws: Aws) -> list[str]:
    return [arn for page in pages(clients.ecs(aws).list_clusters) for arn in page["clusterArns"]]


def all_services(aws: Aws, cluster_arns: list[str] | None = None) -> list[Service]:
    """In those clusters, or in all. They are counted first, so that a search with a budget can give up early."""
    cluster_arns = clusters(aws) if cluster_arns is None else cluster_arns
    listed = in_parallel(lambda cluster: _service_arns(aws, cluster), cluster_arns)
    batches = [
        (cluster, list(batch)) for cluster, arns in zip(cluster_arns, listed, strict=True) for batch in chunks(arns, 10)
    ]
    aws.budget.expect(len(batches))
    return [each for found in in_parallel(lambda batch: list(services(aws, *batch)), batches) for each in found]


def services(aws: Aws, cluster: str, names: list[str] | None = None) -> Iterator[Service]:
    """Those that aren't INACTIVE. By default, all of the cluster's."""
    for batch in chunks(_service_arns(aws, cluster) if names is None else names, 10):
        reply = clients.ecs(aws).describe_services(cluster=cluster, services=list(batch))
        _raise_failures("ecs:DescribeServices", reply.get("failures"))
        yield from (_service(cluster, found) for found in reply["services"] if found.get("status") != "INACTIVE")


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
        Deployment(
            definitions[each["targetServiceRevisionArn"]],
            succeeded=each["status"] == "SUCCESSFUL",
            rolled_back=each["status"].startswith("ROLLBACK"),
        )
        for each in ended
        if each["targetServiceRevisionArn"] in definitions
    ]


def running_tasks(aws: Aws, cluster: str, family: str | None = None) -> dict[str, str]:
    """The revision of each task that is starting or running, by the task's ARN."""
    client = clients.ecs(aws)
    only: dict[str, Any] = {"family": family} if family else {}
    listed = pages(client.list_tasks, cluster=cluster, desiredStatus="RUNNING", **only)
    batches = chunks([arn for page in listed for arn in page["taskArns"]], 100)
    aws.budget.expect(len(batches))
    tasks: dict[str, str] = {}
    for batch in batches:
        reply = client.describe_tasks(cluster=cluster, tasks=list(batch))
        _raise_failures("ecs:DescribeTasks", reply.get("failures"))
        tasks |= {task["taskArn"]: task["taskDefinitionArn"] for task in reply["tasks"]}
    return tasks


def task_times(aws: Aws, names: Iterable[str]) -> dict[str, int]:
    """When each task was created, in milliseconds, by its `cluster/id`."""
    by_cluster: dict[str, list[str]] = {}
    for cluster, _, task_id in (name.rpartition("/") for name in names):
        by_cluster.setdefault(cluster or "default", []).append(task_id)
    return {
        task["taskArn"].partition("/")[2]: milliseconds(task["createdAt"])
        for cluster, ids in by_cluster.items()
        for batch in chunks(ids, 100)
        for task in clients.ecs(aws).describe_tasks(cluster=cluster, tasks=list(batch))["tasks"]
        if "createdAt" in task
    }


def running_revisions(aws: Aws, cluster: str) -> set[str]:
    return set(running_tasks(aws, cluster).values())


def switch(aws: Aws, service: Service, revision: str) -> Service:
    reply = clients.ecs(aws).update_service(cluster=service.cluster, service=service.name, taskDefinition=revision)
    return _service(service.cluster, reply["service"])


def _service_arns(aws: Aws, cluster: str) -> list[str]:
    listed = pages(clients.ecs(aws).list_services, cluster=cluster, maxResults=100)
    return [arn for page in listed for arn in page["serviceArns"]]


def _service(cluster: str, found: "ServiceTypeDef") -> Service:
    deployments = found.get("deployments") or []
    revisions = {
        found.get("taskDefinition"),
        *(each.get("taskDefinition") for each in deployments),
        *(each.get("taskDefinition") for each in found.get("taskSets") or ()),
    }
    primary: Mapping[str, Any] = next(
        (each for each in found.get("taskSets") or () if each.get("status") == "PRIMARY"), {}
    )
    settings: Mapping[str, Any] = {**found, **{key: value for key, value in primary.items() if value}}
    launch = {key: settings[key] for key in _LAUNCH if settings.get(key)}
    if "capacityProviderStrategy" in launch:
        launch.pop("launchType", None)
    controller = found.get("deploymentController")
    return Service(
        cluster=cluster,
        name=found["serviceName"],
        revision=settings.get("taskDefinition"),
        revisions=frozenset(filter(None, revisions)),
        controller=controller.get("type", "ECS") if controller else "ECS",
        deployments=tuple(map(dict, deployments)),
        load_balancers=tuple(map(dict, found.get("loadBalancers") or ())),
        desired_count=found.get("desiredCount"),
        launch=launch,
        external_id=primary.get("externalId") or "",
    )


def _raise_failures(action: str, failures: "list[FailureTypeDef] | None") -> None:
    for failure in failures or ():
        if failure.get("reason") != "MISSING":
            raise AwsError(action, str(failure.get("reason")), str(failure.get("arn")))


def _tag_list(tags: Mapping[str, str]) -> "list[TagTypeDef]":
    return [{"key": key, "value": value} for key, value in tags.items()]
