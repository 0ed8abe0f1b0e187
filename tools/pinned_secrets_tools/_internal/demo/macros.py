"""CloudFormation macros for ministack, which runs none."""

import asyncio
import contextvars
import json
import uuid
from typing import Any

from ministack.core.responses import get_account_id, get_region
from ministack.services import cloudformation, lambda_svc
from ministack.services.cloudformation import changesets, engine, handlers, provisioners, stacks

_MACRO = "AWS::CloudFormation::Macro"
_functions: dict[str, str] = {}
_main_loop: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("main_loop")
_built_in_transforms, _handle_request = engine._apply_transforms, cloudformation.handle_request


def _register(logical_id: str, properties: dict[str, Any], stack_name: str) -> tuple[str, dict[str, Any]]:
    _functions[properties["Name"]] = properties["FunctionName"]
    return properties["Name"], {}


def _transform(template: Any, given: Any = None, previous: Any = None) -> Any:
    """Runs the template's transforms in the order that it lists them."""
    declared = engine.declared_transforms(template)
    if all(name.startswith("AWS::") for name in declared):
        return _built_in_transforms(template, given, previous)
    for name in declared:
        fragment = {key: value for key, value in template.items() if key != "Transform"}
        if name.startswith("AWS::"):
            template = _built_in_transforms({**fragment, "Transform": name}, given, previous)
        else:
            template = _invoke(name, fragment, engine._transform_parameters(fragment, given, previous))
    return template


def _invoke(name: str, fragment: dict[str, Any], values: dict[str, Any]) -> Any:
    if name not in _functions:
        raise ValueError(f"No transform named {name} found.")
    event = {
        "region": get_region(),
        "accountId": get_account_id(),
        "fragment": json.loads(json.dumps(fragment, default=str)),
        "transformId": f"{get_account_id()}::{name}",
        "params": {},
        "requestId": str(uuid.uuid4()),
        "templateParameterValues": values,
    }
    record, config, _ = lambda_svc._get_func_record_for_ref(_functions[name])
    function = lambda_svc._execution_record_for_config(record, config)
    reply = lambda_svc._execute_function_with_config_scope(function, event)["body"]
    if reply.get("status") != "success" or reply.get("requestId") != event["requestId"]:
        raise ValueError(f"Transform {name} failed with: {reply.get('errorMessage')}")
    return reply["fragment"]


async def _handle_in_thread(*arguments: Any) -> Any:
    """A macro calls back into this server, which would deadlock if the request held the main loop."""
    _main_loop.set(asyncio.get_running_loop())
    return await asyncio.to_thread(asyncio.run, _handle_request(*arguments))


def _start_on_main_loop(*arguments: Any) -> None:
    _main_loop.get().call_soon_threadsafe(stacks._create_stack_task_in_region, *arguments)


def add() -> None:
    provisioners._RESOURCE_HANDLERS[_MACRO] = {
        "create": _register,
        "delete": lambda name, _: _functions.pop(name, None),
    }
    cloudformation.handle_request = _handle_in_thread
    for module in (handlers, changesets):
        module._apply_transforms, module._create_stack_task_in_region = _transform, _start_on_main_loop
