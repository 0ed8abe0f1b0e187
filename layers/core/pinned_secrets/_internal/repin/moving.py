"""Moving what uses a family onto repinned revisions. A release that comes meanwhile is repinned too, or wins."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from pinned_secrets._internal.account.errors import UsageError, failure
from pinned_secrets._internal.account.usage import UserKind
from pinned_secrets._internal.aws import ecs
from pinned_secrets._internal.aws.clock import Pacer
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.session import THREADS, Aws, chunks, in_parallel
from pinned_secrets._internal.model.problems import Problem, Refusal
from pinned_secrets._internal.model.revisions import family_of, short_name
from pinned_secrets._internal.repin import handover, switching
from pinned_secrets._internal.repin.client import ask
from pinned_secrets._internal.repin.plan import Target
from pinned_secrets._internal.repin.protocol import REPIN, RepinReply, RepinRequest
from pinned_secrets._internal.stored.repins import repin_on

_MOST_RELEASES = 3


class Ending(StrEnum):
    """What became of a target."""

    REPINNED = "repinned"
    IN_PLACE = "in-place"
    """It needs no new revision: its snapshots have been restored, or a release has moved it already."""
    HANDED_OVER = "handed-over"
    """Its revision is registered, and a command must be run to switch to it."""
    REFUSED = "refused"
    FAILED = "failed"
    """It was switched, and the deployment didn't succeed."""
    ERROR = "error"

    @property
    def stops(self) -> bool:
        return self in (Ending.REFUSED, Ending.FAILED, Ending.ERROR)


@dataclass(frozen=True)
class Move:
    """The end of one target's repin."""

    target: Target
    ending: Ending
    revision: str = ""
    """The ARN of what it runs now, or is to run."""
    problems: Sequence[Problem] = ()
    """Why it didn't move. If it did: why its family's latest revision didn't."""
    command: str = ""

    @property
    def reasons(self) -> list[str]:
        return [str(Refusal(self.problems))] if self.problems else []


def move_all(aws: Aws, families: Sequence[Sequence[Target]], *, keep_going: bool, wait: bool) -> Iterator[Move]:
    """One family first, and then several at a time. After a failure no more are begun, unless `keep_going`."""
    pacer = Pacer(aws.clock)
    by_name: dict[str, list[Sequence[Target]]] = {}
    for targets in families:  # Resources that share a family take turns, or one would bury the other's copies.
        by_name.setdefault(family_of(targets[0].revision.arn), []).append(targets)
    turns = list(by_name.values())

    def paced(targets: Sequence[Target]) -> list[Move]:
        """Throttling in the function would hold a copy of older code at the top of its family for longer."""
        for _ in {target.revision.arn for target in targets}:
            pacer.wait("ecs:RegisterTaskDefinition", aws.region)
        return move_family(aws, targets)

    for wave in (turns[:1], *chunks(turns[1:], THREADS)):
        found = in_parallel(lambda groups: [move for targets in groups for move in paced(targets)], wave)
        moves = [move for each in found for move in each]
        stop = False
        for move in moves:
            ended = _waited_for(aws, move) if wait else move
            stop |= ended.ending.stops
            yield ended
        if stop and not keep_going:
            return


def wait_for_earlier(aws: Aws, targets: Collection[Target], services: Collection[ecs.Service]) -> Iterator[Move]:
    """A run that was cut short has left deployments under way, whose old tasks still hold the old version."""
    unsettled = {str(each) for each in services if each.primary and not switching.settled(each)}
    for target in targets:
        user = target.user
        if user and user.name in unsettled and target.pins and not target.due and repin_on(target.revision):
            yield _waited_for(aws, Move(target, Ending.REPINNED, target.revision.arn))


def move_family(aws: Aws, targets: Sequence[Target]) -> list[Move]:
    """For targets of one resource and one family. It raises nothing that AWS or the function has answered."""
    try:
        reply = _repinned(aws, targets[0], [target.revision.arn for target in targets])
    except (AwsError, OutOfTime, UsageError) as error:
        return [_error(target, error) for target in targets]
    asked = {target.revision.arn for target in targets}
    of_latest = [each for arn, found in reply.problems.items() if arn not in ("", *asked) for each in found]
    moves = []
    for target in targets:
        try:
            move = _move(aws, target, reply)
        except (AwsError, OutOfTime, UsageError) as error:
            move = _error(target, error)
        moves.append(replace(move, problems=[*move.problems, *_about_latest(of_latest)]))
    return moves


def _move(aws: Aws, target: Target, reply: RepinReply) -> Move:
    old, user = target.revision.arn, target.user
    if problems := reply.problems_of(old):
        return _refused(target, problems)
    if user and user.kind is UserKind.SERVICE:
        return _move_service(aws, target, user.name, reply)
    new = reply.copies[old]
    if new == old:
        return Move(target, Ending.IN_PLACE, new)
    if user is None or user.follows_family:
        return Move(target, Ending.REPINNED, new)
    return Move(target, Ending.HANDED_OVER, new, command=handover.for_starter(aws, user, new))


def _move_service(aws: Aws, target: Target, name: str, reply: RepinReply) -> Move:
    """It looks at the service again just before each switch."""
    cluster, _, name = name.rpartition("/")
    for _ in range(2 * _MOST_RELEASES):
        service = switching.find_service(aws, cluster, name)
        running = service.running or ""
        if problems := reply.problems_of(running):
            return _refused(target, problems)
        new = reply.copies.get(running)
        if new is None and running in reply.copies.values():
            return Move(target, Ending.REPINNED, running)
        if new is None:
            reply = _repinned(aws, target, [running])
        elif new == running:
            return Move(target, Ending.IN_PLACE, new)
        elif command := handover.for_service(aws, service, new):
            return Move(target, Ending.HANDED_OVER, new, command=command)
        elif switching.switch_unless_released(aws, service, new):
            return Move(target, Ending.REPINNED, new)
    message = "it was released again and again meanwhile. It has the last release. Run this again."
    return _refused(target, [Problem(str(target), message, code="overtaken")])


def _repinned(aws: Aws, target: Target, arns: Collection[str]) -> RepinReply:
    return ask(aws, RepinRequest(REPIN, target.owner, tuple(dict.fromkeys(arns)), target.secrets))


def _waited_for(aws: Aws, move: Move) -> Move:
    user = move.target.user
    if move.ending is not Ending.REPINNED or user is None or user.kind is not UserKind.SERVICE:
        return move
    cluster, _, name = user.name.rpartition("/")
    try:
        why = switching.wait(aws, cluster, name, short_name(move.revision))
    except (AwsError, OutOfTime, UsageError) as error:
        return replace(_error(move.target, error), revision=move.revision)
    if not why:
        return move
    failed = Problem(str(user), why, code="deployment-failed")
    return replace(move, ending=Ending.FAILED, problems=[failed, *move.problems])


def _about_latest(problems: Sequence[Problem]) -> list[Problem]:
    return [replace(each, where=f"the family's latest revision is still behind: {each.where}") for each in problems]


def _refused(target: Target, problems: Sequence[Problem]) -> Move:
    broken = any(each.code in ("aws-error", "bug", "unfinished") for each in problems)
    return Move(target, Ending.ERROR if broken else Ending.REFUSED, problems=problems)


def _error(target: Target, error: Exception) -> Move:
    message = f"{failure(error)}." if isinstance(error, AwsError) else str(error)
    return Move(target, Ending.ERROR, problems=[Problem(str(target), message, code="aws-error")])
