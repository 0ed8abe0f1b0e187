"""What an event means in its stack's present phase, for a custom resource of any type."""

from collections.abc import Callable
from typing import Any, Protocol

from pinned_secrets._internal.aws import cloudformation
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.log import logger
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.phases import Phase, StackEvent
from pinned_secrets._internal.model.problems import Invalid, Refusal
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.resources.moment import Moment, Timing, judge
from pinned_secrets._internal.resources.reply import Answer

_LAG_SECONDS = 12
"""How long a status that can't be right is read again."""
_READINGS = 4
"""How many in a row must agree, where the stack's events don't vouch for one. They take about a second."""
_LOOK_SECONDS = 20


class Steps(Protocol):
    """What one type of resource does for an event. Each step keeps the answer up to date."""

    def deploy(self, moment: Moment) -> None: ...

    def roll_back(self, moment: Moment) -> None: ...

    def delete(self, moment: Moment) -> None: ...

    def recall(self) -> bool:
        """Answers with what was made for exactly these properties, and returns whether it could. Changes nothing."""


def dispatch(event: Event, aws: Aws, answer: Answer, steps: Steps) -> None:
    try:
        _dispatch(event, aws, answer, steps)
    except Invalid as error:
        raise Refusal([error.at(event.name)]) from None


def _dispatch(event: Event, aws: Aws, answer: Answer, steps: Steps) -> None:
    try:
        moment = _observe(event, aws.within((aws.deadline - aws.clock.now()) / 3), lambda phase: _fits(event, phase))
    except Exception:
        if event.type == "Update":  # This may be a rollback, which must not fail.
            answer.must_succeed = steps.recall()
        raise
    found: dict[str, Any] = {
        "status": moment.status,
        "timing": moment.timing.name,
        "vouched": moment.vouched,
        "signed": event.sent,
    }
    logger().info("Looked at the stack", stack_id=event.owner.stack_id, began=moment.began, **found)
    if not _fits(event, moment.phase):
        message = f"the stack is {moment.status}, and the provider acts only for a stack operation that is in progress."
        raise Invalid(message, code="stack-state")

    rolling_back = event.type == "Update" and moment.phase is Phase.UNDOING_UPDATE
    answer.must_succeed |= rolling_back
    if moment.timing is Timing.LATE:
        answer.must_succeed = (event.type != "Delete" and steps.recall()) or answer.must_succeed
        raise too_late()
    if rolling_back:
        steps.roll_back(moment)
    elif event.type == "Delete":
        # Only a stack's deletion is worth failing: the user can try it again, and would otherwise leave secrets behind.
        answer.must_succeed = moment.phase is not Phase.DELETING
        steps.delete(moment)
    else:
        steps.deploy(moment)


def too_late() -> Invalid:
    message = "the stack is no longer waiting for this request, so nothing was changed. If it was, deploy again."
    return Invalid(message, code="stack-state")


def refuse_if_abandoned(event: Event, aws: Aws) -> None:
    """A deploy can be cancelled at any moment, so it looks again before and after a write."""
    aws = aws.within(_LOOK_SECONDS)
    try:
        if not _is_over(_look(event, aws, [])):
            return
        moment = _observe(event, aws, believable=lambda phase: phase is not Phase.STOPPED)
    except (AwsError, OutOfTime) as error:
        logger().info("Couldn't look at the stack again, so the deploy goes on", error=str(error))
        return
    if _is_over(moment):
        raise Invalid(f"the stack is now {moment.status}, so this deploy was given up.", code="stack-state")


def _is_over(moment: Moment) -> bool:
    return moment.phase.abandoned or moment.timing is Timing.LATE


def _fits(event: Event, phase: Phase) -> bool:
    if event.type == "Delete":
        return phase.in_progress and phase is not Phase.CREATING
    return phase.deploying or (event.type == "Update" and phase is Phase.UNDOING_UPDATE)


def _observe(event: Event, aws: Aws, believable: Callable[[Phase], bool]) -> Moment:
    """CloudFormation's answers are eventually consistent, so one alone is never believed."""
    history: list[StackEvent] | None = None
    seen: list[tuple[Phase, Timing]] = []
    for _ in aws.patiently(_LAG_SECONDS):
        history = _history(event, aws) if history != [] else []
        moment = _look(event, aws, history)
        seen.append((moment.phase, moment.timing))
        steady = seen[-_READINGS:] == [seen[-1]] * _READINGS and not moment.disputed
        if (moment.vouched or steady) and believable(moment.phase):
            break
    return moment


def _look(event: Event, aws: Aws, history: list[StackEvent]) -> Moment:
    stack = cloudformation.stack(aws, event.owner.stack_id)
    return judge(event, stack.status, stack.tags, stack.last_update, history) if stack else Moment("not found")


def _history(event: Event, aws: Aws) -> list[StackEvent]:
    try:
        return cloudformation.latest_events(aws.within(_LAG_SECONDS), event.owner.stack_id)
    except (AwsError, OutOfTime) as error:
        fix = f" Allow the provider {error.action}." if isinstance(error, AwsError) and error.denied else ""
        logger().warning(f"Couldn't read the stack's events, which tell a late request.{fix}", error=str(error))
        return []
