"""What `check` finds."""

from dataclasses import dataclass, field

from pinned_secrets._internal.access import Verdict


@dataclass(frozen=True)
class Note:
    """An error or a warning, and its place in the template."""

    where: str
    line: int
    message: str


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


@dataclass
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


def worst(verdicts: list[Verdict]) -> Verdict:
    return next((each for each in (Verdict.DENY, Verdict.UNKNOWN) if each in verdicts), Verdict.ALLOW)
