"""What stops a command before it has an answer."""

from pinned_secrets._internal.account.errors import UsageError

__all__ = ["UsageError"]
