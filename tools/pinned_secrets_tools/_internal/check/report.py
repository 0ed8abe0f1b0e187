"""What `check` finds, and the verdict that each kind of problem gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from pinned_secrets._internal.access import Finding, Verdict
from pinned_secrets._internal.model.problems import Path, Problem

VERDICTS = {
    "access-unknown": Verdict.UNKNOWN,
    "known-at-deploy": Verdict.UNKNOWN,
    "may-be-written": Verdict.UNKNOWN,
    "nested-unknown": Verdict.UNKNOWN,
    "newer-format": Verdict.UNKNOWN,
    "not-read": Verdict.UNKNOWN,
    "role-tags-unread": Verdict.UNKNOWN,
    "unchecked": Verdict.UNKNOWN,
    "unreadable": Verdict.UNKNOWN,
    "auto-repin-off": Verdict.ALLOW,
    "family-owned": Verdict.ALLOW,
    "image-can-expire": Verdict.ALLOW,
    "image-can-move": Verdict.ALLOW,
    "no-longer-pinned": Verdict.ALLOW,
    "no-value": Verdict.ALLOW,
    "not-pinned": Verdict.ALLOW,
    "nothing-to-pin": Verdict.ALLOW,
    "rotates": Verdict.ALLOW,
    "stack-busy": Verdict.ALLOW,
    "undoes-release": Verdict.ALLOW,
    "undoes-rollback": Verdict.ALLOW,
    "unread-snippet": Verdict.ALLOW,
    "unsafe-characters": Verdict.ALLOW,
}
"""By code. One that allows is a warning, and any that isn't here denies."""


def verdict_of(code: str) -> Verdict:
    return VERDICTS.get(code, Verdict.DENY)


def finding_of(reason: str, *, code: str) -> Finding:
    return Finding(verdict_of(code), None, reason, code=code)


@dataclass(frozen=True)
class Note:
    """An error, a doubt or a warning, and its place in the template."""

    where: str
    line: int
    message: str
    code: str = ""


@dataclass(frozen=True)
class Variable:
    """One source of one variable. A value that is made of several has one of these for each."""

    definition: str
    container: str
    name: str
    line: int
    source: str | None
    pinned: bool
    version: str | None
    """`None` if it floats, or is known only at deploy time."""
    verdict: Verdict
    action: str | None
    reason: str
    fix: str | None
    floats_because: str | None = None
    """Why `PinAll` leaves it floating."""
    unchecked: bool = False
    """If so, its verdict is unknown, and doesn't count: the deploy doesn't look at it either."""
    code: str | None = None
    """`None` if it is allowed."""


@dataclass(frozen=True)
class Report:
    """The findings on one template."""

    variables: list[Variable] = field(default_factory=list)
    errors: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    doubts: list[Note] = field(default_factory=list)
    """What is unknown, beside variables."""

    @property
    def objections(self) -> list[Variable]:
        """The variables that will, or may, stop the deploy."""
        return [each for each in self.variables if each.verdict is not Verdict.ALLOW and not each.unchecked]

    @property
    def verdict(self) -> Verdict:
        of_notes = Verdict.DENY if self.errors else Verdict.UNKNOWN if self.doubts else Verdict.ALLOW
        return worst([of_notes, *(each.verdict for each in self.objections)])


def with_problems(report: Report, problems: Iterable[Problem], line: Callable[[Path], int]) -> Report:
    notes = {Verdict.DENY: [*report.errors], Verdict.UNKNOWN: [*report.doubts], Verdict.ALLOW: [*report.warnings]}
    for note in dict.fromkeys(Note(each.where, line(each.path), each.message, each.code) for each in problems):
        notes[verdict_of(note.code)].append(note)
    return replace(report, errors=notes[Verdict.DENY], doubts=notes[Verdict.UNKNOWN], warnings=notes[Verdict.ALLOW])


def worst(verdicts: list[Verdict]) -> Verdict:
    return next((each for each in (Verdict.DENY, Verdict.UNKNOWN) if each in verdicts), Verdict.ALLOW)
