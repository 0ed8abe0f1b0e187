"""What CloudFormation does with a service, a native task definition and a scaling target."""

import time

from code_deploy import REFUSAL
from deployments import find, is_rolling
from ministack.services.cloudformation import provisioners, stacks
from patching import around

SERVICE = "AWS::ECS::Service"
SCALING_TARGET = "AWS::ApplicationAutoScaling::ScalableTarget"
SCALING_POLICY = "AWS::ApplicationAutoScaling::ScalingPolicy"
_INERT = (SCALING_TARGET, SCALING_POLICY, "AWS::CodeDeploy::Application", "AWS::CodeDeploy::DeploymentGroup")
"""Types that ministack lacks. A stack can hold them, and they do nothing."""
_USERS_KEYS = ("DockerLabels", "Options")


def _inert(logical_id, properties, stack_name):
    name = f"{stack_name}-{logical_id}"
    return name, {"Id": name, "Arn": name}


for _type in _INERT:
    provisioners._RESOURCE_HANDLERS[_type] = {"create": _inert, "delete": lambda *_: None}


def _in_api_spelling(value):
    if isinstance(value, list):
        return [_in_api_spelling(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        provisioners._cfn_to_camel(key): each if key in _USERS_KEYS else _in_api_spelling(each)
        for key, each in value.items()
    }


provisioners._normalize_container_defs = _in_api_spelling


def _with_a_number(properties):
    return properties | {key: int(properties[key]) for key in properties.keys() & {"DesiredCount"}}


@around("create", provisioners._RESOURCE_HANDLERS[SERVICE])
def _create_service(create, logical_id, properties, stack_name):
    arn, attributes = create(logical_id, _with_a_number(properties), stack_name)
    service = find(properties.get("Cluster"), arn)
    service["deploymentController"] = {"type": properties.get("DeploymentController", {}).get("Type", "ECS")}
    service["_declared"] = properties.get("TaskDefinition")
    return arn, attributes


@around("update", provisioners._RESOURCE_HANDLERS[SERVICE])
def _update_service(update, arn, old, new, stack_name):
    """It sends the template's definition and count even if they are unchanged, and waits for the deployment."""
    service, new = find(new.get("Cluster"), arn), _with_a_number(new)
    sent = {"DesiredCount": None}
    if is_rolling(service):
        sent["TaskDefinition"] = None
    elif new.get("TaskDefinition") == service["_declared"]:
        sent["TaskDefinition"] = service["_declared"]
    else:
        raise ValueError(f'Resource handler returned message: "Invalid request provided: {REFUSAL}"')
    earlier = len(service["_history"])
    reply = update(arn, old | sent, new, stack_name)
    for record in service["_history"][earlier:]:
        while record["status"] == "IN_PROGRESS" and service["status"] == "ACTIVE":
            time.sleep(0.02)
        if record.get("statusReason"):
            raise ValueError("Error occurred during operation 'ECS Deployment Circuit Breaker was triggered'.")
    return reply


@around("_runs_on_worker_thread", stacks)
@around("_sends_back_failed_update", stacks)
def _a_service_too(applies, resource_type):
    return resource_type == SERVICE or applies(resource_type)
