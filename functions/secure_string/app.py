"""The Lambda entry point of Custom::PinnedSecureString."""

from pinned_secrets._secure_string.function import handle

handler = handle
