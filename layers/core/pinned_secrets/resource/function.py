"""The custom resource as a Lambda function. The work returns or raises, and CloudFormation gets one answer."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pinned_secrets.aws import callback, cloudformation
from pinned_secrets.aws.clock import Clock
from pinned_secrets.aws.errors import AwsError, OutOfTime
from pinned_secrets.aws.session import Aws, default_session
from pinned_secrets.log import logger, report_bug
from pinned_secrets.problems import Problem, Refusal
from pinned_secrets.resource import cleanup, rollback
from pinned_secrets.resource.deploy import deploy
from pinned_secrets.resource.job import Config, Job
from pinned_secrets.resource.protocol import Event, reply

_REPLY_SECONDS = 30
_STATUS_SECONDS = 240
_DEPLOYING = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS")
_ROLLING_BACK = ("UPDATE_ROLLBACK_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS")
_DELETING = (
    "DELETE_IN_PROGRESS",
    "ROLLBACK_IN_PROGRESS",
    "UPDATE_IN_PROGRESS",
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
    *_ROLLING_BACK,
)


@dataclass
class _Outcome:
    """What to answer. It is kept up to date, since time may run out at any point."""

    physical_id: str | None = None
    failure: str | None = str(OutOfTime("before the function's timeout"))
    must_succeed: bool = False


def handle(event: Mapping[str, Any], context: Any, *, session: Any = None, clock: Clock | None = None) -> None:
    """Raises only if the reply can't be delivered. Lambda then sends the event again, which is safe."""
    clock = clock or Clock()
    remaining = context.get_remaining_time_in_millis() / 1000
    end, working = clock.now() + remaining, remaining - min(_REPLY_SECONDS, remaining / 3)
    deadline = clock.now() + working
    outcome = _Outcome(must_succeed=event.get("RequestType") == "Delete")

    def work() -> None:
        try:
            request = Event.read(event)
            aws = Aws(session or default_session(), request.owner.home.region, clock, deadline=deadline)
            _dispatch(request, aws, outcome)
            outcome.failure = None
        except (Refusal, AwsError, OutOfTime) as error:
            outcome.failure = str(error)
        except Exception as error:
            outcome.failure = report_bug(error)

    # In a thread, so that a call that hangs can't cost the reply. Past the deadline, the thread makes no more calls.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(working)

    failure, physical_id = outcome.failure, outcome.physical_id
    sent_failure = None if outcome.must_succeed else failure
    (logger().warning if failure else logger().info)(
        "Answering",
        request_type=event.get("RequestType"),
        stack_id=event.get("StackId"),
        logical_id=event.get("LogicalResourceId"),
        physical_id=physical_id or event.get("PhysicalResourceId"),
        status="FAILED" if sent_failure else "SUCCESS",
        problem=failure,
    )
    callback.put(event["ResponseURL"], reply(event, physical_id, sent_failure), clock, end - 1)


def _dispatch(event: Event, aws: Aws, outcome: _Outcome) -> None:
    try:
        stack = cloudformation.stack(aws.within(_STATUS_SECONDS), event.owner.stack_id)
    except (AwsError, OutOfTime):
        # This may be a rollback, which must not fail. It is safe to answer with a revision that was made for
        # exactly these properties.
        if event.type == "Update" and (found := rollback.made_for(event, aws)):
            outcome.physical_id, outcome.must_succeed = found, True
        raise
    status = stack.status if stack else "not found"
    rolling_back = event.type == "Update" and status in _ROLLING_BACK
    # Only a stack's deletion is worth failing: the user can try it again, and would otherwise leave secrets behind.
    outcome.must_succeed = rolling_back or (event.type == "Delete" and status != "DELETE_IN_PROGRESS")
    job = Job(aws, Config.from_environment(os.environ), event, status, stack.tags if stack else {})

    if rolling_back:
        outcome.physical_id = rollback.made_for(event, aws)
        if outcome.physical_id == event.physical_id:
            rollback.undo_attempt(job)
    elif event.type == "Delete" and status in _DELETING:
        cleanup.delete(job)
    elif event.type != "Delete" and status in _DEPLOYING:
        outcome.physical_id = deploy(job)
    else:
        message = f"the stack is {status}, and the provider acts only for a stack operation that is in progress."
        raise Refusal([Problem(event.name, message)])
