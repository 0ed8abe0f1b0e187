"""The Lambda entry point of Custom::PinnedTaskDefinition."""

from pinned_secrets._internal.resources.task_definition.function import handle

handler = handle
