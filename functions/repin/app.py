"""The Lambda entry point of `repin`."""

from pinned_secrets._internal.repin.function import handle

handler = handle
