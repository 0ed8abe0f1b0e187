"""Whether an event belongs to what its stack is doing now. No AWS.

An event doesn't name its operation, and may come twice or late. Two things tie it to one: its URL was signed when it
was sent, and the stack's events show the resource in progress while CloudFormation waits for the answer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import takewhile

from pinned_secrets._internal.model.phases import Phase, StackEvent
from pinned_secrets._internal.resources.event import Event

_SKEW = 2000
"""In milliseconds: a signature's time is rounded down, and comes from another clock."""


class Timing(Enum):
    """Where an event stands in its stack's history."""

    AWAITED = auto()
    LATE = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Moment:
    """The stack as an event found it."""

    status: str
    tags: Mapping[str, str] = field(default_factory=dict)
    began: int = 0
    """When its operation began, in milliseconds. 0 if that isn't known."""
    timing: Timing = Timing.UNKNOWN
    vouched: bool = False
    """Whether the stack's events agree with the status, and show that the event is awaited."""
    disputed: bool = False
    """Whether the status or the events must be out of date."""

    @property
    def phase(self) -> Phase:
        return Phase.of(self.status)


def judge(event: Event, status: str, tags: Mapping[str, str], updated: int, history: Sequence[StackEvent]) -> Moment:
    """`history` is the stack's latest events, newest first. It counts only if it knows the stack and the resource."""
    changes = [each for each in history if not each.logical_id]
    if not changes or not any(each.logical_id == event.owner.logical_id for each in history):
        return Moment(status, tags, updated, _by_signature(event, updated))

    phase = Phase.of(changes[0].status)
    start = _first_of(changes, phase)
    own = [each for each in history[: history.index(start)] if _concerns(each, event)]
    signed, awaited = _by_signature(event, start.at), _is_awaited(event, own) or _cleans_up_silently(event, history)
    deploy = next((each for each in changes if Phase.of(each.status).deploying), None)
    began = _first_of(changes[changes.index(deploy) :], Phase.of(deploy.status)).at if deploy else updated
    agreed = phase is Phase.of(status)

    if signed is Timing.LATE:
        return Moment(status, tags, began, Timing.LATE)
    if awaited and phase.in_progress:
        return Moment(changes[0].status, tags, began, Timing.AWAITED, vouched=agreed, disputed=not agreed)
    if not agreed or (signed is Timing.AWAITED and not own):  # The events may be what lags.
        return Moment(status, tags, updated, _by_signature(event, updated), disputed=True)
    return Moment(status, tags, began, Timing.LATE)


def _first_of(changes: Sequence[StackEvent], phase: Phase) -> StackEvent:
    return list(takewhile(lambda each: Phase.of(each.status) is phase, changes))[-1]


def _by_signature(event: Event, since: int) -> Timing:
    if not (event.sent and since) or since - _SKEW <= event.sent < since:
        return Timing.UNKNOWN
    return Timing.LATE if event.sent < since else Timing.AWAITED


def _concerns(change: StackEvent, event: Event) -> bool:
    """A resource that was replaced has two physical ids, and a Delete is for one of them."""
    same_id = event.type != "Delete" or change.physical_id in ("", event.physical_id)
    return change.logical_id == event.owner.logical_id and same_id


def _is_awaited(event: Event, own: Sequence[StackEvent]) -> bool:
    waiting = own[0].status if own else ""
    if event.type == "Create" and waiting == "UPDATE_IN_PROGRESS":  # As emulators show a resource that an update adds.
        return not own[0].physical_id
    return waiting == f"{event.type.upper()}_IN_PROGRESS"


def _cleans_up_silently(event: Event, history: Sequence[StackEvent]) -> bool:
    """Emulators send an update's Deletes once every resource is done, and record no event for them."""
    phase, announced = Phase.STOPPED, False
    latest: dict[str, StackEvent] = {}
    for each in reversed(history):
        if each.logical_id:
            latest[each.logical_id] = each
            announced |= phase is Phase.CLEANING_UP and each.status == "DELETE_IN_PROGRESS"
        elif not (phase := Phase.of(each.status)).in_progress:
            latest.clear()
    done = all(each.status.endswith(("_COMPLETE", "_SKIPPED", "DELETE_FAILED")) for each in latest.values())
    kept = any(_concerns(each, event) for each in latest.values())
    cleaning = phase is Phase.CLEANING_UP or (phase is Phase.UPDATING and bool(latest))
    return event.type == "Delete" and cleaning and done and not kept and not announced
