"""The command that switches what UpdateService can't. Each replaces a whole setting, so it repeats what is there."""

import json
from contextlib import suppress
from typing import Any

from pinned_secrets._internal.account.usage import User, UserKind
from pinned_secrets._internal.aws import codedeploy, ecs, events
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.commands import command_line
from pinned_secrets._internal.model.revisions import short_name

UNKNOWN_GROUP = ("APPLICATION", "GROUP")
_IN_AN_APPSPEC = ("platformVersion", "networkConfiguration", "capacityProviderStrategy")


def for_service(aws: Aws, service: ecs.Service, revision: str) -> str | None:
    """`None` if UpdateService can switch it."""
    group = None
    if service.controller == "CODE_DEPLOY":
        with suppress(AwsError):  # The user can fill the two names in.
            group = codedeploy.group_of(aws, service)
    return service_command(service, revision, group or UNKNOWN_GROUP, aws.region)


def service_command(
    service: ecs.Service, revision: str, group: tuple[str, str] = UNKNOWN_GROUP, region: str = ""
) -> str | None:
    """`group` is CodeDeploy's application and deployment group."""
    if service.controller == "ECS":
        return None
    if service.controller != "CODE_DEPLOY":
        names = ["--cluster", service.cluster, "--service", service.name, "--task-definition", revision]
        settings = ["--cli-input-json", json.dumps(service.launch)] if service.launch else []
        return command_line("ecs", "create-task-set", *names, *settings, program="aws", region=region)
    content = {"revisionType": "AppSpecContent", "appSpecContent": {"content": json.dumps(app_spec(service, revision))}}
    names = ["--application-name", group[0], "--deployment-group-name", group[1]]
    return command_line(
        "deploy", "create-deployment", *names, "--revision", json.dumps(content), program="aws", region=region
    )


def app_spec(service: ecs.Service, revision: str) -> dict[str, Any]:
    """CodeDeploy doesn't take a capacity provider strategy, for one, from the service."""
    properties = {"TaskDefinition": revision}
    properties |= _capitalised({key: service.launch[key] for key in _IN_AN_APPSPEC if key in service.launch})
    for balancer in service.load_balancers[:1]:
        properties |= _capitalised(
            {"loadBalancerInfo": {key: balancer[key] for key in ("containerName", "containerPort")}}
        )
    return {"version": 0.0, "Resources": [{"TargetService": {"Type": "AWS::ECS::Service", "Properties": properties}}]}


def for_starter(aws: Aws, user: User, revision: str) -> str:
    """For a rule, a schedule or a pipe that names a revision."""

    def repointed(node: Any, key: str = "") -> Any:
        if isinstance(node, dict):
            return {name: repointed(value, name) for name, value in node.items()}
        if isinstance(node, list):
            return [repointed(each) for each in node]
        if key in ("TaskDefinitionArn", "TaskDefinition") and short_name(node) == user.revision:
            return revision
        if key == "Input" and short_name(events.named_in_input(node)) == user.revision:
            return json.dumps(repointed(json.loads(node)))
        return node

    if user.kind is UserKind.RULE:
        words, request = ("events", "put-targets"), events.rule_request(aws, user.name)
        request["Targets"] = [each for each in request["Targets"] if repointed(each) != each]
    elif user.kind is UserKind.SCHEDULE:
        words, request = ("scheduler", "update-schedule"), events.schedule_request(aws, user.name)
    else:
        words, request = ("pipes", "update-pipe"), events.pipe_request(aws, user.name)
    return command_line(
        *words, "--cli-input-json", json.dumps(repointed(request), default=str), program="aws", region=aws.region
    )


def _capitalised(node: Any) -> Any:
    if isinstance(node, dict):
        return {key[0].upper() + key[1:]: _capitalised(value) for key, value in node.items()}
    return [_capitalised(each) for each in node] if isinstance(node, list) else node
