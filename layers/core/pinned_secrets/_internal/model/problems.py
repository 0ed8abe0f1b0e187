"""The user's mistakes. Any other exception is AWS's refusal or a bug."""

from collections.abc import Iterable
from dataclasses import dataclass

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """One mistake, and where it is."""

    where: str
    """In the user's names, such as `Task/web/DB_PASSWORD`."""
    message: str
    """What is wrong, and how to fix it."""
    path: Path = ()
    """The place in the template, if known."""
    code: str = ""
    """Its kind, for programs: one of those in docs/reference.md. A message may be reworded, and a code never is."""


class Invalid(Exception):
    """A mistake found by code that doesn't know where it is. The caller makes a `Problem` of it."""

    def __init__(self, *args: object, code: str = "") -> None:
        super().__init__(*args)
        self.code = code

    def at(self, where: str, path: Path = ()) -> Problem:
        return Problem(where, str(self), path, code=self.code)


class Refusal(Exception):
    """Every problem that was found, in one message. Places with the same problem share a line."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        places: dict[str, list[str]] = {}
        for problem in self.problems:
            path = f" (at {'/'.join(map(str, problem.path))})" if problem.path else ""
            places.setdefault(problem.message, []).append(problem.where + path)
        super().__init__("\n".join(f"{', '.join(where)}: {message}" for message, where in places.items()))
