"""A resource's last event has the properties that it was given."""

import html
import json

from ministack.services import cloudformation
from ministack.services.cloudformation import handlers
from ministack.services.cloudformation.helpers import _p
from patching import around, with_elements


@around("DescribeStackEvents", handlers._ACTION_HANDLERS)
def _describe(describe, request):
    reply, stack = describe(request), handlers._resolve_stack(_p(request, "StackName")) or {}
    events = cloudformation._stack_events.get(stack.get("StackId"), ())
    last = {
        each["LogicalResourceId"]: each
        for each in events
        if each["ResourceStatus"] in ("CREATE_COMPLETE", "UPDATE_COMPLETE")
    }
    for name in last.keys() & stack.get("_resources", {}).keys():
        given = html.escape(json.dumps(stack["_resources"][name].get("Properties", {}), default=str))
        reply = with_elements(reply, f"<EventId>{last[name]['EventId']}</EventId>", ResourceProperties=given)
    return reply
