"""Serving a custom resource of any type: the work returns or raises, and CloudFormation gets one answer in time."""

import json
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pinned_secrets._internal.aws import callback
from pinned_secrets._internal.aws.clock import Clock
from pinned_secrets._internal.aws.errors import AwsError, OutOfTime
from pinned_secrets._internal.aws.log import logger, report_bug
from pinned_secrets._internal.aws.session import Aws, default_session
from pinned_secrets._internal.model.problems import Problem, Refusal
from pinned_secrets._internal.model.references import Location

MAX_REPLY_BYTES = 4096
NOT_CREATED = "pinned-secrets:not-created"
_REPLY_SECONDS = 30
_UNNAMED_TYPE = "AWS::CloudFormation::CustomResource"


@dataclass
class Answer:
    """What to tell CloudFormation. The work keeps it up to date, since time may run out at any point."""

    physical_id: str | None = None
    """By default the event's own."""
    attributes: dict[str, str] = field(default_factory=dict)
    must_succeed: bool = False
    """Whether a failure is only logged, as in a rollback."""


@dataclass(frozen=True)
class ResourceType:
    """A type of custom resource, and the work that serves its events."""

    name: str
    work: Callable[[Mapping[str, Any], Aws, Answer], None]
    attributes: Callable[[str], dict[str, str]]
    """What `Fn::GetAtt` gives for a physical id, unless the answer says otherwise. A rollback needs them too."""
    made: Callable[[str], bool] = lambda physical_id: False
    """Whether a physical id is one of its own. Such a resource is served whatever its template calls the type."""


def serve(
    resource_type: ResourceType,
    event: Mapping[str, Any],
    context: Any,
    *,
    session: Any = None,
    clock: Clock | None = None,
) -> None:
    """Raises only if the reply can't be delivered. Lambda then sends the event again, which must be safe."""
    clock = clock or Clock()
    remaining = context.get_remaining_time_in_millis() / 1000
    working = remaining - min(_REPLY_SECONDS, remaining / 3)
    end, deadline = clock.now() + remaining, clock.now() + working
    answer = Answer(must_succeed=event.get("RequestType") == "Delete")
    problem: str | None = str(OutOfTime("before the function's timeout"))

    def work() -> None:
        nonlocal problem
        try:
            _refuse_other_types(resource_type, event)
            aws = Aws(session or default_session(), Location.of(event["StackId"]).region, clock, deadline=deadline)
            resource_type.work(event, aws, answer)
            problem = None
        except (Refusal, AwsError, OutOfTime) as error:
            problem = str(error)
        except Exception as error:
            problem = report_bug(error)

    # In a thread, so that a call that hangs can't cost the reply. Past the deadline, the thread makes no more calls.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(working)

    failure = None if answer.must_succeed else problem
    log = logger().warning if problem else logger().info
    log(
        "Answering",
        request_type=event.get("RequestType"),
        stack_id=event.get("StackId"),
        logical_id=event.get("LogicalResourceId"),
        physical_id=answer.physical_id or event.get("PhysicalResourceId"),
        status="FAILED" if failure else "SUCCESS",
        problem=problem,
    )
    callback.put(event["ResponseURL"], reply_body(resource_type, event, answer, failure), clock, end - 1)


def reply_body(resource_type: ResourceType, event: Mapping[str, Any], answer: Answer, failure: str | None) -> bytes:
    """The reply, with a reason that is too long cut to fit."""
    physical_id = answer.physical_id or event.get("PhysicalResourceId") or NOT_CREATED
    attributes = resource_type.attributes(physical_id) | answer.attributes
    body = {
        "Status": "SUCCESS" if failure is None else "FAILED",
        "PhysicalResourceId": physical_id,
        **{key: event.get(key) for key in ("StackId", "RequestId", "LogicalResourceId")},
        "Data": {} if event.get("RequestType") == "Delete" else attributes,
    }

    def encoded(reason: str | None) -> bytes:
        return json.dumps({**body, "Reason": reason} if reason else body).encode()

    if failure is None or len(encoded(failure)) <= MAX_REPLY_BYTES:
        return encoded(failure)
    function = os.environ.get("AWS_LAMBDA_FUNCTION_NAME", "behind its ServiceToken")
    notice = f"\n[Cut short. The whole message is in the log of the function {function}.]"
    kept = failure[:MAX_REPLY_BYTES]
    while kept and len(encoded(kept + notice)) > MAX_REPLY_BYTES:
        kept = kept[:-16]
    return encoded(kept + notice)


def _refuse_other_types(served: ResourceType, event: Mapping[str, Any]) -> None:
    written = event.get("ResourceType", _UNNAMED_TYPE)
    if written not in (served.name, _UNNAMED_TYPE) and not served.made(event.get("PhysicalResourceId") or ""):
        message = f"this function serves {served.name}, not {written}. Correct the resource's Type or ServiceToken."
        raise Refusal([Problem(str(event.get("LogicalResourceId")), message, code="bad-event")])
