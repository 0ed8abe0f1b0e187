"""Registering copies in a family, whose latest revision must keep its code: schedules and pipelines take that one.

A copy of older code is followed at once by a copy of the latest. They are sealed only when it is certain that they
buried no release, and are deregistered otherwise. If even that fails, the next repin finds them unsealed and goes on.
"""

from collections.abc import Sequence
from itertools import chain

from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.ownership import is_pipelines, owner_of
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import FAULT_ATTEMPTS, Aws
from pinned_secrets._internal.model.problems import Problem, Refusal
from pinned_secrets._internal.model.revisions import Revision, number_of
from pinned_secrets._internal.repin.copying import Copy
from pinned_secrets._internal.stored.records import IMAGES, inheritable
from pinned_secrets._internal.stored.repins import RepinRecord, code_of, has_latest_code, repin_on

_NEWEST = 5
"""How far back to look for a copy that will do, or for a release that came meanwhile."""
_MOST_TAGS = 50


class Overtaken(Exception):
    """Someone else registered a revision meanwhile, and a copy came after it."""


class Family:
    """One look at a family's ACTIVE revisions."""

    def __init__(self, inventory: Inventory, name: str) -> None:
        self._inventory, self._aws, self._name = inventory, inventory.aws, name
        self._arns = ecs.list_revisions(self._aws, name, enough=1)
        self._made: dict[str, RepinRecord] = {}
        """What is yet to be sealed, oldest first."""
        self._attempted, self._depth = False, _NEWEST
        described = (each for each in map(self._describe, self._arns) if each and each.active)
        self.latest = next(filter(has_latest_code, described), None)
        """The newest revision that has the code which belongs on top."""

    def register(self, owner: str, copies: Sequence[Copy], latest: Copy | None) -> dict[str, str]:
        """The ARN to run in each original's place. Then call `seal`, or else `undo`. Raises `Overtaken`."""
        self._depth += len(copies)
        wanted = [(each, self._record(owner, each)) for each in copies]
        last = latest and (latest, self._record(owner_of(latest.original), latest))
        arns = {each.original.arn: self._ensure(each, record, among=self._newest()) for each, record in wanted}
        if last:
            arns[last[0].original.arn] = self._ensure(*last, among=self._newest()[:1], on_top=True)
        self._refuse_if_overtaken()
        return arns

    def seal(self) -> None:
        """The newest first, so that a failure never leaves older code on top."""
        top = self._newest()[:1]
        for arn, record in reversed(list(self._made.items())):
            ecs.tag(self._aws, arn, record.sealed(arn, latest=arn in top).tags())
        self._made.clear()

    def undo(self, aws: Aws) -> bool:
        """Returns whether it could. The oldest goes first, so that older code is never on top."""
        if not self._attempted:
            return True
        try:
            listed = ecs.list_revisions(aws, self._name, enough=1)[: len(self._made) + _NEWEST]
            strays = (each for each in ecs.describe_all(aws, set(listed) - set(self._arns)) if _is_unsealed(each))
            for arn in sorted({*self._made, *(each.arn for each in strays)}, key=number_of):
                ecs.deregister(aws, arn)
        except (AwsError, OutOfTime):
            return False
        return True

    def _describe(self, name: str) -> Revision | None:
        return next(iter(self._inventory.revisions([name])), None)

    def _newest(self) -> list[str]:
        return sorted({*self._made, *self._arns[: self._depth]}, key=number_of, reverse=True)

    def _record(self, owner: str, copy: Copy) -> RepinRecord:
        record = RepinRecord(owner, number_of(code_of(copy.original)), is_pipelines(copy.original))
        if len(inheritable(copy.original.tags) | record.tags()) > _MOST_TAGS:
            message = f"it has too many tags: a copy needs 2 of ECS's {_MOST_TAGS}. Release it with fewer."
            raise Refusal([Problem(copy.original.name, message, code="limit")])
        return record

    def _ensure(self, copy: Copy, record: RepinRecord, *, among: list[str], on_top: bool = False) -> str:
        if copy.is_in(copy.original) and not on_top:
            return copy.original.arn
        found = self._find(copy, among)
        arn = found.arn if found else self._register(copy, record)
        if not found or _is_unsealed(found):
            self._made[arn] = record
        return arn

    def _find(self, copy: Copy, among: list[str]) -> Revision | None:
        code = number_of(code_of(copy.original))
        made_of_other_code = {arn for arn, record in self._made.items() if record.code != code}
        later = (arn for arn in among if number_of(arn) >= code and arn not in made_of_other_code)
        same_code = (each for each in map(self._describe, later) if each and code_of(each) == code_of(copy.original))
        return next((each for each in same_code if each.active and copy.is_in(each)), None)

    def _register(self, copy: Copy, record: RepinRecord) -> str:
        """ECS has no idempotency token. So before another try, look for what a lost reply left."""
        tags, self._attempted = inheritable(copy.original.tags) | record.tags(), True
        if IMAGES in copy.original.tags and len(tags) < _MOST_TAGS:
            tags[IMAGES] = copy.original.tags[IMAGES]
        for attempt in self._aws.clock.attempts(self._aws.deadline):
            if attempt > 1:
                listed = ecs.list_revisions(self._aws, self._name, enough=1)[:_NEWEST]
                if found := self._find(copy, [arn for arn in listed if arn not in (*self._arns, *self._made)]):
                    return found.arn
            try:
                return ecs.register(self._aws, copy.request, tags)
            except AwsError as error:
                if not error.uncertain or attempt == FAULT_ATTEMPTS:
                    raise
        raise OutOfTime("registering a revision")

    def _refuse_if_overtaken(self) -> None:
        """Numbers have no gaps, so this takes no call unless someone else has used one."""
        ours = set(map(number_of, self._made))
        floor = number_of(self.latest.arn) if self.latest else 0
        seen = set(map(number_of, self._arns))
        below = (range(each - 1, max(floor, each - 1 - _NEWEST), -1) for each in ours)
        for number in sorted(set(chain(*below)) - ours - seen):
            other = self._describe(f"{self._name}:{number}")
            if other and other.active and not _is_unsealed(other):
                raise Overtaken


def _is_unsealed(revision: Revision) -> bool:
    record = repin_on(revision)
    return record is not None and not record.seal
