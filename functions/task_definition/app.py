"""The Lambda entry point of Custom::PinnedTaskDefinition."""

from pinned_secrets.resource.function import handle

handler = handle
