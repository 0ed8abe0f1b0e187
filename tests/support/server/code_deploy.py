"""A service under CodeDeploy has task sets, and only CodeDeploy can switch it."""

import json

from deployments import find, is_rolling
from ministack.core.responses import error_response_json, json_response
from ministack.services import ecs
from patching import around

REFUSAL = (
    "Unable to update task definition on services with a CODE_DEPLOY deployment controller. "
    "Use AWS CodeDeploy to trigger a new deployment."
)


@around("UpdateService", ecs._ACTION_MAP)
def _update(update, request):
    service = find(request.get("cluster"), request["service"])
    if service and not is_rolling(service) and (request.get("taskDefinition") or request.get("forceNewDeployment")):
        return error_response_json("InvalidParameterException", REFUSAL, 400)
    return update(request)


@around("PutAttributes", ecs._ACTION_MAP)
def _release(put, request):
    order = request["attributes"][0]
    if order["name"] != "code-deploy":
        return put(request)
    switch = {"cluster": request["cluster"], "service": order["targetId"], "taskDefinition": order["value"]}
    return ecs._update_service(switch)


@around("DescribeServices", ecs._ACTION_MAP)
def _describe(describe, request):
    reply = describe(request)
    if reply[0] != 200:
        return reply
    found = json.loads(reply[2])
    for service in (each for each in found["services"] if not is_rolling(each)):
        kept = ("id", "status", "taskDefinition", "runningCount", "pendingCount", "createdAt")
        service["taskSets"] = [
            {"stabilityStatus": "STEADY_STATE", **{key: each[key] for key in kept}} for each in service["deployments"]
        ]
        service["deployments"] = []
    return json_response(found)
