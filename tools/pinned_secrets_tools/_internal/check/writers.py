"""What in an application may write a variable's sources."""

from collections.abc import Iterable, Sequence
from functools import cache

from pinned_secrets._internal.macro.uses import Use
from pinned_secrets._internal.macro.writers import Written
from pinned_secrets._internal.model.references import Source
from pinned_secrets_tools._internal.check.application import Application
from pinned_secrets_tools._internal.check.attributes import ATTACHMENT, PARAMETERS, ROTATION, SECRET, STACKS
from pinned_secrets_tools._internal.check.evaluation import Evaluation
from pinned_secrets_tools._internal.check.overlay import Overlay
from pinned_secrets_tools._internal.check.values import Resource

_MOST_NAMED = 3


class StackWriters:
    """For one stack's variables. It knows more than the macro: other stacks' resources, and names from exports."""

    def __init__(self, application: Application, evaluation: Evaluation) -> None:
        self._application, self._evaluation, self._values = application, evaluation, evaluation.values
        self._earlier = tuple(application.code_before(evaluation.values.path))
        self._narrowed = cache(self._narrow)

    def of(self, uses: Sequence[Use], sources: Sequence[Source], overlay: Overlay) -> list[Resource]:
        named = not any(self._values.stand_ins.is_vague(each.arn) for each in sources)
        found = [*self._earlier, *filter(None, map(overlay.creator, sources))]
        for kind in (ATTACHMENT, ROTATION):
            found += (each for source in sources for each in overlay.naming(overlay.made_arn(source), kind))
        for use in uses:
            found += self._narrowed(self._evaluation.writers.of(use), named)
        return found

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
