"""The Lambda entry point of the automatic pass."""

from pinned_secrets._internal.repin.automatic.function import handle

handler = handle
