"""Typed clients. Each call goes through `Aws.call`, and mypy checks its arguments and its reply."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

from pinned_secrets._internal.aws.session import Aws

if TYPE_CHECKING:
    from types_boto3_cloudformation import CloudFormationClient
    from types_boto3_ecr import ECRClient
    from types_boto3_ecs import ECSClient
    from types_boto3_events import EventBridgeClient
    from types_boto3_iam import IAMClient
    from types_boto3_kms import KMSClient
    from types_boto3_pipes import EventBridgePipesClient
    from types_boto3_scheduler import EventBridgeSchedulerClient
    from types_boto3_secretsmanager import SecretsManagerClient
    from types_boto3_ssm import SSMClient
    from types_boto3_sts import STSClient

P = ParamSpec("P")
Page = TypeVar("Page", bound=Mapping[str, Any])

_TOKENS = {"NextToken": "NextToken", "nextToken": "nextToken", "Marker": "Marker", "NextMarker": "Marker"}
"""The names that services give a page's token in a reply, and in the next request."""


class _Client:
    """Stands for a boto3 client."""

    def __init__(self, aws: Aws, service: str, region: str | None = None) -> None:
        self._aws, self._service, self._region = aws, service, region

    def __getattr__(self, method: str) -> Callable[..., Any]:
        operation = method.title().replace("_", "")
        return partial(self._aws.call, f"{self._service}:{operation}", self._region)


def pages(call: Callable[P, Page], *args: P.args, **parameters: P.kwargs) -> Iterator[Page]:
    """Each page is fetched only when it is asked for. An empty one may still have a token."""
    while True:
        page = call(*args, **parameters)
        yield page
        token = {sent: page[received] for received, sent in _TOKENS.items() if page.get(received)}
        if not token:
            return
        parameters.update(token)


def cloudformation(aws: Aws) -> "CloudFormationClient":
    return cast("CloudFormationClient", _Client(aws, "cloudformation"))


def ecr(aws: Aws, region: str) -> "ECRClient":
    return cast("ECRClient", _Client(aws, "ecr", region))


def ecs(aws: Aws) -> "ECSClient":
    return cast("ECSClient", _Client(aws, "ecs"))


def events(aws: Aws) -> "EventBridgeClient":
    return cast("EventBridgeClient", _Client(aws, "events"))


def iam(aws: Aws) -> "IAMClient":
    return cast("IAMClient", _Client(aws, "iam"))


def kms(aws: Aws, region: str | None = None) -> "KMSClient":
    return cast("KMSClient", _Client(aws, "kms", region))


def pipes(aws: Aws) -> "EventBridgePipesClient":
    return cast("EventBridgePipesClient", _Client(aws, "pipes"))


def scheduler(aws: Aws) -> "EventBridgeSchedulerClient":
    return cast("EventBridgeSchedulerClient", _Client(aws, "scheduler"))


def secretsmanager(aws: Aws, region: str) -> "SecretsManagerClient":
    return cast("SecretsManagerClient", _Client(aws, "secretsmanager", region))


def ssm(aws: Aws, region: str | None = None) -> "SSMClient":
    return cast("SSMClient", _Client(aws, "ssm", region))


def sts(aws: Aws) -> "STSClient":
    return cast("STSClient", _Client(aws, "sts"))
