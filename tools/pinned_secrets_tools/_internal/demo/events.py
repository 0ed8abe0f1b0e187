"""Parameter Store's EventBridge events for ministack, which sends only those of Secrets Manager."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from ministack.services import eventbridge, ssm

_OPERATIONS = {
    "_put_parameter": "Update",
    "_label_parameter_version": "LabelParameterVersion",
    "_delete_parameter": "Delete",
    "_delete_parameters": "Delete",
}


def _announced(handle: Callable[[Any], Any], operation: str, request: dict[str, Any]) -> Any:
    before = {name: ssm._lookup_parameter(name)[1] for name in request.get("Names") or [request.get("Name", "")]}
    reply = handle(request)
    for name, old in before.items():
        if reply[0] == 200 and (parameter := ssm._lookup_parameter(name)[1] or old):
            detail = {"name": parameter["Name"], "type": parameter["Type"], "operation": operation if old else "Create"}
            event = {"Source": "aws.ssm", "DetailType": "Parameter Store Change", "Detail": json.dumps(detail)}
            eventbridge._put_events({"Entries": [{**event, "Resources": [parameter["ARN"]]}]}, allow_aws_source=True)
    return reply


def add() -> None:
    for handler, operation in _OPERATIONS.items():
        setattr(ssm, handler, partial(_announced, getattr(ssm, handler), operation))
