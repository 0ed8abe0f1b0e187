"""A nested stack is a whole stack: its macros run at each update of its root, whose end it waits for to clean up."""

import asyncio
import copy
import uuid

from ministack.core.responses import now_iso
from ministack.services import cloudformation
from ministack.services.cloudformation import changesets, engine, handlers, helpers, provisioners, stacks
from patching import around, stack_named, with_elements

NESTED_STACK = "AWS::CloudFormation::Stack"
_CLEANING = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
_RESTORED = ("_resources", "_template", "_template_body", "_resolved_params", "Parameters", "Tags", "Outputs")


def child_name(parent, logical_id):
    return f"{parent['StackName']}-{logical_id}-{uuid.uuid4().hex[:12].upper()}"


def adopt(parent, child):
    child.update(ParentId=parent["StackId"], RootId=parent.get("RootId", parent["StackId"]))


def _waiting_children(stack):
    children = (each for each in cloudformation._stacks.values() if each.get("ParentId") == stack["StackId"])
    return [each for each in children if each["StackStatus"] == _CLEANING]


def _set_status(stack, status):
    stack["StackStatus"] = status
    name, arn = stack["StackName"], stack["StackId"]
    _plain_event(arn, name, name, NESTED_STACK, status, physical_id=arn)


def _outputs(child):
    return child["StackId"], {f"Outputs.{each['OutputKey']}": each["OutputValue"] for each in child["Outputs"]}


def _deploy(parent, logical_id, child, properties):
    """A change set's child takes the template that its macros made then, with the values that are known by now."""
    given = [{"Key": key, "Value": str(value)} for key, value in properties.get("Parameters", {}).items()]
    if planned := parent.get("_planned", {}).pop(logical_id, None):
        body, template = planned["_template_body"], planned["_template"]
    else:
        body, error = helpers._resolve_template({"TemplateURL": [properties["TemplateURL"]]})
        if error:
            raise ValueError(f"{properties['TemplateURL']} can't be read")
        template = handlers._apply_transforms(engine._parse_template(body), given)
    values = engine._resolve_parameters(template, given)
    is_update = child["StackStatus"] != "REVIEW_IN_PROGRESS"
    previous = copy.deepcopy({key: child.get(key) for key in (*_RESTORED, "_conditions")}) if is_update else None
    child.update(
        Parameters=[
            {"ParameterKey": key, "ParameterValue": each["Value"], "NoEcho": each["NoEcho"]}
            for key, each in values.items()
        ],
        Tags=[each for each in properties.get("Tags", ()) if not each["Key"].startswith("aws:")],
        Capabilities=parent.get("Capabilities", []),
        LastUpdatedTime=now_iso(),
        _template_body=body,
        _conditions=engine._evaluate_conditions(template, values),
        _planned=planned["_children"] if planned else {},
        _previous=previous,
        _deletions=[],
    )
    _set_status(child, "UPDATE_IN_PROGRESS" if is_update else "CREATE_IN_PROGRESS")
    name, arn = child["StackName"], child["StackId"]
    asyncio.run(stacks._deploy_stack_async(name, arn, template, values, False, child["Tags"], is_update, previous))
    if child["StackStatus"] not in ("CREATE_COMPLETE", _CLEANING):
        raise ValueError(f"Embedded stack {arn} was not successfully {'updated' if is_update else 'created'}.")
    return _outputs(child)


def _create(logical_id, properties, parent_name):
    parent = stack_named(parent_name)
    if planned := parent.get("_planned", {}).get(logical_id):
        child = stack_named(planned["StackName"])
    else:
        name = child_name(parent, logical_id)
        child = cloudformation._stacks[name] = {
            "StackName": name,
            "StackId": f"{parent['StackId'].partition('/')[0]}/{name}/{uuid.uuid4()}",
            "StackStatus": "REVIEW_IN_PROGRESS",
            "CreationTime": now_iso(),
            "LastUpdatedTime": now_iso(),
            "Outputs": [],
            "_resources": {},
        }
        adopt(parent, child)
    try:
        return _deploy(parent, logical_id, child, properties)
    except ValueError:
        _delete(child["StackId"], properties)
        raise


def _delete(arn, properties):
    child = handlers._resolve_stack(arn)
    asyncio.run(stacks._delete_stack_async(child["StackName"], arn))
    if child["StackStatus"] != "DELETE_COMPLETE":
        raise ValueError(f"Embedded stack {arn} was not successfully deleted.")


provisioners._RESOURCE_HANDLERS[NESTED_STACK] = {"create": _create, "delete": _delete}
_plain_event = stacks._add_event


@around("_update_resource", stacks, provisioners)
def _update(update, resource_type, arn, old, new, stack_name, logical_id=None, attributes=None):
    if resource_type != NESTED_STACK:
        return update(resource_type, arn, old, new, stack_name, logical_id, attributes)
    parent, child = stack_named(stack_name), handlers._resolve_stack(arn)
    return _outputs(child) if "ROLLBACK" in parent["StackStatus"] else _deploy(parent, logical_id, child, new)


@around("_stack_has_no_updates", handlers)
def _has_no_updates(has_none, stack, *more):
    return has_none(stack, *more) and all(each["ResourceType"] != NESTED_STACK for each in stack["_resources"].values())


@around("_delete_resource", stacks)
def _delete_at_clean_up(delete, resource_type, physical_id, properties, stack_name, logical_id):
    stack, arguments = stack_named(stack_name), (resource_type, physical_id, properties, stack_name, logical_id)
    if "ParentId" in stack and stack["StackStatus"] == "UPDATE_IN_PROGRESS":
        stack["_deletions"].append(arguments)
    else:
        delete(*arguments)


@around("_add_event", stacks)
def _wait_for_the_root(add, stack_id, stack_name, logical_id, resource_type, status, *more, **named):
    stack = stack_named(stack_name)
    finished = status == "UPDATE_COMPLETE" and named.get("physical_id") == stack_id
    if finished and ("ParentId" in stack or _waiting_children(stack)):
        status = stack["StackStatus"] = _CLEANING
    add(stack_id, stack_name, logical_id, resource_type, status, *more, **named)


def _clean_up(stack):
    for child in _waiting_children(stack):
        _clean_up(child)
    for arguments in stack.pop("_deletions", ()):
        try:
            provisioners._delete_resource(*arguments)
        except Exception as error:
            resource_type, physical_id, _, name, logical_id = arguments
            _plain_event(stack["StackId"], name, logical_id, resource_type, "DELETE_FAILED", str(error), physical_id)
    _set_status(stack, "UPDATE_COMPLETE")


@around("_deploy_stack_async", handlers, changesets)
async def _deploy_root(deploy, name, *more, **named):
    root = stack_named(name)
    await deploy(name, *more, **named)
    root.pop("_planned", None)
    if root["StackStatus"] == _CLEANING:
        await asyncio.to_thread(_clean_up, root)


@around("_roll_back_operation", stacks)
async def _roll_back(roll_back, name, arn, stack, *more, **named):
    """The children that had finished go back first."""
    for child in reversed(_waiting_children(stack)):
        stack["StackStatus"], previous = "UPDATE_ROLLBACK_IN_PROGRESS", child["_previous"]
        operation = {
            "is_update": True,
            "previous_stack": previous,
            "created": list(child["_resources"]),
            "template": child["_template"],
            "param_values": child["_resolved_params"],
            "stack_tags": child["Tags"],
            "previous_tags": previous["Tags"],
        }
        await stacks._roll_back_operation(child["StackName"], child["StackId"], child, operation)
        for output in (each for each in child["Outputs"] if "ExportName" in each):
            cloudformation._exports[output["ExportName"]]["Value"] = output["OutputValue"]
    await roll_back(name, arn, stack, *more, **named)


@around("ListStacks", handlers._ACTION_HANDLERS)
@around("DescribeStacks", handlers._ACTION_HANDLERS)
def _describe(describe, request):
    reply = describe(request)
    for each in (each for each in cloudformation._stacks.values() if "ParentId" in each):
        own_id = f"<StackId>{each['StackId']}</StackId>"
        reply = with_elements(reply, own_id, ParentId=each["ParentId"], RootId=each["RootId"])
    return reply
