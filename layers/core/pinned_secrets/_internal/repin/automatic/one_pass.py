"""One pass: a look at the services that have asked, and the moves that are due."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pinned_secrets._internal.account.errors import UsageError
from pinned_secrets._internal.account.inventory import Inventory
from pinned_secrets._internal.account.pins import pins_in
from pinned_secrets._internal.account.stacks import all_stacks
from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets._internal.aws.clock import RATE_LIMITS
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.log import logger
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.problems import Refusal
from pinned_secrets._internal.model.references import Location
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.repin import switching
from pinned_secrets._internal.repin.automatic.followers import (
    Sighting,
    definitions_run_by,
    rollout_of,
    sightings,
    version_of,
)
from pinned_secrets._internal.repin.automatic.scope import covers
from pinned_secrets._internal.repin.automatic.stages import Rollout, SecretVersion, State, Step, listed, next_steps
from pinned_secrets._internal.repin.bindings import unversioned
from pinned_secrets._internal.repin.client import ask
from pinned_secrets._internal.repin.protocol import REPIN, RepinRequest
from pinned_secrets._internal.stored.repins import repin_on
from pinned_secrets._internal.stored.switches import Switch, switch_on, with_switch

_QUIET_SECONDS = 10
"""How long a new version is left, in case it is one of a burst."""
_MOST_LOOKS = 3
_MOVE_SECONDS = 320
"""The longest that the repin function may take."""
_FAULTS = ("aws-error", "bug", "unfinished")
_SERVICE_CHANGED = Step(State.WAITING, "It changed during this pass.")
_SECRET_CHANGED = Step(State.WAITING, "A secret changed again during this pass.")


@dataclass
class Summary:
    """What a pass has found and done."""

    steps: dict[str, Step] = field(default_factory=dict)
    switched: dict[str, str] = field(default_factory=dict)
    """The revision that each service was switched to."""
    failed: list[str] = field(default_factory=list)
    """The services whose move met a fault."""
    finished: bool = True

    @property
    def behind(self) -> int:
        return sum(step.state is not State.CURRENT for step in self.steps.values())

    def as_json(self) -> dict[str, Any]:
        services = [
            {"service": name, "state": step.state.value, "why": step.why}
            for name, step in sorted(self.steps.items())
            if step.state is not State.CURRENT
        ]
        counts = {"asked": len(self.steps), "behind": self.behind}
        return counts | {
            "switched": self.switched,
            "failed": self.failed,
            "finished": self.finished,
            "services": services,
        }


def run_pass(aws: Aws, home: Location, clusters: Collection[str], changed_at: float | None) -> Summary:
    """`changed_at` is the time of the write that started it, or 0. With `None`, it doesn't wait for a burst to end."""
    covered = [arn for arn in ecs.clusters(aws) if covers(clusters, arn)]
    services = ecs.all_services(aws, covered)
    # Metadata lags a write. It is read after the revisions, which in a large account takes long enough.
    _, reads_a_second = RATE_LIMITS["ecs:read"]
    if changed_at and _wait_for_quiet(aws, changed_at - len(services) / reads_a_second):
        services = ecs.all_services(aws, covered)
    for looks_left in reversed(range(_MOST_LOOKS)):
        inventory, stacks = Inventory(aws, home), all_stacks(aws) if services else []
        seen = sightings(inventory, services, definitions_run_by(inventory, services, stacks), stacks)
        newest_write = max((each.newest_write for each in seen), default=0) / 1000
        if changed_at is None or not looks_left or not _wait_for_quiet(aws, newest_write):
            break
        services = ecs.all_services(aws, covered)
    return _Mover(inventory, seen).move_all()


def _wait_for_quiet(aws: Aws, written_at: float) -> bool:
    """Returns whether it had to wait."""
    seconds = min(written_at - aws.clock.now(), 0) + _QUIET_SECONDS
    if seconds > 0:
        aws.clock.sleep(seconds)
    return seconds > 0


class _Mover:
    """Makes one move at a time, and decides again after each."""

    def __init__(self, inventory: Inventory, seen: Sequence[Sighting]) -> None:
        self._inventory, self._aws = inventory, inventory.aws
        self._seen = {each.follower.name: each for each in seen}
        self._followers = [each.follower for each in seen]
        self._summary = Summary()
        self._done: dict[str, Step] = {}

    def move_all(self) -> Summary:
        for sighting in self._seen.values():
            for revision in sighting.left:
                self._note(revision, sighting.follower.name, Switch.BACK)
        left = self._aws.deadline - self._aws.clock.now()
        last_start = self._aws.deadline - min(_MOVE_SECONDS, left / 2)
        while True:
            steps = next_steps(self._followers) | self._done
            due = [name for name, step in steps.items() if step.takes]
            if not due or (self._done and self._aws.clock.now() > last_start):
                later = dict.fromkeys(due, Step(State.WAITING, "The next pass will move it."))
                return replace(self._summary, steps=steps | later, finished=not due)
            name = max(due, key=lambda each: self._seen[each].follower.wants_tasks)
            self._settle(name, steps[name].takes)

    def _settle(self, name: str, takes: frozenset[SecretVersion]) -> None:
        """A service that may be deploying the versions by now keeps its turn. Any other makes way."""
        follower = self._seen[name].follower
        try:
            step = self._move(self._seen[name], takes)
            keeps_turn = step.state is State.MOVING or step in (_SERVICE_CHANGED, _SECRET_CHANGED)
        except (AwsError, OutOfTime, UsageError) as error:
            self._summary.failed.append(name)
            step = Step(State.WAITING, f"{str(error).rstrip('.')}. The next pass will try again.")
            keeps_turn = isinstance(error, AwsError) and error.uncertain
        self._done[name] = step
        logger().info("Tried a move", ecs_service=name, state=step.state.value, why=step.why)
        if keeps_turn:
            follower = replace(follower, holds=follower.holds | takes, rollout=Rollout.IN_PROGRESS)
        else:
            random.shuffle(self._followers)  # So that services which can't move never use up every pass.
        follower = replace(follower, waits_for=step.why)
        self._followers = [follower if each.name == name else each for each in self._followers]

    def _move(self, sighting: Sighting, takes: frozenset[SecretVersion]) -> Step:
        target, name, old = sighting.target, sighting.follower.name, sighting.target.revision.arn
        sources = (pin.source for pin in target.pins if pin.source and version_of(pin.source, pin.current) in takes)
        secrets = tuple(dict.fromkeys(map(unversioned, sources)))
        reply = ask(self._aws, RepinRequest(REPIN, target.owner, (old,), secrets))
        if problems := reply.problems_of(old):
            codes = {each.code for each in problems}
            if codes.intersection(_FAULTS):
                raise UsageError(str(Refusal(problems)))
            return Step(State.WAITING if codes <= {"stack-state", "overtaken"} else State.HELD, str(Refusal(problems)))
        if reply.copies[old] == old:
            return Step(State.WAITING, "It needs no new revision for now.")
        copy = Inventory(self._aws, self._inventory.home).revision(reply.copies[old])
        if not self._adds_only(sighting, copy, takes):
            return _SECRET_CHANGED

        service = switching.find_service(self._aws, sighting.service.cluster, sighting.service.name)
        scaled_up = bool(service.desired_count) and not sighting.follower.wants_tasks
        if service.running != old or rollout_of(service) is Rollout.IN_PROGRESS or scaled_up:
            return _SERVICE_CHANGED
        if not switching.switch_unless_released(self._aws, service, copy.arn):
            return _SERVICE_CHANGED
        self._summary.switched[name] = copy.name
        self._note(copy, name, Switch.TO)
        return Step(State.MOVING, f"It was switched to {copy.name}, which has {listed(takes)}.")

    def _adds_only(self, sighting: Sighting, copy: Revision, takes: Collection[SecretVersion]) -> bool:
        """The function takes what is current by then. A later version than was chosen must be staged in its turn."""
        changed = set(copy.slots) - set(sighting.target.revision.slots)
        found = ssm.describe(self._aws, [slot.snapshot for slot in changed if slot.snapshot], expected=True)
        stored = {each.name: self._inventory.stored(each) for each in found.values()}
        allowed = {*takes, *(version_of(pin.source) for pin in sighting.target.pins if pin.source)}
        return all(
            pin.source and version_of(pin.source) in allowed for each in changed for pin in pins_in(each, stored)
        )

    def _note(self, revision: Revision, name: str, switch: Switch) -> None:
        """Only on a repinned revision: a stack's own may need all of its tags."""
        if not (repin_on(revision) and revision.active) or switch_on(revision, name) is switch:
            return
        try:
            tags = with_switch(revision, name, switch)
            ecs.tag(self._aws, revision.arn, tags)
            revision.tags.update(tags)
        except (AwsError, OutOfTime) as error:
            logger().warning("Only ECS's history will tell of this switch", ecs_service=name, why=str(error))
