"""What in an application may write a variable's sources."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.macro.writers import Written
from pinned_secrets._internal.model.references import Source
from pinned_secrets_tools._internal.check.application import Application
from pinned_secrets_tools._internal.check.attributes import ATTACHMENT, PARAMETERS, ROTATION, SECRET
from pinned_secrets_tools._internal.check.evaluation import Evaluation
from pinned_secrets_tools._internal.check.overlay import Overlay
from pinned_secrets_tools._internal.check.values import STACKS, Resource

_MOST_NAMED = 3


@dataclass(frozen=True)
class SourceWriters:
    """What may write one variable's sources in this deploy. Variables with the same writers share one."""

    resources: frozenset[Resource] = frozenset()
    rewrite: bool = False
    """Whether one of them attaches or rotates a secret."""


class StackWriters:
    """For one stack's variables. It knows more than the macro: other stacks' resources, and names from exports."""

    def __init__(self, application: Application, evaluation: Evaluation) -> None:
        self._application, self._evaluation, self._values = application, evaluation, evaluation.values
        self._earlier = tuple(application.code_before(evaluation.values.path))
        self._shared = cache(self._gathered)

    def of(self, uses: Sequence[Use], sources: Sequence[Source], overlay: Overlay) -> SourceWriters:
        named = not any(self._values.stand_ins.is_vague(each.arn) for each in sources)
        found = list(filter(None, map(overlay.creator, sources)))
        for kind in (ATTACHMENT, ROTATION):
            found += (each for source in sources for each in overlay.naming(overlay.made_arn(source), kind))
        return self._shared(tuple(found), tuple(map(self._evaluation.writers.of, uses)), named)

    def _gathered(self, found: tuple[Resource, ...], written: tuple[Written, ...], named: bool) -> SourceWriters:
        resources = frozenset(found).union(self._earlier, *(self._narrow(each, named) for each in written))
        return SourceWriters(resources, any(each.type in (ATTACHMENT, ROTATION) for each in resources))

    def _narrow(self, written: Written, named: bool) -> list[Resource]:
        """Leaves out those of which the overlay tells all that they write."""

        def is_unseen(resource: Resource) -> bool:
            if resource.type in STACKS:
                return self._application.may_write_anything(resource)
            by_name = named and resource.type in (*PARAMETERS, SECRET) and resource.id not in written.certain
            return not by_name or self._values.stand_ins.is_vague(resource.attribute())

        names = (name for name in (*written.certain, *written.possible, *written.upstream) if name in self._values.made)
        return list(filter(is_unseen, map(self._values.resource, names)))


def listing(writers: Iterable[Resource], word: str) -> str:
    """`word` is "and" or "or"."""
    names = sorted(each.name for each in set(writers))
    more = [f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else []
    return f" {word} ".join([*dict.fromkeys(names[:_MOST_NAMED]), *more])
