"""Three-valued logic. `None` is unknown, and survives only where it could change the answer."""

from collections.abc import Iterable

Truth = bool | None


def any_of(truths: Iterable[Truth]) -> Truth:
    found = set(truths)
    return True if True in found else None if None in found else False


def all_of(truths: Iterable[Truth]) -> Truth:
    return negate(any_of(map(negate, truths)))


def negate(truth: Truth) -> Truth:
    return None if truth is None else not truth


def agreed(truths: Iterable[Truth]) -> Truth:
    """The answer, if every possibility gives the same one."""
    found = set(truths)
    return found.pop() if len(found) == 1 else None
