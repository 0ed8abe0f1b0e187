"""Deployments have a history, and a test can hold one or fail it, through tests/support/emulator.py."""

import time

from ministack.core.responses import AccountRegionScopedDict, error_response_json, json_response
from ministack.services import ecs
from patching import around

_orders = AccountRegionScopedDict()
"""By a service's key: `hold` or `fail`."""
_replying = set()
"""The services whose UpdateService hasn't replied yet. ECS replies before the new deployment can end."""
_BREAKER = "ECS deployment circuit breaker: tasks failed to start."


def key_of(cluster, service):
    return f"{ecs._resolve_cluster_name(cluster or 'default')}/{service.rpartition('/')[2]}"


def find(cluster, service):
    return ecs._services.get(key_of(cluster, service))


def is_rolling(service):
    return service["deploymentController"]["type"] == "ECS"


def _record(service):
    """The history's entry for the primary deployment. A new one stops any that it overtakes."""
    primary, history = ecs._primary_deployment(service), service.setdefault("_history", [])
    if "_record" not in primary:
        for overtaken in (each for each in history if each["status"] == "IN_PROGRESS"):
            _end(overtaken, "STOPPED")
        arn, number, now = service["serviceArn"], primary["id"].partition("/")[2], time.time()
        primary["_record"] = {
            "serviceDeploymentArn": f"{arn.replace(':service/', ':service-deployment/')}/{number}",
            "targetServiceRevisionArn": f"{arn.replace(':service/', ':service-revision/')}/{number}",
            "serviceArn": arn,
            "clusterArn": service["clusterArn"],
            "createdAt": now,
            "startedAt": now,
            "status": "IN_PROGRESS",
            "_definition": primary["taskDefinition"],
        }
        history.append(primary["_record"])
    return primary["_record"]


def _end(record, status, reason=None):
    record.update(status=status, statusReason=reason, finishedAt=time.time())


@around("_create_service", ecs)
def _create(create, request):
    reply = create(request)
    if reply[0] == 200:
        _end(_record(find(request.get("cluster"), request["serviceName"])), "SUCCESSFUL")
    return reply


@around("_update_service", ecs)
def _update(update, request):
    definition = ecs._task_defs.get(ecs._resolve_td_key(request.get("taskDefinition") or ""))
    if definition and definition["status"] != "ACTIVE":
        return error_response_json("ClientException", "TaskDefinition is inactive", 400)
    key = key_of(request.get("cluster"), request["service"])
    _replying.add(key)
    reply = update(request)
    _replying.discard(key)
    if reply[0] == 200:
        ecs._reconcile_service_tasks(key.partition("/")[0], key)
    return reply


@around("_complete_service_deployment", ecs)
def _settle(complete, cluster, key, **more):
    service = ecs._services[key]
    record = _record(service)
    if key in _replying:
        return
    if record["status"] == "IN_PROGRESS" and is_rolling(service) and key in _orders:
        if _orders[key] == "fail":
            _fail(service, cluster, key)
        return
    complete(cluster, key, **more)
    if ecs._primary_deployment(service)["rolloutState"] == "COMPLETED":
        service["deployments"] = [ecs._primary_deployment(service)]
        if record["status"] == "IN_PROGRESS":
            _end(record, "SUCCESSFUL")


def _fail(service, cluster, key):
    """Without a circuit breaker, ECS goes on trying."""
    breaker, failed = service["deploymentConfiguration"].get("deploymentCircuitBreaker", {}), service["deployments"][0]
    failed["failedTasks"] = 3
    if not _is_true(breaker.get("enable")):
        return
    del _orders[key]
    failed.update(rolloutState="FAILED", rolloutStateReason=_BREAKER)
    earlier = next((each for each in service["deployments"] if each["rolloutState"] == "COMPLETED"), None)
    if not (earlier and _is_true(breaker.get("rollback"))):
        _end(failed["_record"], "STOPPED", _BREAKER)
        return
    failed["status"], service["taskDefinition"] = "ACTIVE", earlier["taskDefinition"]
    earlier.update(status="PRIMARY", rolloutState="IN_PROGRESS")
    ecs._reconcile_service_tasks(cluster, key)
    returned_to = earlier["_record"]["targetServiceRevisionArn"]
    failed["_record"]["rollback"] = {"reason": _BREAKER, "serviceRevisionArn": returned_to, "startedAt": time.time()}
    _end(failed["_record"], "ROLLBACK_SUCCESSFUL", _BREAKER)


def _is_true(value):
    return str(value).lower() == "true"


@around("PutAttributes", ecs._ACTION_MAP)
def _take_order(put, request):
    order = request["attributes"][0]
    if order["name"] != "deployments":
        return put(request)
    key = key_of(request["cluster"], order["targetId"])
    if key not in ecs._services:
        return error_response_json("ServiceNotFoundException", "Service not found.", 400)
    if order["value"] == "finish":
        _orders.pop(key, None)
    else:
        _orders[key] = order["value"]
    ecs._reconcile_service_tasks(key.partition("/")[0], key)
    return json_response({})


def _list(request):
    """Newest first."""
    if not (service := find(request.get("cluster"), request["service"])):
        return error_response_json("ServiceNotFoundException", "Service not found.", 400)
    history = reversed(service["_history"]) if is_rolling(service) else ()
    found = [each for each in history if each["status"] in (request.get("status") or [each["status"]])]
    start = int(request.get("nextToken", 0))
    end = start + request.get("maxResults", 20)
    page = {"serviceDeployments": found[start:end], "nextToken": str(end) if end < len(found) else None}
    return json_response(ecs._sanitize(page))


def _described(key, arns, known):
    if len(arns) > 20:
        return error_response_json("InvalidParameterException", "At most 20 ARNs can be described.", 400)
    failures = [{"arn": arn, "reason": "MISSING"} for arn in arns if arn not in known]
    return json_response(ecs._sanitize({key: [known[arn] for arn in arns if arn in known], "failures": failures}))


def _records():
    return [record for service in ecs._services.values() for record in service.get("_history", ())]


def _describe_revisions(request):
    known = {
        each["targetServiceRevisionArn"]: {
            "serviceRevisionArn": each["targetServiceRevisionArn"],
            "taskDefinition": each["_definition"],
            **{key: each[key] for key in ("serviceArn", "clusterArn", "createdAt")},
        }
        for each in _records()
    }
    return _described("serviceRevisions", request["serviceRevisionArns"], known)


def _describe_deployments(request):
    known = {
        each["serviceDeploymentArn"]: {**each, "targetServiceRevision": {"arn": each["targetServiceRevisionArn"]}}
        for each in _records()
    }
    return _described("serviceDeployments", request["serviceDeploymentArns"], known)


ecs._ACTION_MAP.update(
    CreateService=ecs._create_service,
    UpdateService=ecs._update_service,
    ListServiceDeployments=_list,
    DescribeServiceRevisions=_describe_revisions,
    DescribeServiceDeployments=_describe_deployments,
)
