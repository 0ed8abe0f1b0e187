"""One use of a secret in a task definition, and what can be told of it before the deploy."""

import re
from dataclasses import dataclass, replace
from typing import Any

from pinned_secrets._internal.model.problems import Invalid, Problem
from pinned_secrets._internal.model.references import Kind, Parameter, Source, parse
from pinned_secrets._internal.template.branches import Place
from pinned_secrets._internal.template.naming import THROUGH_SSM
from pinned_secrets._internal.template.scope import Scope
from pinned_secrets._internal.template.text import Text, atoms, sketch


@dataclass
class Use:
    """One reference or `ValueFrom`, at its place in the template."""

    definition: str
    container: str
    variable: str
    place: Place
    taken: bool | None
    """Whether this deploy takes the branch that it is in."""
    kind: Kind | None
    text: Text
    entry: dict[str, Any]
    """The object in the output that holds its `ValueFrom`."""
    source: Source | None = None
    exact: bool = False
    """If not, `source` has the right form but may have the wrong name."""
    pinned: bool = False
    version: str = ""
    """Empty for a pinned use whose version is known only at deploy time."""
    unchecked: bool = False
    """Whether the setting `Unchecked` names it, so that it stays as it is written."""
    declared_by: str = ""
    """The declared secret whose `Version` it takes."""

    def problem(self, message: str, code: str = "") -> Problem:
        return Problem(f"{self.definition}/{self.container}/{self.variable}", message, self.place.path, code=code)

    def identify(self, scope: Scope, *, pin: bool) -> None:
        """Works out the source. Raises `Invalid` if the text is certain to be refused."""
        drawn, self.exact = sketch(self.text, scope)
        if not self.exact:  # In `parameter${Name}`, the name brings the slash.
            drawn = drawn.replace(":parameterx", ":parameter/x")
        try:
            self.source = parse(drawn, scope.home if self.exact else replace(scope.home, account=""), self.kind)
        except Invalid:
            self.pinned = pin
            if self._wrong_as_written() or (self.exact and self.taken):
                raise
            return
        if self.kind is Kind.SSM_SECURE and self.source.name.startswith(THROUGH_SSM):
            raise Invalid(
                f"ssm-secure can't read a Secrets Manager secret through {THROUGH_SSM}. "
                "Write {{resolve:secretsmanager:secret-id}}, or put the secret's ARN in Secrets.",
                code="bad-reference",
            )
        self.version = self.source.version
        selected = isinstance(self.source, Parameter) and bool(self.source.selector)
        floats = isinstance(self.source, Parameter) and not self.source.pinnable and self.kind is None
        self.pinned = selected or (pin and not floats)

    def _wrong_as_written(self) -> bool:
        if self.taken is None and self.kind is not Kind.SSM_SECURE:
            return False  # It may be a placeholder, in a branch that is never taken. The resource will see.
        if all(isinstance(piece, str) for piece in self.text):
            return "{{resolve:" not in "".join(map(str, self.text))
        if self.kind is not Kind.SSM_SECURE:
            return False
        spaced = any(isinstance(atom, str) and re.search(r"\s", atom) for atom in atoms(self.text))
        last = self.text[-1]
        return spaced or (isinstance(last, str) and re.search(r":0*\Z", last) is not None)
