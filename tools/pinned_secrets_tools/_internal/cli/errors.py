"""What stops a command, told in a line."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import CALL_LOG
from pinned_secrets_tools._internal.cli.output import Exit, complain, say
from pinned_secrets_tools._internal.errors import UsageError

EXPECTED = (AwsError, UsageError, OutOfTime)
"""Any other exception is a bug."""
_LEFT_TO_TYPER = (typer.Exit, typer.Abort, typer.TyperException, BrokenPipeError, EOFError)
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


@contextmanager
def reporting(*, debug: bool, embedded: bool) -> Iterator[None]:
    """Turns an exception into a line and exit code 2. A program that embeds the commands gets a bug as it is."""
    handler = _ShowCalls()
    if debug:
        CALL_LOG.setLevel(logging.DEBUG)
        CALL_LOG.addHandler(handler)
    try:
        yield
    except _LEFT_TO_TYPER:
        raise
    except Exception as error:
        if embedded and not debug and not isinstance(error, EXPECTED):
            raise
        if debug:
            say(_traceback(error), stderr=True, whole=True)
        complain(explained(error) if isinstance(error, EXPECTED) else _unexpected(error, debug=debug))
        raise typer.Exit(Exit.ERROR) from None
    finally:
        CALL_LOG.setLevel(logging.NOTSET)
        CALL_LOG.removeHandler(handler)


class _ShowCalls(logging.Handler):
    """Prints the log of AWS calls."""

    def emit(self, record: logging.LogRecord) -> None:
        say(f"debug: {record.getMessage()}", stderr=True)


def _unexpected(error: Exception, *, debug: bool) -> str:
    advice = "Please report this bug." if debug else "Run it again with --debug."
    return f"unexpected {type(error).__name__}. {advice}"


def _traceback(error: BaseException) -> str:
    """Without the exception's text, which can quote a value."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    cause = f"{_traceback(error.__cause__)}\n\nThat led to:\n" if error.__cause__ else ""
    return f"{cause}Traceback (most recent call last):\n{frames}{type(error).__name__}"
