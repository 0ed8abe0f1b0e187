"""What the running command was given and where it has looked, for whatever prints."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from pinned_secrets._internal.model.references import Location


@dataclass
class Invocation:
    """One run of a command."""

    flags: dict[str, str] = field(default_factory=dict)
    """`--region` and `--profile` if they were typed, with their values quoted for a shell."""
    homes: list[Location] = field(default_factory=list)
    """Where it is working now."""


_CURRENT: ContextVar[Invocation] = ContextVar("invocation")


def current() -> Invocation:
    return _CURRENT.get(None) or Invocation()


@contextmanager
def invoking() -> Iterator[None]:
    token = _CURRENT.set(Invocation())
    try:
        yield
    finally:
        _CURRENT.reset(token)


def place() -> str:
    """As in `account 111122223333, eu-west-1`. Every empty answer and every question names it."""
    homes = current().homes
    return f"account {homes[0].account}, {' and '.join(home.region for home in homes)}" if homes else ""
