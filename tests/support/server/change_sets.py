"""A change set says what needs recreation, and with IncludeNestedStacks it has one for each child."""

import copy
import html
import re

from ministack.services import cloudformation
from ministack.services.cloudformation import changesets, engine, handlers, stacks
from ministack.services.cloudformation.helpers import _p
from nested_stacks import NESTED_STACK, adopt, child_name
from patching import around, stack_named, with_elements
from resource_types import SCALING_POLICY, SCALING_TARGET, SERVICE

_SCALED = ("ResourceId", "ScalableDimension", "ServiceNamespace")
_CREATE_ONLY = {
    NESTED_STACK: (),
    SERVICE: ("Cluster", "LaunchType", "Role", "SchedulingStrategy", "ServiceName"),
    SCALING_TARGET: _SCALED,
    SCALING_POLICY: (*_SCALED, "PolicyName", "ScalingTargetId"),
}
_ITS_TEMPLATE = "its template"
_AUTOMATIC = {
    "Target": {"Attribute": "Properties", "RequiresRecreation": "Never"},
    "Evaluation": "Dynamic",
    "ChangeSource": "Automatic",
}
_PLACEHOLDER = "{{IntrinsicFunction:"
_NO_CHANGES = "The submitted information didn't contain changes. Submit different information to create a change set."


@around("_property_recreation", stacks)
def _recreation(known, resource_type, name):
    if resource_type == "AWS::ECS::TaskDefinition":
        return "Never" if name == "Tags" else "Always"
    if resource_type in _CREATE_ONLY:
        return "Always" if name in _CREATE_ONLY[resource_type] else "Never"
    return known(resource_type, name)


@around("_diff_resources", changesets)
def _list_every_child(diff, old, new, *more):
    """A child's template may have changed, and so may whatever takes its outputs."""
    new = copy.deepcopy(new)
    for resource in (each for each in new.get("Resources", {}).values() if each["Type"] == NESTED_STACK):
        resource["Properties"][_ITS_TEMPLATE] = True
    changes = diff(old, new, *more)
    for details in (each["ResourceChange"].get("Details", []) for each in changes):
        details[:] = [_AUTOMATIC if each["Target"].get("Name") == _ITS_TEMPLATE else each for each in details]
    return changes


@around("_resolve_parameters", changesets)
def _accept_placeholders(resolve, template, given, previous):
    unknown = {each["Key"]: {"Type": "String"} for each in given if _PLACEHOLDER in each.get("Value", "")}
    return resolve({**template, "Parameters": template.get("Parameters", {}) | unknown}, given, previous)


def _child_parameters(change_set, parent, written):
    """What comes from a resource that the change set touches isn't known yet."""
    changes = {each["ResourceChange"]["LogicalResourceId"]: each["ResourceChange"] for each in change_set["Changes"]}
    resources = copy.deepcopy(parent["_resources"])
    for name, attribute in engine._intrinsic_references(written):
        if name not in changes:
            continue
        resource, place = resources.setdefault(name, {"Attributes": {}}), f"{_PLACEHOLDER}{parent['StackName']}/{name}"
        if attribute:
            resource["Attributes"][attribute] = f"{place}.{attribute}/Fn::GetAtt}}}}"
        elif changes[name].get("Replacement") != "False":
            resource["PhysicalResourceId"] = f"{place}/Ref}}}}"
    template, values = change_set["_template"], change_set["_resolved_params"]
    scope = (values, engine._evaluate_conditions(template, values), template.get("Mappings", {}))
    return engine._resolve_refs(copy.deepcopy(written), resources, *scope, parent["StackName"], parent["StackId"])


def _made(reply):
    return cloudformation._change_sets[re.search("<Id>(.*)</Id>", reply[2].decode())[1]]


def _create_for_child(change_set, change):
    parent, logical_id = stack_named(change_set["StackName"]), change["LogicalResourceId"]
    properties = _child_parameters(change_set, parent, change_set["_template"]["Resources"][logical_id]["Properties"])
    existing = handlers._resolve_stack(change["PhysicalResourceId"]) if "PhysicalResourceId" in change else {}
    request = {
        "StackName": existing.get("StackName") or child_name(parent, logical_id),
        "ChangeSetName": f"{change_set['ChangeSetName']}-{logical_id}",
        "ChangeSetType": "UPDATE" if existing else "CREATE",
        "TemplateURL": properties["TemplateURL"],
    }
    for number, (key, value) in enumerate(properties.get("Parameters", {}).items(), 1):
        request[f"Parameters.member.{number}.ParameterKey"] = key
        request[f"Parameters.member.{number}.ParameterValue"] = str(value)
    for number, capability in enumerate(change_set["Capabilities"], 1):
        request[f"Capabilities.member.{number}"] = capability
    reply = changesets._create_change_set({key: [value] for key, value in request.items()})
    if reply[0] == 200:
        made = _made(reply)
        adopt(parent, stack_named(made["StackName"]))
    else:
        arn = f"{change_set['ChangeSetId']}-{logical_id}"
        reason = html.unescape(re.search("<Message>(.*)</Message>", reply[2].decode(), re.DOTALL)[1])
        made = {key: request[key] for key in ("StackName", "ChangeSetName")} | {"Changes": [], "StatusReason": reason}
        made.update(ChangeSetId=arn, StackId=existing.get("StackId", ""), CreationTime=change_set["CreationTime"])
        cloudformation._change_sets[arn] = made
        made["Status"] = "FAILED"
    root = change_set.get("RootChangeSetId", change_set["ChangeSetId"])
    made.update(ExecutionStatus="UNAVAILABLE", ParentChangeSetId=change_set["ChangeSetId"], RootChangeSetId=root)
    return made


def _include_children(change_set):
    """A failed child's reason is only in its own change set."""
    children = change_set["_children"] = {}
    change_set["IncludeNestedStacks"] = "true"
    changes = [each["ResourceChange"] for each in change_set["Changes"]]
    for change in (each for each in changes if each["ResourceType"] == NESTED_STACK and each["Action"] != "Remove"):
        child = children[change["LogicalResourceId"]] = _create_for_child(change_set, change)
        _include_children(child)
    unchanged = [name for name, each in children.items() if each["StatusReason"] == _NO_CHANGES]
    if failed := [each for name, each in children.items() if each["Status"] == "FAILED" and name not in unchanged]:
        reason = f"Nested change set {failed[0]['ChangeSetId']} was not successfully created: Currently in FAILED."
        change_set.update(Status="FAILED", ExecutionStatus="UNAVAILABLE", StatusReason=reason)
    elif changes and all(
        each["LogicalResourceId"] in unchanged and each["Details"] == [_AUTOMATIC] for each in changes
    ):
        change_set.update(Status="FAILED", ExecutionStatus="UNAVAILABLE", StatusReason=_NO_CHANGES)


def _descendants(change_set):
    children = list(change_set.get("_children", {}).values())
    return children + [each for child in children for each in _descendants(child)]


def _named(request):
    return changesets._find_change_set(_p(request, "ChangeSetName"), _p(request, "StackName"))[1] or {}


@around("CreateChangeSet", handlers._ACTION_HANDLERS)
def _create(create, request):
    reply = create(request)
    if reply[0] == 200 and _p(request, "IncludeNestedStacks") == "true":
        _include_children(_made(reply))
    return reply


@around("ExecuteChangeSet", handlers._ACTION_HANDLERS)
def _execute(execute, request):
    change_set = _named(request)
    if change_set.get("ExecutionStatus") == "AVAILABLE":
        stack_named(change_set["StackName"])["_planned"] = dict(change_set.get("_children", {}))
        for each in _descendants(change_set):
            del cloudformation._change_sets[each["ChangeSetId"]]
    return execute(request)


@around("DeleteChangeSet", handlers._ACTION_HANDLERS)
def _delete(delete, request):
    for each in _descendants(_named(request)):
        cloudformation._change_sets.pop(each["ChangeSetId"], None)
        if stack_named(each["StackName"]).get("StackStatus") == "REVIEW_IN_PROGRESS":
            del cloudformation._stacks[each["StackName"]]
    return delete(request)


@around("ListChangeSets", handlers._ACTION_HANDLERS)
@around("DescribeChangeSet", handlers._ACTION_HANDLERS)
def _describe(describe, request):
    reply = describe(request)
    for arn, each in cloudformation._change_sets.items():
        links = {key: each.get(key) for key in ("IncludeNestedStacks", "ParentChangeSetId", "RootChangeSetId")}
        reply = with_elements(reply, f"<ChangeSetId>{arn}</ChangeSetId>", **links)
    for name, child in _named(request).get("_children", {}).items():
        reply = with_elements(reply, f"<LogicalResourceId>{name}</LogicalResourceId>", ChangeSetId=child["ChangeSetId"])
    return reply
