"""What stops a command, told in a line."""

from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets_tools._internal.errors import UsageError

EXPECTED = (AwsError, UsageError, OutOfTime)
"""Any other exception is a bug."""
_ADVICE = {
    "NoCredentialsError": "Sign in to AWS, or give --profile.",
    "ExpiredToken": "Sign in to AWS again.",
    "AccessDenied": "docs/operations.md lists the rights that each command needs.",
}


def explained(error: Exception) -> str:
    if not isinstance(error, AwsError):
        return str(error)
    advice = next((text for code, text in _ADVICE.items() if error.code.startswith(code)), "")
    return f"{' '.join(str(error).split()).rstrip('.')}. {advice}".rstrip()
