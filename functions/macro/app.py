"""The Lambda entry point of the PinnedSecrets macro."""

from pinned_secrets.macro_function import handle

handler = handle
