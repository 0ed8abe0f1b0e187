"""An update that would change or remove an export that another stack imports is rolled back."""

from ministack.services import cloudformation
from ministack.services.cloudformation import handlers, stacks
from patching import around, stack_named


def _importers(export):
    live = (each for each in cloudformation._stacks.values() if each["StackStatus"] != "DELETE_COMPLETE")
    return [each["StackName"] for each in live if export in handlers._imported_export_names(each, each["StackName"])]


@around("_resolve_stack_outputs", stacks)
def _resolve_outputs(resolve, *arguments):
    outputs, exports = resolve(*arguments)
    stack = stack_named(arguments[-2])
    for old in (each for each in stack["Outputs"] if "ExportName" in each):
        name = old["ExportName"]
        if exports.get(name, {}).get("Value") != old["OutputValue"] and (importers := _importers(name)):
            verb = "updated" if name in exports else "deleted"
            stack["_export_in_use"] = f"Export {name} cannot be {verb} as it is in use by {', '.join(importers)}"
            raise ValueError(stack["_export_in_use"])
    return outputs, exports


@around("_add_event", stacks)
def _add_event(add, stack_id, stack_name, logical_id, resource_type, status, *more, **named):
    """The stack goes straight to its rollback, whose event gives the reason."""
    stack = stack_named(stack_name)
    if "_export_in_use" not in stack:
        add(stack_id, stack_name, logical_id, resource_type, status, *more, **named)
    elif status == "UPDATE_ROLLBACK_IN_PROGRESS" or stack["StackStatus"] == "UPDATE_FAILED":
        add(stack_id, stack_name, logical_id, resource_type, status, stack.pop("_export_in_use"), stack_id)
