"""The Lambda entry point of the PinnedSecrets macro."""

from pinned_secrets._internal.resources.macro import handle

handler = handle
