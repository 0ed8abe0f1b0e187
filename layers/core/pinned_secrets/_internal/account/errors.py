"""What stops a question about the account, or leaves its answer incomplete."""

from pinned_secrets._internal.aws.errors import AwsError


class UsageError(Exception):
    """Its message is one line that says what to do."""


def failure(error: AwsError) -> str:
    """Why a call that the command can do without has failed."""
    if error.denied:
        return f"you lack the right {error.action}, which docs/operations.md lists"
    return " ".join(str(error).split()).rstrip(".")
