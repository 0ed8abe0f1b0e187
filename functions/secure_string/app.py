"""The Lambda entry point of Custom::PinnedSecureString."""

from pinned_secrets._internal.resources.secure_string.function import handle

handler = handle
